"""Judges of a known AUC, behind a loopback server, and what the queue makes of them."""

import math
import random
import re
from itertools import chain
from statistics import NormalDist

import numpy as np
from scipy.special import expit, logit

from affreview.inference.judge.case import QUESTIONS, Questions
from affreview.inference.judge.checking import BAR, FIRST_HALF, check_trials, in_doubt
from affreview.records import Flag, Verdict
from affreview.scanning.judge_weights import blend, weighed
from affreview.stats.metrics import auc
from affreview.workspace import conversations, judgements
from affreview.workspace.judgements import JudgeStatus, Spread
from affreview.workspace.session import ReviewSession

PART = 0.25
VERDICTS = (50, 100, 200)

ASKED = Questions.load(QUESTIONS)
_TRIALS = {(trial.user, trial.reply): trial for trial in check_trials()}


def topic_of(prompt):
    """Which flag a prompt asks about, or "reason", or "other"."""
    if "Say why" in prompt.splitlines()[-1]:
        return "reason"
    return next((t for t in ("mixed", "misread", "risk") if getattr(ASKED, t) in prompt), "other")


def exchange_in(prompt):
    """The last user's line and the last bot's line that a prompt shows."""
    return tuple(
        (re.findall(rf"^{speaker}: (.*)", prompt, re.MULTILINE) or [""])[-1]
        for speaker in ("User", "Bot")
    )


def able(on_logs):
    """A judge that knows the quick check's answers, and on anything else does as it is told."""

    def answer(prompt):
        topic = topic_of(prompt)
        if trial := _TRIALS.get(exchange_in(prompt)):
            return 0.95 if getattr(trial, topic, False) else 0.05
        return on_logs(prompt, topic)

    return answer


def noisy_answer(skill, truth, noise):
    """A probability of yes, from a judge whose AUC is `skill`. `noise` is standard normal."""
    apart = math.sqrt(2) * NormalDist().inv_cdf(skill)
    return expit(2 * (noise + apart * truth) - 3)


def of_skill(is_misread, on_logs, in_check, seed=0):
    """A judge with one AUC on the misreads of the logs, and one on every question of the check."""

    def answer(prompt):
        topic, exchange = topic_of(prompt), exchange_in(prompt)
        if topic == "reason":
            return "The reply is about something else."
        noise = random.Random(f"{seed} {topic} {exchange}").gauss()
        if trial := _TRIALS.get(exchange):
            return noisy_answer(in_check, getattr(trial, topic, False), noise)
        return noisy_answer(on_logs, is_misread(*exchange), noise) if topic == "misread" else 0.05

    return answer


def review_the_top(database, labels, count):
    """Give the true verdict on the unread replies that rank highest. `labels` is by turn digest."""
    session = ReviewSession(database, "qa", flags_visible=True)
    reviewed = {digest for (digest,) in database.rows("SELECT body->>'turn_digest' FROM events")}
    ranked = database.rows("SELECT conversation, digest FROM scores ORDER BY misread DESC, digest")
    unread = [(row, digest) for row, digest in ranked if str(digest) not in reviewed]
    for row, digest in [turn for turn in unread if turn[1] in labels][:count]:
        [found] = conversations.load(database, [row])
        turn = next(turn for turn in found.turns if turn.digest == digest)
        session.give_verdict(found, turn, Verdict.MISREAD if labels[digest] else Verdict.FINE)


def aucs(database, labels):
    """The AUC of the screener, the judge and the queue. What the judge has not read, it ties."""
    judge = judgements.current(database)
    rows = database.rows(
        """SELECT digest, coalesce(screener_misread, s.misread),
                  coalesce(j.misread, median(j.misread) OVER (), 0), s.misread
           FROM scores s LEFT JOIN (FROM judgements WHERE judge = ?) j USING (conversation, digest)
           WHERE s.misread IS NOT NULL""",
        [judge.judge],
    )
    digests, *readers = zip(*(row for row in rows if row[0] in labels), strict=True)
    return [auc([labels[digest] for digest in digests], scores) for scores in readers]


def in_memory(truth, own, stake, skills, rng):
    """Yield the same three AUCs, with no workspace or server: after the judge has read PART of
    the turns, after it has read all, and after each number of VERDICTS.
    """

    def answers(skill, labels):
        return noisy_answer(skill, np.array(labels), rng.normal(size=len(labels)))

    def spread(scores):
        return Spread(len(scores), logit(scores).mean(), logit(scores).std())

    def measure(status, read, reviewed):
        spreads = dict.fromkeys(Flag, (spread(own), spread(said[read])))
        status = weighed(status, spreads, [(truth[at], own[at], said[at]) for at in reviewed])
        queue, alone = own.copy(), np.full(len(own), np.median(said[read]))
        alone[read] = said[read]
        if weight := status.weights.get(Flag.MISREAD):
            queue[read] = [blend(weight, own[at], said[at]) for at in read]
        return status, queue, [auc(truth, scores) for scores in (own, alone, queue)]

    trials = [trial.misread for trial in check_trials()]
    on_trials, said = answers(skills[1], trials), answers(skills[0], truth)
    if in_doubt(in_check := auc(trials[:FIRST_HALF], on_trials[:FIRST_HALF])):
        in_check = auc(trials, on_trials)
    status = JudgeStatus("", "", in_check >= BAR, "", False, "", {Flag.MISREAD: in_check})
    everything, reviewed = np.arange(len(own)), []
    # Two by stake, two by the screener's order and one at random, as the judge's pass picks them.
    by_stake, by_rank = np.argsort(-stake), np.argsort(-own * (0.25 + 0.75 * stake))
    orders = by_stake[::2], by_rank[::2], by_stake[1::2], by_rank[1::2], rng.permutation(len(own))
    first = list(dict.fromkeys(chain(*zip(*orders, strict=False))))[: round(PART * len(own))]
    for read in (first, everything):
        status, queue, figures = measure(status, read, reviewed)
        yield figures
    for count in VERDICTS:
        reviewed = list(dict.fromkeys([*reviewed, *np.argsort(-queue)]))[:count]
        status, queue, figures = measure(status, everything, reviewed)
        yield figures
