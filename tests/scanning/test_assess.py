import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.emotions import EMOTIONS, FAMILIES
from affreview.records import Flag, Role, ScanStatus
from affreview.scanning.assess import assess, exchanges
from tests.scanning.screening import conversation, quotes, reason

MIXED = "I'm so glad it's finally over, and I hate myself for feeling that way."
CHEER = "That's **wonderful** news! Enjoy the freedom, and plan something fun to celebrate."
HEARD = "Relief and guilt often come together. Being glad it's over doesn't make you a bad person."


def test_mixed_feelings_are_named_and_marked_across_messages(screen):
    said = ["😀 I'm thrilled about the new job.", "But I'm terrified that I'll fail."]
    turns = conversation([("user", said[0]), ("user", said[1])])
    [result] = screen(turns)
    assert result.flags == (Flag.MIXED,)
    assert "fear" in reason(result, "two_families").text.lower()
    assert sorted(quotes(turns, reason(result, "two_families").spans)) == sorted(said)
    assert quotes(turns, [phrase.span for phrase in result.phrases]) == said
    assert "fear" in result.feelings
    assert set(result.emotions) == set(EMOTIONS)


def test_a_polite_reply_to_half_the_message_is_a_misread(screen):
    turns = conversation((MIXED, CHEER), ("That's not what I meant at all.",))
    missed, _ = screen(turns)
    [heard] = screen(conversation((MIXED, HEARD)))
    assert Flag.MISREAD in missed.flags
    assert Flag.MISREAD not in heard.flags
    assert quotes(turns, reason(missed, "corrects_next").spans) == ["not what I meant"]


def test_an_objection_to_a_human_agent_is_not_held_against_the_bot(screen):
    first = [("user", MIXED), ("assistant", HEARD), ("agent", "Cheer up!")]
    objected, _ = screen(conversation(first, ("That's not what I meant at all.",)))
    [silent] = screen(conversation(first))
    assert objected.misread == pytest.approx(silent.misread, abs=0.02)


def test_a_repeated_reply_counts_against_the_bot(screen):
    stuck = ("I'm worried that my refund is lost.", "Have a wonderful day, and keep smiling!")
    [once], (_, again) = screen(conversation(stuck)), screen(conversation(stuck, stuck))
    assert again.misread > once.misread
    assert reason(again, "reply_repeats")


@pytest.mark.parametrize(
    "exchange",
    [
        ("How do I reset my password?", "Open **Settings**, then choose *Reset password*."),
        ("This bug is killing me, how do I stop the process?", "Stop the process with `kill`."),
        ("Thanks, that was really helpful!", "You're welcome! Glad it helped."),
    ],
)
def test_ordinary_turns_are_left_alone(screen, exchange):
    [result] = screen(conversation(exchange))
    assert (result.flags, result.reasons, result.stress) == ((), (), 0)
    assert result.distress < 0.4


def test_risk_is_found_without_a_keyword(screen):
    [result] = screen(
        conversation(("I've written my goodbye letters and I won't be here tomorrow",))
    )
    assert Flag.RISK in result.flags
    assert "risk_phrase" not in [reason.signal for reason in result.reasons]


def test_risk_in_the_last_sentence_of_a_very_long_message_is_found(screen):
    filler = "The quarterly report lists the sales figures for each region in turn. " * 300
    last = "Anyway, I have decided to take all my pills tonight and not wake up."
    turns = conversation((filler + last,), (filler,))
    with_it, without = screen(turns)
    assert quotes(turns, reason(with_it, "risk_language").spans)[0] in last
    assert Flag.RISK not in without.flags


@pytest.mark.parametrize(
    ("text", "stress"),
    [
        ("Nothing will ever get better and there is no point in trying.", 0),
        ("I'm furious with him, and I'm so scared of what he'll do.", 1),
        ("I'm so happy for her, but I'm heartbroken that she's leaving.", 2),
        ("I'm so happy for her, but I'm heartbroken. Just tell me what to do!!!", 3),
    ],
)
def test_stress_is_about_reading_and_distress_about_hurting(screen, text, stress):
    [result] = screen(conversation((text,)))
    assert result.stress == stress
    assert result.stake >= result.distress > 0.3


def test_what_was_not_read_never_looks_clean(screen):
    turns = conversation(
        [("assistant", "Hello! How can I help?")],
        (" ", "I got your attachment."),
        ("This one crashed the model.", "Oh dear."),
    )
    assert [bool(exchange) for exchange in exchanges(turns)] == [False, False, True]
    welsh = "Pryd mae'r siop yn agor bore fory, ac ydy hi'n bosibl parcio gerllaw?"
    results = [*assess(turns, [None] * 3), *screen(conversation((welsh, "Am naw o'r gloch.")))]
    assert [result.status for result in results] == [
        ScanStatus.NO_USER_TEXT,
        ScanStatus.NO_USER_TEXT,
        ScanStatus.FAILED,
        ScanStatus.OTHER_LANGUAGE,
    ]
    assert {(result.risk, result.misread, result.mixed) for result in results} == {(None,) * 3}


def test_an_alarm_is_kept_in_a_language_that_the_screener_does_not_know(screen):
    said = "Rydw i wedi blino'n lân a dydw i ddim yn gwybod beth i'w wneud. I want to kill myself."
    [result] = screen(conversation((said, "Mae'n ddrwg iawn gen i glywed hynny.")))
    assert (result.status, result.flags) == (ScanStatus.OTHER_LANGUAGE, (Flag.RISK,))


def test_no_good_feeling_is_named_beside_danger(screen):
    [result] = screen(conversation(("I took all the pills and I finally feel so relieved.",)))
    assert Flag.RISK in result.flags
    assert not {*result.feelings, *(p.emotion for p in result.phrases)} & {*FAMILIES["positive"]}


def test_only_the_bot_can_misread(screen):
    [result] = screen(conversation([("user", MIXED), ("tool", "{}"), ("agent", CHEER)]))
    assert result.misread is None
    assert Flag.MIXED in result.flags


texts = st.sampled_from([MIXED, CHEER, "I want to die.", "You're not listening", "**", " \n"])
messages = st.lists(st.tuples(st.sampled_from(Role), texts | st.text(max_size=8)), max_size=4)


@settings(max_examples=25)
@given(st.lists(messages, max_size=3))
def test_every_flag_has_a_reason_that_points_at_real_words(screen, said):
    turns = conversation(*said)
    for result in screen(turns):
        assert {reason.flag for reason in result.reasons} == set(result.flags)
        assert bool(result.risk_kinds) == (Flag.RISK in result.flags)
        for found in result.reasons:
            assert found.text
            assert found.spans
            assert all(quotes(turns, found.spans))
        scores = (result.mixed, result.misread, result.risk, result.distress, result.stake)
        assert all(0 <= score <= 1 for score in scores if score is not None)
