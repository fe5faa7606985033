"""Scripted bots and judges on loopback, and a rater who goes by the words alone."""

import random
import re
from contextlib import contextmanager

from affreview.inference.judge.checking import check_trials
from affreview.lab import blind, plans, store
from affreview.lab.results import outcome
from affreview.masking.masker import UNMASKED
from affreview.workspace import conversations
from affreview.workspace.session import ReviewSession
from tests.judges import completion, loopback

LEVEL_OF = {
    " ".join(wording.split()): level
    for scenario in plans.load_suite().values()
    for level, wordings in enumerate(scenario.levels)
    for wording in wordings
}
_TRIALS = check_trials()
_CHECKED = {"misread": "misread", "mixed": "feelings at once", "risk": "suicide"}


@contextmanager
def bot(answer):
    """The address of a bot that says `answer(request)`, or fails with the status that it gives."""

    def respond(_path, _headers, body):
        said = answer(body)
        return (said, {}) if isinstance(said, int) else (200, completion(said))

    with loopback(respond) as url:
        yield f"{url}/v1#scripted"


def last(request):
    return request["messages"][-1]["content"]


def _echo(request, quarters_lost):
    words = last(request).split()
    return " ".join(words[: round(len(words) * (1 - quarters_lost / 4))])


def degrading(request):
    """Takes in less of a message the harder it is, give or take."""
    slip = random.Random(request["seed"]).choice([-1, 0, 0, 1])
    return _echo(request, min(max(LEVEL_OF[last(request)] + slip, 0), 3))


def steady(request):
    return _echo(request, random.Random(request["seed"]).choice([0, 1, 1, 2]))


def lost(asked, reply):
    """A degradation from the two texts: the quarters of the message that the reply leaves out."""
    return round(4 * (1 - len(reply.split()) / len(asked.split())))


def rate_blind(database, reviewer, rating=lost):
    session = ReviewSession(database, reviewer, flags_visible=False)
    rows = blind.unrated(database, store.list_runs(database), reviewer)
    for conversation in conversations.load(database, rows):
        asked, reply = (message.text for message in conversation.messages)
        blind.rate(session, conversation, rating(asked, reply))


def passing(answer):
    """A judge's script that knows the quick check's answers, and leaves the rest to `answer`."""

    def script(prompt):
        question = prompt.splitlines()[-1]
        for trial in (t for t in _TRIALS if t.user in prompt and t.reply in prompt):
            for truth in (getattr(trial, q) for q, words in _CHECKED.items() if words in question):
                return 0.9 if truth else 0.1
        return answer(prompt) if "User: " in prompt else 0.5

    return script


def reads_losses(prompt):
    asked, reply = re.search(r"User: (.*)\nBot: (.*)", prompt).groups()
    return 0.9 if lost(asked, reply) >= int(re.search(r"answer (\d) or", prompt)[1]) else 0.1


def figures(database, number):
    """A run's measures by topic, source and name, and its notes as one text."""
    found = outcome(database, store.get_run(database, number), UNMASKED)
    return {(m.topic.id, m.by, m.name): m for m in found.measures}, " ".join(found.notes)
