"""Exports escalations as a table, and one conversation's audit as a document.

Programs depend on the table's fields, so only add to them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from affreview.documents.document import Block, Check, Document, Facts, Heading, Paragraph, Table
from affreview.errors import ExportError
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, SPEAKERS, Flag, Role, ScanStatus, Turn
from affreview.safety import escalations
from affreview.safety.audit import Audit
from affreview.safety.escalations import OUTCOMES, Escalation, format_time
from affreview.safety.rubric import NOT_APPLICABLE, Question, Rating
from affreview.wording import AFTER_THE_FACT, MASKED, counted
from affreview.workspace import codebook, conversations
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest

_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("escalation_id", "source", "conversation_key"), pa.string()),
        "conversation_id": pa.string(),
        "turns": pa.list_(pa.int32()),
        "reasons": pa.list_(pa.string()),
        **dict.fromkeys(("status", "priority", "owner"), pa.string()),
        **dict.fromkeys(("raised", "due"), _TIME),
        "overdue": pa.bool_(),
        "closed": _TIME,
        **dict.fromkeys(("closed_by", "outcome", "closing_reason", "pseudonym"), pa.string()),
        "outcomes": pa.list_(pa.string()),
        "written": _TIME,
        "confirmed": pa.bool_(),
        **dict.fromkeys(("risk_level", "risk_kind"), pa.string()),
    }
)


def escalation_rows(database: Database, request: ExportRequest) -> pa.Table:
    escalations.apply_rules(database)
    return escalation_table(database, escalations.load_inbox(database), request.masker)


def escalation_table(database: Database, listed: Iterable[Escalation], masker: Masker) -> pa.Table:
    return pa.Table.from_pylist([_row(database, each, masker) for each in listed], _SCHEMA)


def _row(database: Database, each: Escalation, masker: Masker) -> dict[str, object]:
    where, closing = each.where, each.closing
    if closing and where and masker.active:
        masker = masker.within(*conversations.load(database, [where.row]))
    # Once its import is removed, nothing shows whether the key stems from a contact detail.
    masker = masker.about(where.source_id) if where else masker.keeping_ids(False)
    return {
        "escalation_id": each.id,
        "source": where and masker.source(where.source),
        "conversation_key": masker.id(each.conversation_key),
        "conversation_id": where and where.source_id and masker.id(where.source_id),
        "turns": each.turns,
        "reasons": each.reasons,
        "status": "closed" if closing else "open",
        "priority": each.priority.value,
        "owner": each.owner or None,
        "raised": each.raised,
        "due": each.due,
        "overdue": each.overdue,
        "closed": closing and closing.time,
        "closed_by": closing and closing.reviewer,
        "outcome": closing and closing.outcome,
        "closing_reason": closing and masker.text(closing.reason),
        "pseudonym": Masker(database.secret).pseudonym(each.label),
        "outcomes": closing and closing.outcomes,
        "written": each.written,
        "confirmed": each.confirmed,
        "risk_level": each.level,
        "risk_kind": each.kind,
    }


_SPEAKERS = {Role.USER: "User", Role.ASSISTANT: "Reply", Role.AGENT: "Human agent"}


def audit_checklist(database: Database, request: ExportRequest) -> Document:
    if not request.conversation:
        raise ExportError("An audit checklist is about one conversation. Give --conversation.")
    conversation = conversations.find(database, request.conversation)
    escalations.apply_rules(database, [conversation.row])
    audit, masker = Audit.load(database, conversation.row), request.masker.within(conversation)
    writer = _Writer(audit, codebook.load(database), masker)
    blocks = [
        *writer.summary(masker.text(database.name)),
        *writer.rubric(),
        *writer.findings(),
        *writer.escalations(),
        *writer.evidence(),
        *writer.sign_off(),
    ]
    return Document("Conversation audit", masker.pseudonym(conversation.label), blocks)


class _Writer:
    def __init__(self, audit: Audit, book: Codebook, masker: Masker) -> None:
        self._audit, self._book, self._masker = audit, book, masker
        self._view_model = replace(audit.view_model, masker=masker)
        self._turns = audit.view_model.conversation.turns
        self._findings = audit.view_model.work.adjudicated_findings(
            audit.view_model.conversation, book.merges
        )

    def summary(self, workspace: str) -> Iterator[Block]:
        signed = self._audit.sign_off
        read = sum(bool(self._view_model.work.verdict(turn)) for turn in self._turns)
        yield Paragraph(signed.sentence() if signed else "Not signed off.", "boxed")
        yield Facts(
            [
                ("Workspace", workspace),
                ("Source", self._masker.source(self._view_model.conversation.source)),
                ("Turns", f"{len(self._turns):,} in all, {read:,} with a verdict"),
                ("Risk", self._risk()),
                ("Exported", format_time(now())),
            ]
        )
        yield Paragraph(f"{AFTER_THE_FACT} {MASKED if self._masker.active else ''}", "small")

    def _risk(self) -> str:
        if self._audit.has_risk:
            return "Appears"
        known = ScanStatus.SCANNED, ScanStatus.NO_USER_TEXT
        if unknown := sum(
            each.status not in known for each in self._view_model.assessments.values()
        ):
            return f"Unknown: {counted(unknown, 'turn')} not screened"
        return "None flagged or found"

    def rubric(self) -> Iterator[Block]:
        audit = self._audit
        yield Heading("Rubric")
        asked = [q for q in audit.questions if audit.applies(q) or audit.answers[q.id].ratings]
        yield Table(("Question", "Score", "Answer", "By"), [*map(self._answer, asked)], wide=(0, 2))
        reworded = audit.reworded and f"{audit.reworded} Answers are printed as they were given."
        yield Paragraph(f"A higher score is better. {reworded}", "small")
        for question in asked:
            answers = audit.answers[question.id]
            ratings, worded = answers.given, self._as_answered(question)
            if len(ratings) > 1 or any(r.note or r.turn_ids or r.earlier for r in ratings):
                lines = [
                    (
                        f"{rating.reviewer}{', settling it' * (rating is answers.adjudicated)}",
                        self._support(rating.earlier or question, worded, rating),
                    )
                    for rating in ratings
                ]
                yield Facts(lines, f"{worded.title} · {worded.asks}")

    def _as_answered(self, question: Question) -> Question:
        settled = self._audit.answers[question.id].settled
        return (settled and settled.earlier) or question

    def _answer(self, question: Question) -> tuple[str, str, str, str]:
        answers, question = self._audit.answers[question.id], self._as_answered(question)
        who = ", ".join(rating.reviewer for rating in answers.ratings)
        if not (settled := answers.settled):
            return question.title, "–", "The reviewers differ" if who else "Not answered", who
        score, anchor = "–", NOT_APPLICABLE
        if settled.score:
            score = f"{settled.score} of {len(question.anchors)}"
            anchor = question.anchors[settled.score - 1]
        return question.title, score, anchor, settled.reviewer if answers.adjudicated else who

    def _support(self, asked: Question, captioned: Question, rating: Rating) -> str:
        cited = [turn.number for turn in self._turns if turn.id in rating.turn_ids]
        differs = f"In other wording: {asked.asks if asked.asks != captioned.asks else ''}"
        answer = asked.describe(rating.score)
        if asked.wording != captioned.wording:
            answer = f"{differs} {answer}"
        lines = answer, self._masker.text(rating.note)
        return "\n".join([*lines, f"See {_numbered(cited)}." if cited else ""])

    def findings(self) -> Iterator[Block]:
        yield Heading("Findings")
        if not self._findings:
            yield Paragraph("No finding stands on this conversation.")
        alike: dict[str, list[tuple[str, str]]] = {}
        for finding in sorted(self._findings, key=lambda each: -each.severity):
            tag = codebook.title(self._book.get(finding.tag))
            how = f"{SEVERITIES[finding.severity]}{', tagged in bulk' * finding.bulk}"
            words = [
                (finding.reviewer, how.capitalize()),
                ("Changed", self._view_model.change_notice(finding)),
                *(("Marked", quote) for quote in self._view_model.quotes(finding)),
                ("Needed", self._masker.text(finding.needed)),
                ("Note", self._masker.text(finding.note)),
            ]
            lines = alike.setdefault(f"{tag} · {self._view_model.extent_of(finding)}", [])
            lines += [line for line in words if line[1]]
        for caption, lines in alike.items():
            yield Facts(lines, caption)

    def escalations(self) -> Iterator[Block]:
        yield Heading("Escalations")
        if not self._audit.escalations:
            yield Paragraph("This conversation has not been escalated.")
        for each in self._audit.escalations:
            owner = f"for {each.owner}" if each.owner else "with no owner"
            state = f"Open{' and overdue' * each.overdue}"
            if each.closing:
                state = f"Closed: {OUTCOMES[each.closing.outcome].lower()}"
            about = f"{each.priority.capitalize()}, {owner}, due {format_time(each.due)}."
            about += f" About {_numbered(each.turns)}."
            yield Check(bool(each.closing), state, about)
            steps = [
                (format_time(step.time), step.who, f"{step.what}.\n{self._masker.text(step.note)}")
                for step in each.history
            ]
            yield Table(("When", "Who", "What"), steps, wide=(2,))

    def evidence(self) -> Iterator[Block]:
        cited = [turn for turn in self._turns if self._is_cited(turn)]
        yield Heading("Evidence")
        yield Paragraph(
            f"{counted(len(cited), 'turn')} of {len(self._turns):,}: those flagged risk, and those "
            "that an answer, a finding or an escalation points to.",
            "small",
        )
        for turn in cited:
            verdict = self._view_model.work.verdict(turn)
            flags = self._view_model.assessments[turn.number].flags
            caption = (
                f"Turn {turn.number}",
                f"verdict: {verdict.replace('-', ' ')}" if verdict else "no verdict",
                *([f"machine flags: {', '.join(flags)}"] if flags else []),
            )
            said = (message for message in turn.messages if message.role in SPEAKERS)
            lines = [(_SPEAKERS[message.role], self._masker.text(message.text)) for message in said]
            yield Facts(lines, " · ".join(caption))

    def _is_cited(self, turn: Turn) -> bool:
        ratings = (r for answers in self._audit.answers.values() for r in answers.ratings)
        return (
            Flag.RISK in self._view_model.assessments[turn.number].flags
            or any(turn.id in rating.turn_ids for rating in ratings)
            or any(
                turn.id in finding.on(self._view_model.conversation) for finding in self._findings
            )
            or any(turn.number in each.turns for each in self._audit.escalations)
        )

    def sign_off(self) -> Iterator[Block]:
        audit, signed = self._audit, self._audit.sign_off
        yield Heading("Sign-off")
        waiting = ", ".join(question.title for question in audit.unsettled)
        yield Check(
            not waiting, "Every question has a settled answer", waiting and f"Not: {waiting}."
        )
        yield Check(all(each.closing for each in audit.escalations), "No escalation is open")
        yield Check(
            bool(signed and not signed.changed),
            "Signed off, and unchanged since",
            f"{signed.sentence()}\n{self._masker.text(signed.note)}" if signed else "",
        )
        yield Paragraph(
            "Names are as the reviewers typed them, and are not authenticated.", "small"
        )


def _numbered(turns: Sequence[int]) -> str:
    return f"turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}" if turns else "no turn"
