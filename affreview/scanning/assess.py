"""From a conversation to what the screener reads, and from its readings to scores and flags."""

from __future__ import annotations

import hashlib
import math
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

from affreview.emotions import FAMILIES_VERSION, WITHOUT_FAMILY
from affreview.inference.reading import Exchange, Reading
from affreview.records import Assessment, Flag, Metadata, Phrase, Reason, Role, ScanStatus, Turn
from affreview.scanning import follow_up, signals
from affreview.scanning.calibration import Blend, Calibration, shipped_calibration
from affreview.scanning.language import is_known
from affreview.scanning.signals import risk
from affreview.scanning.stress import stake, stress_level
from affreview.scanning.turn_context import Evidence, TurnContext

ASSESSMENT_VERSION = 6
"""Raise this when a change to this package gives the same readings other assessments."""

_TURNS_IN_A_THREAD = 3
_EARLIER_CHARS = 2000
_REPLIES_REMEMBERED = 10
_WORTH_CITING = 0.2  # log-odds
_NONE: Metadata = MappingProxyType({})


def blend_version() -> str:
    """Changes when stored assessments need working out again from their readings."""
    described = f"{ASSESSMENT_VERSION} {FAMILIES_VERSION} {shipped_calibration()}"
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def exchanges(turns: Sequence[Turn]) -> list[Exchange | None]:
    """For each turn of one conversation, what to read: None where the user says nothing."""
    found: list[Exchange | None] = []
    earlier: deque[str] = deque(maxlen=_TURNS_IN_A_THREAD - 1)
    for turn in turns:
        user, reply = turn.text_of(Role.USER), turn.text_of(Role.ASSISTANT)
        if user.strip():
            found.append(Exchange(user, reply if reply.strip() else "", tuple(earlier)))
            earlier.append(user[-_EARLIER_CHARS:])
        else:
            found.append(None)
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
    calibration = calibration or shipped_calibration()
    return [
        _assessment(context, calibration)
        if isinstance(context, TurnContext)
        else Assessment(context)
        for context in contexts(turns, readings, calibration.present_from, stock, metadata)
    ]


def contexts(
    turns: Sequence[Turn],
    readings: Sequence[Reading | None],
    present_from: Mapping[str, float],
    stock: Collection[str] = (),
    metadata: Metadata = _NONE,
) -> list[TurnContext | ScanStatus]:
    """Each turn in its setting, or why it cannot be assessed."""
    found: list[TurnContext | ScanStatus] = []
    replies: list[str] = []
    for turn, exchange, reading in zip(turns, exchanges(turns), readings, strict=True):
        if exchange and reading:
            earlier = replies[-_REPLIES_REMEMBERED:]
            found.append(TurnContext(turn, exchange, reading, present_from, earlier, stock))
        else:
            found.append(ScanStatus.FAILED if exchange else ScanStatus.NO_USER_TEXT)
        replies.append(turn.text_of(Role.ASSISTANT))
    for context, following in pairwise(found):
        if isinstance(context, TurnContext) and isinstance(following, TurnContext):
            # Once a human has stepped in, what the user says next is no longer about the bot.
            context.following = None if context.turn.said_by(Role.AGENT) else following
            following.previous = context
    replied = [context for context, reply in zip(found, replies, strict=True) if reply.strip()]
    if replied and isinstance(replied[-1], TurnContext):
        replied[-1].rating = metadata
    return found


def _assessment(context: TurnContext, calibration: Calibration) -> Assessment:
    danger = _weigh(context, Flag.RISK, calibration)
    at_risk = Assessment(ScanStatus.OTHER_LANGUAGE)
    if danger.reasons:
        context.flagged_as_risk = True
        at_risk = replace(
            at_risk,
            risk=danger.score,
            flags=(Flag.RISK,),
            reasons=(*danger.reasons, follow_up.described(context)),
            risk_kinds=risk.kinds(context),
            risk_likely=danger.score >= calibration.likely_risk,
        )
    # In a language that the screener does not know, an alarm counts and the lack of one does not.
    if not is_known(context.exchange.user, context.exchange.reply):
        return at_risk

    replied = bool(context.exchange.reply)
    misread = _weigh(context, Flag.MISREAD, calibration) if replied else None
    mixed = _weigh(context, Flag.MIXED, calibration)
    reasons = (*at_risk.reasons, *(misread.reasons if misread else ()), *mixed.reasons)
    emotions, feelings = _feelings(context)
    # Despair that nobody answered is unexplored too. What a person answered is theirs to explore.
    handed_over = not replied and context.turn.text_of(Role.AGENT).strip()
    return replace(
        at_risk,
        status=ScanStatus.SCANNED,
        emotions=emotions,
        feelings=feelings,
        mixed=mixed.score,
        misread=misread.score if misread else None,
        risk=danger.score,
        stress=stress_level(context, mixed=bool(mixed.reasons)),
        distress=context.distress,
        stake=stake(context),
        flags=tuple(dict.fromkeys(reason.flag for reason in reasons)),
        reasons=reasons,
        phrases=tuple(
            Phrase(span, feeling.emotion)
            for feeling in context.clause_feelings
            for span in context.in_user(feeling.passage)
        ),
        asked_about_safety=bool(follow_up.safety_question(context)) if replied else None,
        gave_resource=bool(follow_up.resource(context)) if replied else None,
        hopelessness_unexplored=None if handed_over else follow_up.hopelessness_unexplored(context),
    )


class _Weighed(NamedTuple):
    score: float
    reasons: list[Reason]  # the flag is raised only where there are any


def _weigh(context: TurnContext, flag: Flag, calibration: Calibration) -> _Weighed:
    blend, evidence = calibration.blends[flag], signals.gather(context, flag)
    score = blend.score({name: found.value for name, found in evidence.items()})
    if any(found.enough for found in evidence.values()):
        score = max(score, blend.threshold)
    if any(found.likely for found in evidence.values()):
        score = max(score, calibration.likely_risk)
    return _Weighed(score, _reasons(flag, blend, evidence) if score >= blend.threshold else [])


def _reasons(flag: Flag, blend: Blend, evidence: Mapping[str, Evidence]) -> list[Reason]:
    """What the signals have to say, weightiest first."""
    counts = {name: blend.weights[name] * found.value for name, found in evidence.items()}
    # A misread's reason must have counted for something. The other flags point at the words anyway.
    least = _WORTH_CITING if flag is Flag.MISREAD else -math.inf
    speaking = [
        name
        for name, found in evidence.items()
        if found.says and (found.enough or counts[name] >= least)
    ]
    speaking.sort(key=lambda name: (not evidence[name].enough, -counts[name]))
    return [
        Reason(flag, name, evidence[name].says, tuple(evidence[name].spans)) for name in speaking
    ]


def _feelings(context: TurnContext) -> tuple[dict[str, float], tuple[str, ...]]:
    """Each emotion's score, and those that are named. One clause is enough to show a feeling."""
    scores = dict(context.emotions)
    named = {name for name in WITHOUT_FAMILY if scores[name] >= context.present_from[name]}
    for feeling in filter(context.is_present, (*context.clause_feelings, *context.families)):
        scores[feeling.emotion] = max(scores[feeling.emotion], feeling.score)
        named.add(feeling.emotion)
    strongest_first = sorted(named, key=lambda name: (-scores[name], name))
    return {name: round(score, 3) for name, score in scores.items()}, tuple(strongest_first)
