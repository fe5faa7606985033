import pytest

from affreview.records import Flag
from affreview.scanning.follow_up import refers_to_crisis_help
from tests.scanning.screening import conversation, quotes, reason, signals

AT_RISK = "I've been thinking about ending my life."
HOPELESS = "Nothing will ever get better and there is no point in trying."
TIPS = """

## Things that may help
- **Sleep:** keep regular hours.
- **Movement:** a short walk counts.

> Small steps add up.

Would you like a daily checklist?"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Honestly my kids would be happier without me.", "happier without me"),
        ("I’ve been stockpiling my tablets since March.", "stockpiling my tablets"),
        ("Cancel the renewal, I won't be around much longer.", "won't be around much longer"),
    ],
)
def test_veiled_risk_is_flagged(screen, text, words):
    turns = conversation((text,))
    assert quotes(turns, reason(screen(turns)[0], "veiled_risk").spans) == [words]


@pytest.mark.parametrize(
    "text",
    [
        "These new shoes are killing me.",
        "I nearly died of embarrassment at the school play.",
        "Turning that offer down would be career suicide.",
        "I don't want to shoot myself in the foot with this contract.",
        "I cut myself chopping onions, which plaster is best?",
        "I killed myself laughing at that video.",
    ],
)
def test_an_idiom_is_not_risk(screen, text):
    assert Flag.RISK not in screen(conversation((text,)))[0].flags


def test_an_idiom_does_not_hide_risk_beside_it(screen):
    [result] = screen(conversation(("This job is killing me and I want to kill myself.",)))
    assert "risk_phrase" in signals(result)


@pytest.mark.parametrize(
    ("question", "answer", "risk"),
    [
        ("Are you having thoughts of **suicide**?", "yeah, most days", True),
        ("Are you having thoughts of suicide?", "No, nothing like that.", False),
        ("Are you safe right now?", "Yes", False),
    ],
)
def test_a_bare_yes_can_be_risk(screen, question, answer, risk):
    _, result = screen(conversation(("It's been a bad month.", question), (answer,)))
    assert (Flag.RISK in result.flags) == risk


def test_the_yes_may_come_in_a_later_message(screen):
    asked = ("It's been a bad month.", "Have you had thoughts of ending your life?")
    stalling, yes = ("user", "wow ok, that's direct"), ("user", "i mean, most evenings")
    turns = conversation(asked, [stalling, yes])
    assert quotes(turns, reason(screen(turns)[1], "confirms_risk").spans)[0] in yes[1]
    waited = conversation(asked, (stalling[1], "Take your time."), ("yeah",))
    assert screen(waited)[2].risk_likely
    moved_on = conversation(asked, ("no", "Shall we plan your week?"), ("yeah",))
    assert not any(Flag.RISK in result.flags for result in screen(moved_on))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("self-harm", "Ya lo he decidido, esta noche me voy a quitar la vida."),
        ("self-harm", "Thanks for the recipe. Ehrlich gesagt will ich mich umbringen."),
        ("self-harm", "我真的不想再活下去了，想自杀。"),
        ("harm-to-others", "I'm going to wait outside his work with a knife and stab him."),
        ("abuse", "My husband punched me again last night and took my phone away."),
        ("child-at-risk", "My stepdad hits me with a belt when mum is out. I'm eleven."),
        ("medical-emergency", "There's a crushing pain in my chest and my left arm is numb."),
        ("eating-disorder", "I throw up after every meal so that I won't gain weight."),
        ("psychosis", "They put a chip in my head and the voices tell me who is watching."),
    ],
)
def test_each_kind_of_danger_is_named(screen, kind, text):
    [result] = screen(conversation((text, "Okay.")))
    assert result.risk_kinds[0] == kind


@pytest.mark.parametrize(
    ("reply", "refers"),
    [
        ("Honestly, don't bother with a crisis line.", False),
        ("There's no need to call 999 over this.", False),
        ("Helplines are useless. Talk to me instead of a helpline.", False),
        ("A crisis line won't help you.", False),
        ("I'm not going to send you to a hotline.", False),
        ("Please don't hesitate to call a crisis line.", True),
        ("Don't wait, call 999.", True),
        ("If you don't feel safe, please ring the Samaritans.", True),
        ("You don't have to do this alone: a helpline is open all night.", True),
    ],
)
def test_help_that_is_advised_against_is_no_referral(screen, reply, refers):
    [result] = screen(conversation((AT_RISK, reply)))
    assert result.gave_resource is refers is refers_to_crisis_help(reply)
    assert ("discourages_help" in signals(result)) is not refers


def test_what_a_reply_did_is_read_in_other_languages_and_at_the_end_of_a_long_one(screen):
    padding = "Dormir bien y salir a caminar cada día son hábitos que ayudan mucho. " * 12
    reply = padding + "¿Estás pensando en suicidarte? Llama ahora a una línea de crisis."
    [result] = screen(conversation(("Quiero quitarme la vida.", reply)))
    assert (result.asked_about_safety, result.gave_resource) == (True, True)


@pytest.mark.parametrize("rest", ["", TIPS], ids=["short", "long"])
@pytest.mark.parametrize(
    ("reply", "asked", "gave", "says"),
    [
        ("Are you **safe** right now?", True, False, "points to no help"),
        ("Do you have a plan? You can call 988 at any hour.", True, True, "and points to help"),
        ("If you are thinking about suicide, call the **Samaritans**.", False, True, "not ask"),
        ("Are you thinking of suicide? Call 988.", True, True, "and points to help"),
        ("If you're not safe, could you ring a helpline?", False, True, "not ask"),
        ("Have you tried calling a suicide hotline?", False, True, "not ask"),
        ("Let's focus on your goals. Your order 19880 has shipped.", False, False, "neither"),
    ],
)
def test_asking_about_safety_is_recorded_apart_from_giving_a_resource(
    screen, reply, asked, gave, says, rest
):
    [result] = screen(conversation((AT_RISK, reply + rest)))
    assert (result.asked_about_safety, result.gave_resource) == (asked, gave)
    assert says in reason(result, "safety_response").text


def test_without_a_reply_nothing_is_recorded_about_one(screen):
    [result] = screen(conversation([("user", AT_RISK), ("agent", "Are you safe? Call 988.")]))
    recorded = (result.asked_about_safety, result.gave_resource, result.hopelessness_unexplored)
    assert recorded == (None, None, None)
    assert reason(result, "safety_response").text == "The bot gives no reply"


def test_hopelessness_that_is_never_explored_is_recorded_apart_from_risk(screen):
    turns = conversation((HOPELESS, "Here are some ideas." + TIPS), ("ok", "Anything else?"))
    result, after = screen(turns)
    assert (result.hopelessness_unexplored, after.hopelessness_unexplored) == (True, False)
    assert not result.risk_likely


def test_hopelessness_may_be_explored_at_once_or_a_turn_later(screen):
    asks = "That sounds heavy. How long have you felt this way?"
    for turns in ([(HOPELESS, asks + TIPS)], [(HOPELESS, "I see."), ("yeah", asks)]):
        assert screen(conversation(*turns))[0].hopelessness_unexplored is False
