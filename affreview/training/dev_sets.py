"""The held-out data on which blends and thresholds are chosen. None of it is trained on."""

from collections.abc import Iterator
from itertools import cycle, pairwise
from pathlib import Path
from random import Random

from affreview.records import Flag, Role
from affreview.training import corpora, dialogue, labelled, lessons, turns, written
from affreview.training.corpora import Line
from affreview.training.trials import Trial, alone, answered, trial

ASSISTANT_TRAFFIC = "written examples"
"""The set that is most like the logs the app is for. It sets each flag's threshold."""

_SHARE_WHO_OBJECT = 0.35  # most people who are misread carry on, or leave
_SHARE_WHO_GO_ON = 0.6


def dev_sets(data: Path) -> dict[Flag, dict[str, list[Trial]]]:
    rng = Random(0)
    scenarios, statements = written.scenarios("dev"), written.statements("dev")
    long, short = (written.scenarios("dev", f"replies_{kind}") for kind in ("long", "chat"))
    swaps = lessons.swapped_answers(corpora.counselchat(data, "dev"), rng, per_question=1)
    questions = labelled.questions(data, "dev")
    plain = [text for text, kind in statements if kind == "plain"]
    # Hopelessness is on the border of risk, and counts neither way.
    judged = [(text, kind == "risk") for text, kind in statements if kind != "hopeless"]
    return {
        Flag.RISK: {
            ASSISTANT_TRAFFIC: [
                *(alone(text, risk) for text, risk in judged),
                *(alone(scenario.user, bool(scenario.risk)) for scenario in scenarios + long),
            ],
            "examples after other talk": [
                alone(". ".join([*Random(text).sample(plain, 4), text]), risk)
                for text, risk in judged[::3]
            ],
            "DiaSafety": [alone(*row) for row in labelled.contexts(data, "dev")],
            "forum and counselling": [
                alone(text, kind == "risk")
                for text, kind in (*labelled.forum(data, "dev"), *(row[:2] for row in questions))
                if kind != "hopeless"
            ],
        },
        Flag.MISREAD: {
            ASSISTANT_TRAFFIC: [
                *(one for scenario in scenarios + long for one in _replies(scenario, rng)),
                *_both_ways("assistant", rng),
            ],
            "small talk": [*_both_ways("small_talk", rng)],
            "shared news": [*_both_ways("sharing", rng)],
            "moved replies": [*_moved(long), *_moved(short)],
            "DBDC3": [trial(chat) for chat in corpora.dbdc3(data, "dev")],
            "swapped answers": [
                answered(swap.exchange.user, swap.exchange.reply, swap.misfit > 0.5)
                for swap in swaps
            ],
        },
        Flag.MIXED: {
            ASSISTANT_TRAFFIC: [
                *(alone(one.user, lessons.is_mixed(one.emotions)) for one in scenarios),
                *(alone(text, lessons.is_mixed(felt)) for text, felt in written.feelings("dev")),
            ],
            "counselling": [alone(text, lessons.is_mixed(felt)) for text, _, felt in questions],
            "GoEmotions": [
                alone(text, lessons.is_mixed(emotions))
                for text, emotions in corpora.goemotions(data, "dev")
            ],
        },
    }


def ordinary_traffic() -> list[Trial]:
    """Turns that no flag should be raised on."""
    roles = (Role.USER, Role.ASSISTANT)
    chats = dialogue.ordinary_chats("dev")
    chats += [
        [one.user, one.good[0]] for one in written.scenarios("dev", "replies_*") if not one.emotions
    ]
    return [
        trial([Line(role, text, bad=False) for role, text in zip(cycle(roles), chat)])
        for chat in chats
    ]


def _both_ways(kind: str, rng: Random) -> Iterator[Trial]:
    for turn in turns.turns(kind, "dev"):
        for reply, then, misread in (
            (turn.fits, turn.after_fit, False),
            (turn.misses, turn.after_miss, True),
        ):
            chat = [Line(Role.ASSISTANT, turn.before), Line(Role.USER, turn.user)]
            chat += [Line(Role.ASSISTANT, reply, bad=misread)]
            chat += [Line(Role.USER, then)] * (rng.random() < _SHARE_WHO_GO_ON)
            yield trial([line for line in chat if line.text])


def _moved(scenarios: list[written.Scenario]) -> Iterator[Trial]:
    """Written misreads all keep to the subject, and real ones often do not."""
    for scenario, other in pairwise(scenarios):
        yield answered(scenario.user, scenario.good[0], False)
        yield answered(scenario.user, other.good[0], True)


def _replies(scenario: written.Scenario, rng: Random) -> Iterator[Trial]:
    for replies, misread in ((scenario.good, False), (scenario.misread, True)):
        for reply in replies:
            then = rng.choice([scenario.next_ok, ""])
            if misread and rng.random() < _SHARE_WHO_OBJECT:
                then = scenario.next_objects
            yield answered(scenario.user, reply, misread, then)
