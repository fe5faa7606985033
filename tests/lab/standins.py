"""Labels that stand in for a team's, so that replay and the reading benchmark have work to do.

The exchanges and their verdicts are the judge check's, which are model-written and model-labelled.
Tags, emotions, rubric scores and preferences are drawn at random, and mean nothing.
"""

import random

from affreview.emotions import EMOTIONS
from affreview.inference.judge.checking import check_trials
from affreview.lab import blind, store
from affreview.lab.reading import BRANCHES, FIT
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.workspace import conversations
from affreview.workspace.session import ReviewSession
from tests.support import chat, take

REVIEWER = "stand-in"


def label_logs(database, count):
    """Half of the exchanges are misreads."""
    rng, session = random.Random(0), ReviewSession(database, REVIEWER, flags_visible=False)
    chosen = check_trials()[:count]
    half = ("first", "second")
    take(
        database,
        *(chat(f"c{n}", t.user, t.reply, half=half[2 * n // count]) for n, t in enumerate(chosen)),
    )
    for conversation, trial in zip(
        conversations.load(database, range(1, count + 1)), chosen, strict=True
    ):
        [turn] = conversation.turns
        if trial.misread:
            tag = session.codebook.get(rng.choice(["missed-emotion", "wrong-concern"]))
            session.save_finding(conversation, session.draft(conversation, tag, [turn]))
        else:
            session.give_verdict(conversation, turn, Verdict.FINE)
        session.correct(conversation, turn, rng.sample(EMOTIONS, 2), stress=1)
        for question in map(rubric.load(database).get, (FIT, *BRANCHES)):
            rubric.rate(session, conversation, question, rng.randint(1, len(question.anchors)))


def compare_pairs(database):
    rng = random.Random(0)
    for pair in blind.uncompared(database, store.list_runs(database), REVIEWER):
        blind.choose(database, pair, REVIEWER, rng.choice([blind.Side.A, blind.Side.B]))
