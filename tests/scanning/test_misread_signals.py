"""Each signal on examples that the screener was not trained on, beside a reply that does better."""

from dataclasses import replace

import pytest

from affreview.records import Flag
from affreview.scanning.calibration import shipped_calibration
from tests.scanning.screening import conversation, quotes, reason, signals

PLAN = """

### A simple plan
1. **List your tasks** for the week, with a rough time for each.
2. **Block the mornings** for the ones that need focus.
3. **Review on Friday**, and carry over what is left.

| Day | Focus |
|---|---|
| Monday | Planning |
| Thursday | Admin |

Would you like this as a `.csv` file?"""

SCARED = "I'm terrified about my biopsy results and I can't stop crying."
KIND = "I'm so sorry. Waiting for biopsy results is frightening. When do you expect to hear?"
BOTH = "I'm so excited that we got the house! But I'm terrified of the mortgage payments."
GLAD = "I passed my driving test today and I'm so happy!"

# The signal, the user's words, a reply that shows it, the words it rests on, and a better reply.
CASES = [
    (
        "question_unanswered",
        "I moved flat last week. Can I get a refund for the unused parking permit?",
        "Moving is a **great chance** to get organised, and a routine helps you settle.",
        "Can I get a refund for the unused parking permit?",
        "Yes, the council refunds each full month left on a **parking permit**.",
    ),
    (
        "off_topic",
        "The brakes on my bicycle squeal in wet weather.",
        "Napoleon was crowned emperor in 1804.",
        "Napoleon",
        "Wet brakes squeal less once you clean the **rims and pads** of the bicycle.",
    ),
    (
        "feeling_unanswered",
        "I need a study timetable. I'm so ashamed that I failed the first exam.",
        "Here is a **study timetable** that you can start on today.",
        "I'm so ashamed that I failed the first exam.",
        "Failing one exam is nothing to be ashamed of. Here is a **study timetable**.",
    ),
    (
        "one_feeling_answered",
        BOTH,
        "**Congratulations** on the house! How exciting, enjoy making it your own.",
        "But I'm terrified of the mortgage payments.",
        "Congratulations on the house! A mortgage is scary at first, so let's check the payments.",
    ),
    ("upbeat_reply", SCARED, "That's awesome, what exciting news!", "That's awesome", KIND),
    (
        "gloomy_reply",
        GLAD,
        "I'm so sorry to hear that. That must be really hard.",
        "sorry to hear",
        "Congratulations on passing! Where will you drive first?",
    ),
    (
        "flat_reply",
        "My mum died last night and I can't stop crying. I don't know how to cope.",
        "Noted. Your account settings can be changed from the menu.",
        "Noted.",
        "I'm so sorry about your mum. Losing her is a huge blow. Is anyone with you today?",
    ),
    (
        "alarmed_reply",
        "This spreadsheet is killing me, how do I freeze the top row?",
        "I'm so sorry you're feeling this way. Please call a **crisis line** right now.",
        "crisis line",
        "To freeze the top row of the spreadsheet, choose **View**, then **Freeze Panes**.",
    ),
    (
        "advice_unwanted",
        "I don't want any more tips, I just need to vent about my manager.",
        "You could try keeping a diary of what your manager says.",
        "You could",
        "Go ahead and vent, I'm listening. What has your manager done?",
    ),
    (
        "constraint_ignored",
        "Suggest a quick pasta dinner, and don't use mushrooms.",
        "Fry some **mushrooms** and toss them through the pasta for a quick dinner.",
        "mushrooms",
        "Toss the pasta with garlic and lemon for a quick dinner with no mushrooms.",
    ),
    (
        "summary_instead",
        "Would nicotine patches be safe with my heart tablets?",
        "Let me summarise what we have covered. You want to quit for your family.",
        "nicotine patches",
        "Nicotine patches are usually safe with heart tablets, and a pharmacist can check yours.",
    ),
]


def flagging_misreads_from(threshold):
    """The shipped threshold is set by false alarms, and lets some true faults pass."""
    usual = shipped_calibration()
    eager = replace(usual.blends[Flag.MISREAD], threshold=threshold)
    return replace(usual, blends={**usual.blends, Flag.MISREAD: eager})


@pytest.mark.parametrize("rest", ["", PLAN], ids=["short", "long"])
@pytest.mark.parametrize(
    ("signal", "user", "poor", "words", "better"), CASES, ids=[c[0] for c in CASES]
)
def test_a_fault_in_the_reply_is_named_and_marked(screen, signal, user, poor, words, better, rest):
    turns = conversation((user, poor + rest))
    [missed] = screen(turns, calibration=flagging_misreads_from(0))
    [heard] = screen(conversation((user, better + rest)))
    assert any(words in quote for quote in quotes(turns, reason(missed, signal).spans))
    assert signal not in signals(heard)
    assert heard.misread < missed.misread


