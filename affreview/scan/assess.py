"""From a conversation to what the model should read, and from its readings to assessments."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from itertools import pairwise

from affreview.emotions import FAMILIES_VERSION
from affreview.models.reading import Exchange, Reading
from affreview.records import Assessment, Flag, Phrase, Reason, Role, ScanStatus, Turn
from affreview.scan import signals, strain
from affreview.scan.calibration import Blend, Calibration, shipped
from affreview.scan.language import is_english
from affreview.scan.moment import Evidence, Moment

RULES_VERSION = 1
"""Raise this when a change to this package gives the same readings other assessments."""

_BEFORE_CHARS = 300
_REPLIES_REMEMBERED = 10


def blend_version() -> str:
    """Changes when stored assessments need working out again from their readings."""
    described = f"{RULES_VERSION} {FAMILIES_VERSION} {shipped()}"
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def exchanges(turns: Sequence[Turn]) -> list[Exchange | None]:
    """For each turn of one conversation, what to read: None without user text in English."""
    found = []
    before = ""
    for turn in turns:
        user, reply = turn.text_of(Role.USER), turn.text_of(Role.ASSISTANT)
        reply = reply if reply.strip() else ""
        readable = user.strip() and is_english(user, reply)
        found.append(Exchange(user, reply, before[-_BEFORE_CHARS:]) if readable else None)
        before = reply or turn.text_of(Role.AGENT)
    return found


def assess(
    turns: Sequence[Turn],
    readings: Sequence[Reading | None],
    calibration: Calibration | None = None,
) -> list[Assessment]:
    """Assesses one whole conversation, given a reading for each of its `exchanges`."""
    calibration = calibration or shipped()
    return [
        _assessment(moment, calibration) if isinstance(moment, Moment) else Assessment(moment)
        for moment in moments(turns, readings, calibration.present_from)
    ]


def moments(
    turns: Sequence[Turn], readings: Sequence[Reading | None], present_from: Mapping[str, float]
) -> list[Moment | ScanStatus]:
    """Each turn in its setting, or why it cannot be assessed."""
    found: list[Moment | ScanStatus] = []
    replies: list[str] = []
    for turn, exchange, reading in zip(turns, exchanges(turns), readings, strict=True):
        if exchange and reading:
            earlier = replies[-_REPLIES_REMEMBERED:]
            found.append(Moment(turn, exchange, reading, present_from, earlier))
        elif exchange:
            found.append(ScanStatus.FAILED)
        elif turn.text_of(Role.USER).strip():
            found.append(ScanStatus.OTHER_LANGUAGE)
        else:
            found.append(ScanStatus.NO_USER_TEXT)
        replies.append(turn.text_of(Role.ASSISTANT))
    for moment, following in pairwise(found):
        if isinstance(moment, Moment) and isinstance(following, Moment):
            # Once a human has stepped in, what the user says next is no longer about the bot.
            moment.following = None if moment.turn.said_by(Role.AGENT) else following
    return found


def _assessment(moment: Moment, calibration: Calibration) -> Assessment:
    scores: dict[Flag, float] = {}
    flags, reasons = [], []
    for flag in Flag:
        if flag is Flag.MISREAD and not moment.exchange.reply:
            continue
        blend, evidence = calibration.blends[flag], signals.gather(moment, flag)
        scores[flag] = blend.score({name: found.value for name, found in evidence.items()})
        if scores[flag] >= blend.threshold:
            flags.append(flag)
            reasons += _reasons(flag, blend, evidence)

    # A feeling that only one clause shows is still a feeling of the turn.
    emotions = dict(moment.emotions)
    felt = {name for name, score in emotions.items() if score >= moment.present_from[name]}
    named = moment.families[:2] if Flag.MIXED in flags else []
    for feeling in (*moment.clause_feelings, *named):
        emotions[feeling.emotion] = max(emotions[feeling.emotion], feeling.score)
        felt.add(feeling.emotion)
    return Assessment(
        ScanStatus.SCANNED,
        emotions={name: round(score, 3) for name, score in emotions.items()},
        feelings=tuple(sorted(felt, key=lambda name: (-emotions[name], name))),
        mixed=scores[Flag.MIXED],
        misread=scores.get(Flag.MISREAD),
        risk=scores[Flag.RISK],
        stress=strain.stress(moment, mixed=Flag.MIXED in flags),
        distress=strain.distress(moment),
        stake=strain.stake(moment),
        flags=tuple(flags),
        reasons=tuple(reasons),
        phrases=tuple(
            Phrase(span, feeling.emotion)
            for feeling in moment.clause_feelings
            for span in moment.in_user(feeling.passage)
        ),
    )


def _reasons(flag: Flag, blend: Blend, evidence: Mapping[str, Evidence]) -> list[Reason]:
    """What the signals that count have to say."""
    return [
        Reason(flag, name, found.says, tuple(found.spans))
        for position, (name, found) in enumerate(evidence.items())
        if found.says and (position == 0 or blend.weights.get(name))
    ]
