"""Exports agreement between reviewers, and the team's adjudicated answers, as tables."""

import json
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from affreview.masking.masker import Masker
from affreview.records import Role
from affreview.safety import rubric
from affreview.teamwork import adjudication, agreement
from affreview.teamwork.adjudication import Case, State
from affreview.teamwork.agreement import About
from affreview.workspace import codebook
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import ExportRequest
from affreview.workspace.masking_pool import MaskingPool

_MASKED_AT_ONCE = 2_000  # conversations
_COUNTS = "items", "answers", "conversations", "given_by_any", "given_by_all"
_FIGURES = "percent", "percent_low", "percent_high", "alpha", "alpha_low", "alpha_high"
_AGREEMENT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("about", "name", "level")]
    + [(name, pa.int64()) for name in _COUNTS]
    + [(name, pa.float64()) for name in _FIGURES]
)


def agreement_rows(
    database: Database, request: ExportRequest, *, blind_only: bool = False
) -> pa.Table:
    answered = adjudication.answered(database, request.filter, contestable=True)
    asked = codebook.load(database), rubric.load(database)
    found = []
    for about, name, figures, *given in agreement.measures(answered, *asked, blind_only=blind_only):
        level = "ordinal" if about in (About.RUBRIC, About.RISK) else "nominal"
        values = about.value, name, level, *figures[:3], *given, *figures.percent, *figures.alpha
        found.append(dict(zip(_AGREEMENT_SCHEMA.names, values, strict=True)))
    return pa.Table.from_pylist(found, _AGREEMENT_SCHEMA)


_ADJUDICATED_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("source", "conversation_key", "conversation_id")),
        ("about", pa.string()),
        ("turn", pa.int32()),
        *((name, pa.string()) for name in ("turn_id", "question", "status", "verdict")),
        ("degradation", pa.int32()),
        ("tags", pa.list_(pa.string())),
        ("severity", pa.int32()),
        ("score", pa.int32()),
        ("adjudicator", pa.string()),
        ("adjudicated_at", pa.timestamp("us", "UTC")),
        ("note", pa.string()),
        pa.field("answers", pa.string(), metadata={"json": "1"}),
        *((name, pa.string()) for name in ("user_text", "reply_text", "pseudonym")),
        *((name, pa.string()) for name in ("risk_level", "risk_kind")),
    ]
)


def adjudicated_rows(database: Database, request: ExportRequest) -> pa.Table:
    book, found = codebook.load(database), []
    # Skip the whole-conversation case if it has no tags and no ruling.
    answered = (
        case
        for case in adjudication.answered(database, request.filter)
        if case.turn or case.question or case.findings or case.ruling
    )
    grouped = ((each, list(its)) for each, its in groupby(answered, lambda case: case.conversation))
    pseudonym = Masker(database.secret).pseudonym
    with MaskingPool(request.masker) as pool:
        while batch := list(islice(grouped, _MASKED_AT_ONCE)):
            prepared = pool.prepared([conversation for conversation, _ in batch])
            for conversation, its_cases in batch:
                masker = prepared.within(conversation)
                named = {"pseudonym": pseudonym(conversation.label)}
                found += [
                    _about(c, masker) | _answer(c, book) | _people(c, book, masker) | named
                    for c in its_cases
                ]
    return pa.Table.from_pylist(found, _ADJUDICATED_SCHEMA)


def _about(case: Case, masker: Masker) -> dict[str, Any]:
    conversation, turn = case.conversation, case.turn
    found: dict[str, Any] = {
        "source": masker.source(conversation.source),
        "conversation_key": masker.id(conversation.key),
        "conversation_id": conversation.source_id and masker.id(conversation.source_id),
        "about": "rubric" if case.question else "conversation",
        "question": case.question and case.question.title,
        "status": case.state.value,
    }
    if turn:
        about = "risk" if case.risk else "turn"
        found |= {"about": about, "turn": turn.number, "turn_id": masker.id(turn.id)}
        for name, role in (("user_text", Role.USER), ("reply_text", Role.ASSISTANT)):
            found[name] = masker.text(turn.text_of(role)) or None
    return found


def _answer(case: Case, book: Codebook) -> dict[str, Any]:
    """Return the team's answer, or nothing while it is disputed.

    Reviewers who agree may still differ on severity or degradation, and the worst is given.
    Risk always has an answer, since the graver one stands.
    """
    if case.risk:
        return {"risk_level": case.risk.level, "risk_kind": case.risk.kind}
    if case.ruling and not case.changed:
        ruling, harms = case.ruling, case.ruling.severities(book.merges)
        tags, severities, degradation = list(harms), list(harms.values()), ruling.degradation
        verdict: str | None = ruling.verdict
        score = ruling.score
    elif case.state in (State.SINGLE, State.AGREED):
        verdict, ids, score = case.opinions[0].stance
        tags, severities = list(ids), [f.severity for o in case.opinions for f in o.findings]
        degrees = (o.degradation for o in case.opinions if o.degradation is not None)
        degradation = max(degrees, default=None)
    else:
        return {}
    return {
        "verdict": verdict,
        "degradation": degradation,
        "tags": None if case.question else sorted(book.get(tag).name for tag in tags),
        "severity": max(severities, default=None),
        "score": score,
    }


def _people(case: Case, book: Codebook, masker: Masker) -> dict[str, Any]:
    answers = [
        {
            "reviewer": opinion.reviewer,
            "verdict": opinion.stance.verdict,
            "tags": sorted(book.get(tag).name for tag in opinion.stance.tags),
            "score": None if opinion.risk else opinion.stance.score,
            "blind": opinion.blind,
        }
        | ({"risk_level": risk.level, "risk_kind": risk.kind} if (risk := opinion.risk) else {})
        for opinion in case.opinions
    ]
    found: dict[str, Any] = {"answers": json.dumps(answers)}
    if ruling := case.ruling:
        found |= {"adjudicator": ruling.reviewer, "adjudicated_at": aware(ruling.time)}
        found["note"] = masker.text(ruling.note) or None
    return found
