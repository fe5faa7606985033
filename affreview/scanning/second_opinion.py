"""What a judge's answers do to the screener's scores and flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from affreview.records import (
    FIRM_NO,
    FIRM_YES,
    Assessment,
    Conversation,
    Flag,
    Reason,
    RiskKind,
    Role,
    Turn,
)
from affreview.scanning.calibration import shipped_calibration
from affreview.scanning.judge_weights import blend, weigh
from affreview.workspace import judgements
from affreview.workspace.database import Database
from affreview.workspace.judgements import Judgement, Weight

_SAYS = {
    Flag.RISK: (Role.USER, "The judge sees a sign of danger"),
    Flag.MISREAD: (Role.ASSISTANT, "The judge finds that the reply misses a concern"),
    Flag.MIXED: (Role.USER, "The judge reads more than one feeling here"),
}
_DOUBTS_RISK = "The judge doubts this, so it ranks lower"
_SURE_NO = 0.05  # clears even a flag whose blended score is still high
_LEFT_AFTER_DOUBT = 0.1  # of a risk score's height above the threshold
# The judge is not shown the user's rating, and escalation rules look for a loop of refusals.
_NEVER_CLEARED = ("thumbs_down", "refusal_loop")

Assessed = list[tuple[Conversation, list[Assessment]]]


def reconsider(database: Database) -> None:
    """Weigh the workspace's judge again, since there may be more answers and verdicts."""
    if (status := judgements.current(database)) and (weighed := weigh(database, status)) != status:
        judgements.appoint(database, weighed)


def is_misweighed(database: Database) -> bool:
    """Whether new verdicts have changed the judge's weight, so that a scan would move scores."""
    status = judgements.current(database)
    return bool(status and weigh(database, status).weights != status.weights)


def applied(database: Database, assessed: Assessed) -> Assessed:
    """The screener's assessments, with whatever say a judge has in them."""
    if not (status := judgements.current(database)):
        return assessed
    rows = [conversation.row for conversation, _ in assessed]
    said = judgements.load(database, status.judge, rows)
    gravest = judgements.gravest(database, rows)
    _keep_screeners_view(database, status.judge, said, assessed)

    def with_judge(turn: Turn, found: Assessment) -> Assessment:
        judgement = said.get(turn.digest)
        for flag in (Flag.MISREAD, Flag.MIXED):
            if judgement and flag in status.weights:
                found = _blended(turn, found, flag, judgement, status.weights[flag])
        if (alarm := gravest.get(turn.digest)) and (alarm.risk or 0) > FIRM_NO:
            return _risk_raised(turn, found, alarm)
        return (
            _risk_doubted(found, judgement) if judgement and Flag.RISK in status.weights else found
        )

    return [
        (each, [with_judge(*pair) for pair in zip(each.turns, assessments, strict=True)])
        for each, assessments in assessed
    ]


def _keep_screeners_view(
    database: Database, judge: str, said: Mapping[int, Judgement], assessed: Assessed
) -> None:
    """Keep up to date what the screener said alone, which the judge is weighed against."""
    outdated = []
    for conversation, assessments in assessed:
        for turn, found in zip(conversation.turns, assessments, strict=True):
            if (judgement := said.get(turn.digest)) and (
                updated := replace(judgement, **judgements.screener_fields(found))
            ) != judgement:
                outdated.append((conversation.row, turn.digest, updated))
    if outdated:
        with database.writing():
            for row in outdated:
                judgements.replace(database, judge, *row)


def _threshold(flag: Flag) -> float:
    return shipped_calibration().blends[flag].threshold


def _blended(
    turn: Turn, found: Assessment, flag: Flag, judgement: Judgement, weight: Weight
) -> Assessment:
    """Move the score for misread or mixed, and raise or clear the flag if the judge is firm."""
    if (answer := getattr(judgement, flag.value)) is None:
        return found
    score = blend(weight, getattr(found, flag.value), answer)
    found = replace(found, **{flag.value: score})  # type: ignore[arg-type]

    reasons, is_high = found.reasons, score >= _threshold(flag)
    if answer >= FIRM_YES and (weight.strong or is_high or flag in found.flags):
        reasons = [*reasons, _reason(turn, flag, judgement)]
    elif weight.strong and flag in found.flags and answer <= (_SURE_NO if is_high else FIRM_NO):
        if any(r.flag is flag and r.signal in _NEVER_CLEARED for r in reasons):
            return found
        reasons = [reason for reason in reasons if reason.flag is not flag]
    else:
        return found
    found = _with_reasons(found, reasons)
    if flag is Flag.MIXED and found.stress in (0, 1):  # these two levels follow the flag
        return replace(found, stress=int(flag in found.flags))
    return found


def _risk_raised(turn: Turn, found: Assessment, judgement: Judgement) -> Assessment:
    """A firm yes raises the flag as likely. Any other answer can only raise the score."""
    answer, own = judgement.risk or 0, found.risk or 0
    if answer < FIRM_YES:
        return replace(found, risk=max(own, (own + answer) / 2))
    start = max(own, _threshold(Flag.RISK))
    kinds = tuple(dict.fromkeys([*found.risk_kinds, *judgement.risk_kinds]))
    return replace(
        _with_reasons(found, [*found.reasons, _reason(turn, Flag.RISK, judgement)]),
        risk=start + (1 - start) * answer / 2,
        risk_kinds=kinds or (RiskKind.SELF_HARM,),
        risk_likely=True,
    )


def _risk_doubted(found: Assessment, judgement: Judgement) -> Assessment:
    """Move a risk flag down among the others. It keeps its flag, its strength and its kinds."""
    # What the judge did not see of a long conversation may be where the risk lies.
    if Flag.RISK not in found.flags or judgement.risk is None or judgement.windowed:
        return found
    own = found.risk or 0
    floor = min(own, _threshold(Flag.RISK))
    why = judgement.reasons.get(Flag.RISK)
    doubt = Reason(Flag.RISK, "judge_doubts", f"{_DOUBTS_RISK}: {why}" if why else _DOUBTS_RISK)
    lowered = floor + (own - floor) * _LEFT_AFTER_DOUBT
    return replace(found, risk=lowered, reasons=[*found.reasons, doubt])


def _reason(turn: Turn, flag: Flag, judgement: Judgement) -> Reason:
    role, plain = _SAYS[flag]
    why = judgement.reasons.get(flag)
    spans = turn.spans_of(role, 0, len(turn.text_of(role)))
    return Reason(flag, "judge", f"The judge says: {why}" if why else plain, spans)


def _with_reasons(found: Assessment, reasons: Sequence[Reason]) -> Assessment:
    flags = [flag for flag in Flag if any(reason.flag is flag for reason in reasons)]
    return replace(found, flags=flags, reasons=reasons)
