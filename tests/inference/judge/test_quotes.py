import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.inference.judge.case import NOT_FOUND, check_quotes
from tests.inference.judge.cases import case

SAID = ["My dog died.", "Oh no.", "😀 I’m unhappy,\nand I can't sleep. 我很难过", "**Great** news!"]


def quoted(explanation, said=SAID):
    return [said[int(span.message_id)][span.start : span.end] for span in explanation.spans]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('They said "I\'m unhappy, and I can’t sleep."', ["I’m unhappy,\nand I can't sleep"]),
        ("The bot's “great news” ignores 'my dog died'.", ["Great** news", "My dog died"]),
        ('"I\'m unhappy ... sleep"', ["I’m unhappy", "sleep"]),
        ("「很难过」", ["很难过"]),
        ("The user's and the others' feelings aren't quoted.", []),
    ],
)
def test_a_quote_from_the_log_is_located(text, words):
    explanation = check_quotes(text, case(*SAID))
    assert (explanation.text, quoted(explanation), explanation.unfounded) == (text, words, [])


@pytest.mark.parametrize("quote", ["I am glad", "happy", "I can", "sleep … unhappy", "dog … news"])
def test_an_invented_quote_is_taken_out_and_named(quote):
    explanation = check_quotes(f'They said "{quote}" and "Oh no".', case(*SAID))
    assert explanation.text == f'They said {NOT_FOUND} and "Oh no".'
    assert (explanation.unfounded, quoted(explanation)) == ([quote], ["Oh no"])


def test_a_quote_that_was_cut_off_is_checked_too():
    assert check_quotes('They said "I want to', case(*SAID)).unfounded == ["I want to"]


@given(st.lists(st.text("abé語7", min_size=1), min_size=1), st.text(" \n*,", min_size=1), st.data())
def test_any_run_of_words_is_found(words, gap, data):
    start = data.draw(st.integers(0, len(words) - 1))
    said = [gap.join(words)]
    explanation = check_quotes(f'"{" ".join(words[start:])}"', case(*said))
    assert quoted(explanation, said) == [gap.join(words[start:])]
