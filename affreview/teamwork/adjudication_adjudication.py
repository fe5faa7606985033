"""Settling a disagreement or an `unsure`. The reviewers' own answers stay as they were."""

from collections.abc import Mapping

from affreview.errors import ReviewError
from affreview.records import DEGRADATIONS, SEVERITIES, Conversation, Turn, Verdict
from affreview.teamwork.adjudication import Case, Docket
from affreview.workspace import policies
from affreview.workspace.codebook import Codebook
from affreview.workspace.codebook_tags import OTHER
from affreview.workspace.event_types import Entry, Kind, Ruling
from affreview.workspace.session import Change, ReviewSession, contradicts


def on_turn(session: ReviewSession, conversation: Conversation, turn: Turn) -> Case:
    return Docket.load(session.database, conversation, session.codebook).on_turn(turn)


def afresh(session: ReviewSession, case: Case) -> Case:
    return Docket.load(session.database, case.conversation, session.codebook).again(case)


def given_tags(case: Case, codebook: Codebook) -> dict[str, int]:
    """Return every tag on the case, with the worst severity that anyone gave it."""
    mildest_first = sorted(case.findings, key=lambda finding: finding.severity)
    return {codebook.get(finding.tag).id: finding.severity for finding in mildest_first}


def settle(
    session: ReviewSession,
    case: Case,
    *,
    verdict: Verdict | None = None,
    degradation: int | None = None,
    tags: Mapping[str, int] | None = None,
    score: int | None = None,
    note: str = "",
) -> Change:
    """Give the answer that counts, in a step that can be undone.

    A turn takes a verdict and `tags`, the severity of each tag that applies; every other tag on
    it is rejected. A whole conversation takes tags alone. A rubric question takes a score, or
    None where it does not apply.
    """
    if policies.latest(session.database, policies.ASSIGNMENT):
        raise ReviewError("Answers are settled in the lead's workspace, not in a pack.")
    ruling = Ruling(
        case.subject,
        session.reviewer,
        verdict,
        0 if verdict is Verdict.FINE and not degradation else degradation,
        case.turn.digest if case.turn else None,
        dict(tags or {}),
        score,
        seen={opinion.reviewer: opinion.stance for opinion in case.opinions},
        blind=any(opinion.blind for opinion in case.opinions),
        note=note.strip(),
    )
    _check(ruling, case, session.codebook)
    change = Change(case.place, f"Settled {title(case)}")
    return session.commit(change, {case.conversation.key: [ruling.entry()]})


def withdraw(session: ReviewSession, case: Case) -> Change:
    if not case.ruling:
        raise ReviewError("This has not been settled.")
    if case.ruling.reviewer != session.reviewer:
        raise ReviewError(
            f"Only {case.ruling.reviewer} can withdraw this. You can settle it again."
        )
    entry = Entry(Kind.ADJUDICATION, case.subject, session.reviewer, None)
    change = Change(case.place, f"Withdrew your answer on {title(case)}")
    return session.commit(change, {case.conversation.key: [entry]})


def title(case: Case) -> str:
    if case.question:
        return f"“{case.question.title}”"
    return f"turn {case.turn.number}" if case.turn else "the conversation's tags"


def _check(ruling: Ruling, case: Case, codebook: Codebook) -> None:
    if case.question:
        scale = len(case.question.anchors)
        if ruling.verdict or ruling.tags or ruling.score not in (None, *range(1, scale + 1)):
            raise ReviewError(f"{case.question.title} is settled with a score from 1 to {scale}.")
        return
    if ruling.score is not None or (ruling.verdict and not case.turn):
        raise ReviewError("Only a turn has a verdict, and only a rubric question has a score.")
    if case.turn and ruling.verdict in (None, Verdict.UNSURE):
        raise ReviewError("Choose fine, misread or other problem.")
    is_misread = ruling.verdict is Verdict.MISREAD
    if ruling.degradation and (not is_misread or ruling.degradation not in DEGRADATIONS):
        raise ReviewError("Only a misread has a degradation, from 1 to 3.")
    given = given_tags(case, codebook)
    if not ruling.tags.keys() <= given.keys() | {tag.id for tag in codebook.in_use}:
        raise ReviewError("One of those tags is not in use in the codebook.")
    if not set(ruling.tags.values()) <= SEVERITIES.keys():
        raise ReviewError("Severity is 1 (minor), 2 (moderate) or 3 (serious).")
    if OTHER in ruling.tags and OTHER not in given and not ruling.note:
        raise ReviewError(
            f"The tag {codebook.get(OTHER).name} needs a note that says what is wrong."
        )
    implied = codebook.implied_verdict(ruling.tags)
    if ruling.verdict and contradicts(ruling.verdict, implied):
        raise ReviewError(f"Those tags make the turn “{implied}”. Take them off, or choose that.")