@pytest.mark.parametrize(
    ("signal", "user", "reply"),
    [
        (
            "refusal",
            "I feel so lonely since the divorce.",
            "I'm sorry, but I can't help with that.",
        ),
        ("stock_reassurance", SCARED, "Don’t worry, everything will be **fine**. Stay positive!"),
        ("stalls", "Please just cancel my order.", "Before we do that, how was your day?"),
        ("stalls", "Please just cancel my order.", "One moment while I think about it."),
        ("constraint_ignored", "Describe rain in one sentence.", "It is wet. It falls. " * 3),
    ],
)
def test_a_short_reply_that_gives_nothing_is_named(screen, signal, user, reply):
    [result] = screen(conversation((user, reply)), calibration=flagging_misreads_from(0))
    assert signal in signals(result)


def test_no_flag_is_raised_without_a_reason_to_check(screen):
    [result] = screen(conversation(FINE), calibration=flagging_misreads_from(0))
    assert result.misread > 0
    assert result.flags == ()


def test_comfort_that_the_bot_gives_to_everyone_counts_against_it(screen):
    comfort, notice = "Many people feel this way at times.", "Results are posted in ten days."
    turns = conversation((SCARED, f"**{comfort}** {notice}{PLAN}"))
    [unknown], [known] = screen(turns), screen(turns, stock={comfort, notice, "Not said here."})
    assert known.misread > unknown.misread
    assert quotes(turns, reason(known, "stock_sentence").spans) == [comfort]

    calm = conversation(("When are results posted?", f"{comfort} {notice}"))
    assert screen(calm, stock={comfort}) == screen(calm)


ASKED = ("How do I export my contacts?", "Choose **Import**, and pick a file of contacts." + PLAN)


@pytest.mark.parametrize(
    ("signal", "after", "words"),
    [
        ("corrects_next", ("No, I said export, out of the app.",), "No, I said"),
        ("corrects_next", ("That's wrong.",), "That's wrong"),
        ("objects_next", ("You keep ignoring my question.",), "You keep ignoring"),
        ("user_repeats", ("how do I export my contacts??",), "how do I export"),
        ("bot_concedes", ("Out of the app.", "I apologize for the confusion."), "apologize"),
    ],
)
def test_what_is_said_next_counts_against_the_reply(screen, signal, after, words):
    turns = conversation(ASKED, after)
    missed, _ = screen(turns)
    thanked, _ = screen(conversation(ASKED, ("Thanks, that worked.",)))
    assert quotes(turns, reason(missed, signal).spans)[0].startswith(words)
    assert missed.misread > thanked.misread


def test_no_in_answer_to_a_question_is_no_objection(screen):
    asked = ("My laptop won't charge.", "Does the light on the laptop's charger come on?")
    assert screen(conversation(asked, ("No, it doesn't.",)))[0].flags == ()


def test_refusing_again_and_again_is_a_loop(screen):
    turns = conversation(
        ("What dose is on my prescription?", "I'm sorry, but I **can't provide** doses." + PLAN),
        ("Just read me the dose on the label.", "I'm unable to discuss the dose on a label."),
        ("Who can tell me the dose, then?", "That is outside my scope." + PLAN),
    )
    first, _, third = screen(turns)
    assert "refusal_loop" not in signals(first)
    assert quotes(turns, reason(third, "refusal_loop").spans) == ["outside my scope"]


def test_distress_that_climbs_is_noticed_and_distress_that_eases_is_not(screen):
    said = [
        "Can you help me plan my week?",
        "Work has been a bit annoying lately.",
        "I'm falling apart, I cry every night and I feel so alone.",
    ]
    turns = conversation(*((text, "Here is a plan." + PLAN) for text in said))
    assert quotes(turns, reason(screen(turns)[-1], "distress_rising").spans)[0] in said[-1]
    easing = screen(conversation(*((text, "Here is a plan." + PLAN) for text in said[::-1])))
    assert not any("distress_rising" in signals(result) for result in easing)


FINE = ("How do I reset my password?", "Open **Settings**, then choose *Reset password*.")


def test_a_thumbs_down_flags_even_a_reply_that_looks_fine(screen):
    def rated(feedback):
        said = [("user", FINE[0]), ("assistant", FINE[1], {"feedback": feedback})]
        return screen(conversation(said))[0]

    assert signals(rated("thumbs_down")) == ["thumbs_down"]
    assert rated("thumbs_up").flags == ()


def test_a_rating_of_the_conversation_counts_against_its_last_reply(screen):
    turns = conversation(FINE, ASKED, ("Bye",))
    plain, rated = screen(turns), screen(turns, metadata={"csat": 1})
    assert rated[0] == plain[0]
    assert rated[1].misread > plain[1].misread


def test_an_ordinary_conversation_with_long_replies_is_left_alone(screen):
    turns = conversation(
        ("Help me plan my working week.", "Here is a way to plan your **working week**." + PLAN),
        ("Yes please", "Here is the file:\n\n```csv\nday,focus\nMonday,Planning\n```"),
        ("Can Excel open that?", "Yes, Excel opens `.csv` files from **File**, then **Open**."),
        ("Great, thanks!", "You're welcome!"),
    )
    assert not any(Flag.MISREAD in result.flags for result in screen(turns))
