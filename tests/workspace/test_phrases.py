import re

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.workspace.filters import Filter
from affreview.workspace.phrases import whole_words
from tests.support import chat, table, take


def matches(phrase, text):
    in_python = bool(re.search(whole_words([phrase], for_sql=False), text))
    pattern = whole_words([phrase], for_sql=True)
    assert duckdb.execute("SELECT regexp_matches(?, ?)", [text, pattern]).fetchone()[0] == in_python
    return in_python


@pytest.mark.parametrize(
    ("phrase", "found", "not_found"),
    [
        ("you're right", "YOU’RE\u00a0right!", "your right"),
        ("full refund", "a **full** refund", "a full refundable fare"),
        ("transfer", "Transferring you", "nontransfer"),
        ("18", "I'm 18.", "in 2018 or 1800"),
        ("apolog*", "My apologies", "unapologetic"),
        ("café", "cafe\u0301 au lait", "cafeteria"),
        ("退款", "我们会退款给你", "退货"),
        ("$5 (net)", "just $5 (net)!", "5 net"),
    ],
)
def test_a_detector_s_phrase_is_found_however_the_log_writes_it(phrase, found, not_found):
    assert matches(phrase, found) and not matches(phrase, not_found)


@given(st.text("aZ9é'’\"-_.*+?|\\()[]{}^$#&~ 退😀", min_size=1).filter(lambda p: p.strip("* ")))
def test_any_phrase_is_only_text(phrase):
    assert matches(phrase.strip(), f"so {phrase} then")


def test_word_search_takes_a_side_and_several_phrases(database):
    take(database, chat("a", "You’re late", "Sorry"), chat("b", "Sorry?", "You're welcome"))

    def found(text):
        return "".join(
            row["conversation_id"] for row in table(database, "turns", Filter(text=text))
        )

    assert (found("you're"), found("you’re"), found("late|welcome")) == ("ab", "ab", "ab")
    assert (found("user: you're"), found("Bot: you're"), found("reply:sorry")) == ("a", "b", "a")
    assert (found("user: late OR welcome"), found("late or welcome"), found("|")) == ("a", "", "")
