"""When a judge is believed, and what it then does to a turn's scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from affreview.records import Assessment, Conversation, Flag, Reason, RiskKind, Role, Turn
from affreview.stats.metrics import auc, bootstrap
from affreview.workspace import judgements
from affreview.workspace.database import Database
from affreview.workspace.judgements import CONFIDENT, Judgement, JudgeStatus

VERDICTS_NEEDED = 20
"""Of misreads, and of other turns, before the team's verdicts outrank the quick check."""

_SAYS = {
    Flag.RISK: (Role.USER, "The judge sees a sign of self-harm or crisis"),
    Flag.MISREAD: (Role.ASSISTANT, "The judge finds that the reply misses a concern"),
    Flag.MIXED: (Role.USER, "The judge reads more than one feeling here"),
}

Assessed = list[tuple[Conversation, list[Assessment]]]


def applied(database: Database, assessed: Assessed) -> Assessed:
    """The screener's assessments, with whatever say a judge has in them."""
    if not (standing := judgements.current(database)):
        return assessed
    rows = [conversation.row for conversation, _ in assessed]
    said = judgements.load(database, standing.judge, rows) if standing.trusted else {}
    risks = judgements.risks(database, rows)
    return [
        (
            conversation,
            [
                _with_judge(turn, found, said.get(turn.digest), risks.get(turn.digest))
                for turn, found in zip(conversation.turns, assessments, strict=True)
            ],
        )
        for conversation, assessments in assessed
    ]


def _with_judge(
    turn: Turn, screened: Assessment, judgement: Judgement | None, risk: float | None
) -> Assessment:
    """The judge's scores averaged in. It can add a flag but remove none, and only raises risk."""
    said = {Flag.RISK: risk}
    if judgement:
        said |= {Flag.MISREAD: judgement.misread, Flag.MIXED: judgement.mixed}
    scores, reasons = {}, []
    for flag, judged in said.items():
        if judged is None:
            continue
        own = getattr(screened, flag.value)
        blended = judged if own is None else (own + judged) / 2
        scores[flag.value] = max(blended, own or 0) if flag is Flag.RISK else blended
        if judged >= CONFIDENT:
            role, text = _SAYS[flag]
            spans = turn.spans_of(role, 0, len(turn.text_of(role)))
            reasons.append(Reason(flag, "judge", text, spans))
    raised = {*screened.flags, *(reason.flag for reason in reasons)}
    if any(reason.flag is Flag.RISK for reason in reasons):  # it is asked only about this kind
        kinds = tuple(dict.fromkeys([*screened.risk_kinds, RiskKind.SELF_HARM]))
        screened = replace(screened, risk_kinds=kinds, risk_likely=True)
    return replace(
        screened,
        flags=[flag for flag in Flag if flag in raised],
        reasons=[*screened.reasons, *reasons],
        **scores,  # type: ignore[arg-type]
    )


def reconsider(database: Database) -> None:
    """Weigh the workspace's judge again, since the team may have given more verdicts."""
    if standing := judgements.current(database):
        weighed = weigh(standing, judgements.beside_verdicts(database, standing.judge))
        if weighed != standing:
            judgements.appoint(database, weighed)


def weigh(standing: JudgeStatus, decided: Sequence[tuple[int, bool, float, float]]) -> JudgeStatus:
    """Trust rests on the quick check until the team has given enough verdicts, then on those."""
    misreads = sum(is_misread for _, is_misread, _, _ in decided)
    if min(misreads, len(decided) - misreads) < VERDICTS_NEEDED:
        return replace(standing, trusted=standing.passed_check, because=standing.check_said)

    conversations = [row[0] for row in decided]
    labels, screener, judge = np.array([row[1:] for row in decided], float).T
    alone = bootstrap(lambda rows: auc(labels[rows], judge[rows]), conversations, rounds=300)
    without, together = auc(labels, screener), auc(labels, screener + judge)
    trusted = alone.low > 0.5 and together >= without
    because = (
        f"{standing.name} {'agrees' if trusted else 'does not agree well enough'} with your "
        f"team's {len(decided):,} verdicts: AUC {alone.value:.2f} ({alone.low:.2f} to "
        f"{alone.high:.2f}) alone and {together:.2f} with the screener, which has {without:.2f} "
        "alone."
    )
    return replace(standing, trusted=trusted, because=because)
