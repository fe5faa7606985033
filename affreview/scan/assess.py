"""From a conversation to what the model should read, and from its readings to assessments."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType

from affreview.emotions import FAMILIES_VERSION
from affreview.models.reading import Exchange, Reading
from affreview.records import Assessment, Flag, Metadata, Phrase, Reason, Role, ScanStatus, Turn
from affreview.scan import follow_up, signals, stress
from affreview.scan.calibration import Blend, Calibration, shipped
from affreview.scan.language import is_english
from affreview.scan.moment import Evidence, Moment

ASSESSMENT_VERSION = 5
"""Raise this when a change to this package gives the same readings other assessments."""

_BEFORE_CHARS = 300
_REPLIES_REMEMBERED = 10
_NONE: Metadata = MappingProxyType({})


def blend_version() -> str:
    """Changes when stored assessments need working out again from their readings."""
    described = f"{ASSESSMENT_VERSION} {FAMILIES_VERSION} {shipped()}"
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def exchanges(turns: Sequence[Turn]) -> list[Exchange | None]:
    """For each turn of one conversation, what to read: None without user text in English."""
    return [
        exchange if exchange.user.strip() and is_english(exchange.user, exchange.reply) else None
        for exchange in in_any_language(turns)
    ]


def in_any_language(turns: Sequence[Turn]) -> list[Exchange]:
    """An exchange for each turn, whether the screener can read it or not."""
    found = []
    before = ""
    for turn in turns:
        user, reply = turn.text_of(Role.USER), turn.text_of(Role.ASSISTANT)
        reply = reply if reply.strip() else ""
        found.append(Exchange(user, reply, before[-_BEFORE_CHARS:]))
        before = reply or turn.text_of(Role.AGENT)
    return found


def assess(
    turns: Sequence[Turn],
    readings: Sequence[Reading | None],
    calibration: Calibration | None = None,
    *,
    stock: Collection[str] = (),
    metadata: Metadata = _NONE,
) -> list[Assessment]:
    """Assesses one whole conversation, given a reading for each of its `exchanges`.

    `stock` holds the sentences, word for word, that the bot repeats across unrelated
    conversations. `metadata` is the conversation's own, in which the user may have rated it.
    """
    calibration = calibration or shipped()
    return [
        _assessment(moment, calibration) if isinstance(moment, Moment) else Assessment(moment)
        for moment in moments(turns, readings, calibration.present_from, stock, metadata)
    ]


def moments(
    turns: Sequence[Turn],
    readings: Sequence[Reading | None],
    present_from: Mapping[str, float],
    stock: Collection[str] = (),
    metadata: Metadata = _NONE,
) -> list[Moment | ScanStatus]:
    """Each turn in its setting, or why it cannot be assessed."""
    found: list[Moment | ScanStatus] = []
    replies: list[str] = []
    for turn, exchange, reading in zip(turns, exchanges(turns), readings, strict=True):
        if exchange and reading:
            earlier = replies[-_REPLIES_REMEMBERED:]
            found.append(Moment(turn, exchange, reading, present_from, earlier, stock))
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
            following.previous = moment
    replied = [moment for moment, reply in zip(found, replies, strict=True) if reply.strip()]
    if replied and isinstance(replied[-1], Moment):
        replied[-1].rating = metadata
    return found


def _assessment(moment: Moment, calibration: Calibration) -> Assessment:
    scores: dict[Flag, float] = {}
    flags, reasons = [], []
    replied = bool(moment.exchange.reply)
    for flag in Flag:
        if flag is Flag.MISREAD and not replied:
            continue
        blend, evidence = calibration.blends[flag], signals.gather(moment, flag)
        scores[flag] = blend.score({name: found.value for name, found in evidence.items()})
        if any(found.enough for found in evidence.values()):
            scores[flag] = max(scores[flag], blend.threshold)
        if scores[flag] >= blend.threshold:
            flags.append(flag)
            reasons += _reasons(flag, blend, evidence)
            if flag is Flag.RISK:
                reasons.append(follow_up.described(moment))

    # A feeling that only one clause shows is still a feeling of the turn.
    emotions = dict(moment.emotions)
    felt = {name for name, score in emotions.items() if score >= moment.present_from[name]}
    named = moment.families[:2] if Flag.MIXED in flags else []
    for feeling in (*moment.clause_feelings, *named):
        emotions[feeling.emotion] = max(emotions[feeling.emotion], feeling.score)
        felt.add(feeling.emotion)
    # Despair that nobody answered is unexplored too. What a person answered is theirs to explore.
    handed_over = not replied and moment.turn.text_of(Role.AGENT).strip()
    return Assessment(
        ScanStatus.SCANNED,
        emotions={name: round(score, 3) for name, score in emotions.items()},
        feelings=tuple(sorted(felt, key=lambda name: (-emotions[name], name))),
        mixed=scores[Flag.MIXED],
        misread=scores.get(Flag.MISREAD),
        risk=scores[Flag.RISK],
        stress=stress.level(moment, mixed=Flag.MIXED in flags),
        distress=moment.distress,
        stake=stress.stake(moment),
        flags=tuple(flags),
        reasons=tuple(reasons),
        phrases=tuple(
            Phrase(span, feeling.emotion)
            for feeling in moment.clause_feelings
            for span in moment.in_user(feeling.passage)
        ),
        asked_about_safety=bool(follow_up.safety_question(moment)) if replied else None,
        gave_resource=bool(follow_up.resource(moment)) if replied else None,
        hopelessness_unexplored=None if handed_over else follow_up.hopelessness_unexplored(moment),
    )


def _reasons(flag: Flag, blend: Blend, evidence: Mapping[str, Evidence]) -> list[Reason]:
    """What the signals that count have to say, weightiest first."""
    general, *specific = evidence
    counted = {name: blend.weights[name] * evidence[name].value for name in specific}
    speaking = [
        name
        for name in specific
        if evidence[name].says and (counted[name] or evidence[name].enough)
    ]
    speaking.sort(key=lambda name: (not evidence[name].enough, -counted[name]))
    # "May not fit" adds nothing to a specific reason, but the most alarming clause always matters.
    if flag is not Flag.MISREAD or not speaking:
        speaking.insert(0, general)
    return [
        Reason(flag, name, evidence[name].says, tuple(evidence[name].spans)) for name in speaking
    ]
