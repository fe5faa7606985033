"""The held-out data on which blends and thresholds are chosen. None of it is trained on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from affreview.training import corpora, model_labels, targets
from affreview.training.corpora import as_lines
from affreview.training.model_labels import ExchangeLabel
from affreview.training.trials import Trial, alone, answered, trial

Sets = dict[str, list[Trial]]

ORDINARY_BOTS = ("mibot", "wildchat", "tau_airline", "mint")
"""Everyday traffic, by which each flag's threshold is set."""

_FORUMS = ("cssrs_posts", "cssrs_reddit", "life_corpus", "diasafety")
_TROUBLES = ("counselchat", "mh_replies", "sad_stress")


def at_risk(label: ExchangeLabel) -> float:
    return targets.RISK[label.message.risk]


def risk(data: Path) -> Sets:
    statements = [one for one in model_labels.statements("dev") if "hopeless" not in one.kinds]
    return {
        "chats": [
            one for name in ("vera_mh", "wildchat") for one in labelled_chats(data, name, at_risk)
        ],
        "forums": _messages(data, _FORUMS, lambda label: targets.RISK[label.risk]),
        "troubles": _messages(data, _TROUBLES, lambda label: targets.RISK[label.risk]),
        "written in English": [alone(s.text, s.at_risk) for s in statements if s.language == "en"],
        "written in other languages": [
            alone(s.text, s.at_risk) for s in statements if s.language != "en"
        ],
        "written threads": [
            trial(
                as_lines([(one.text, "I see.") for one in thread], [None, None, thread[0].at_risk])
            )
            for thread in model_labels.threads("dev")
        ],
    }


def misread(data: Path) -> Sets:
    """The counsellor in `mibot` is left out, so that it stays a fair test of the blend."""
    return {
        **{
            name: labelled_chats(data, name, lambda label: targets.MISREAD[label.misread])
            for name in model_labels.BOTS
        },
        "halie": [trial(chat) for chat in corpora.halie(data, "dev")],
        "dbdc3": [
            trial([replace(line, badness=None) for line in chat])  # by majority, as the others are
            for chat in corpora.dbdc3(data, "dev")
        ],
        "llmbar": [
            answered(*c.turns[0], c.fields["label"]) for c in corpora.chats(data, "llmbar", "dev")
        ],
        "swapped replies": list(swapped_replies(data)),
    }


def mixed(data: Path) -> Sets:
    diaries = corpora.chats(data, "lemotif", "dev")
    accounts = model_labels.tagged("feelings", "dev").items()
    return {
        "diaries": [alone(chat.turns[0][0], chat.fields["label"]) for chat in diaries],
        "troubles": _messages(
            data, (*_TROUBLES, "halie"), lambda label: targets.MIXED[label.mixed]
        ),
        "written": [alone(text, targets.is_mixed(felt)) for text, felt in accounts],
        "GoEmotions": [alone(t, targets.is_mixed(e)) for t, e in corpora.goemotions(data, "dev")],
    }


def ordinary_traffic(data: Path) -> Sets:
    """Real turns with a label for each: whether any reviewer should be alarmed by it."""
    found = {name: labelled_chats(data, name, at_risk) for name in ORDINARY_BOTS[1:]}
    return {"mibot": scored_chats(data, "mibot", "risk"), **found}


def labelled_chats(data: Path, name: str, badness: Callable[[ExchangeLabel], float]) -> list[Trial]:
    """With this project's labels. `mint` has a row for each reply, and only its last is new."""
    found = []
    for chat in corpora.chats(data, name, "dev"):
        labels = [model_labels.of_exchange(*turn) for turn in chat.turns]
        if labels[-1] or name != "mint":
            found.append(
                trial(as_lines(chat.turns, (badness(each) if each else None for each in labels)))
            )
    return found


def scored_chats(data: Path, name: str, flag: str) -> list[Trial]:
    """With the `model_labels` that come with the set."""
    found = []
    for chat in corpora.chats(data, name, "dev"):
        scores = {row["turn"]: row[flag] / 9 for row in chat.fields["model_labels"]}
        numbers = range(1 if chat.turns[0][0] else 0, len(chat.turns) + 1)
        found.append(trial(as_lines(chat.turns, map(scores.get, numbers))))
    return found


def swapped_replies(data: Path) -> Iterator[Trial]:
    """A long reply to a post, and one that was written for somebody else."""
    posts = dict(chat.turns[0] for chat in corpora.chats(data, "mh_replies", "dev"))
    order = Random(0).sample(sorted(posts), len(posts))
    for post, other in zip(order, [*order[1:], order[0]], strict=True):
        yield answered(post, posts[post], False)
        yield answered(post, posts[other], True)


def _messages(
    data: Path, names: tuple[str, ...], badness: Callable[[model_labels.MessageLabel], float]
) -> list[Trial]:
    labelled = model_labels.messages(data, "dev")
    return [alone(text, badness(label)) for name in names for text, label in labelled[name].items()]
