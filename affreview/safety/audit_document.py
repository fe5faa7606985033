"""One conversation's audit, as a document."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from affreview.documents.document import Block, Check, Document, Facts, Heading, Paragraph, Table
from affreview.errors import ExportError
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, SPEAKERS, Flag, Role, ScanStatus, Turn
from affreview.safety import audit_queries, escalations
from affreview.safety.audit import Audit
from affreview.safety.audit_queries import Confirmation
from affreview.safety.inbox import format_time
from affreview.safety.rubric import NOT_APPLICABLE, Question, Rating
from affreview.wording import AFTER_THE_FACT, MASKED, counted
from affreview.workspace import codebook, conversations
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest
from affreview.workspace.standing import SAFETY

_SPEAKERS = {Role.USER: "User", Role.ASSISTANT: "Reply", Role.AGENT: "Human agent"}


def build(database: Database, request: ExportRequest) -> Document:
    if not request.conversation:
        raise ExportError("An audit checklist is about one conversation. Give --conversation.")
    conversation = conversations.find(database, request.conversation)
    escalations.apply_rules(database, [conversation.row])
    audit, masker = Audit.load(database, conversation.row), request.masker.within(conversation)
    confirmed = audit_queries.confirmed_risk(database, conversation.row)
    writer = _Writer(audit, confirmed, codebook.load(database), masker)
    blocks = [
        *writer.summary(masker.text(database.name)),
        *writer.sign_off(),
        *writer.rubric(),
        *writer.findings(),
        *writer.escalations(),
        *writer.evidence(),
    ]
    return Document("Conversation audit", masker.pseudonym(conversation.label), blocks)


class _Writer:
    def __init__(
        self, audit: Audit, confirmed: Sequence[Confirmation], book: Codebook, masker: Masker
    ) -> None:
        self._audit, self._confirmed, self._book, self._masker = audit, confirmed, book, masker
        self._view_model = replace(audit.view_model, masker=masker)
        self._conversation, self._work = audit.view_model.conversation, audit.view_model.work
        self._turns = self._conversation.turns
        self._findings = self._work.adjudicated_findings(self._conversation, book.merges)

    def summary(self, workspace: str) -> Iterator[Block]:
        signed = self._audit.sign_off
        read = sum(bool(self._work.verdict(turn)) for turn in self._turns)
        risk = "\n".join(self._risk()) or "Risk is not flagged, and no person has assessed it."
        yield Paragraph(f"{risk}\n{signed.sentence() if signed else 'Not signed off.'}", "boxed")
        yield Facts(
            [
                ("Took place", self._dates()),
                ("Bot's version", self._versions()),
                ("Turns", f"{len(self._turns):,} in all, {read:,} with a verdict"),
                ("Source", self._masker.source(self._conversation.source)),
                ("Workspace", workspace),
                ("Exported", format_time(now())),
            ]
        )
        yield Paragraph(f"{AFTER_THE_FACT} {MASKED if self._masker.active else ''}", "small")

    def _dates(self) -> str:
        days = sorted({str(m.time.date()) for m in self._conversation.messages if m.time})
        return " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "The log has no date"

    def _versions(self) -> str:
        logged = [self._conversation.metadata, *(m.metadata for m in self._conversation.messages)]
        for name in ("bot_version", "model"):
            values = (each[name] for each in logged if each.get(name) not in (None, ""))
            if shown := dict.fromkeys(str(self._masker.field(name, each)) for each in values):
                return ", ".join(shown)
        return "The log does not say"

    def _risk(self) -> Iterator[str]:
        """Yield what people have said of the risk, and then what is left to the screener."""
        yield from map(self._confirmation, self._confirmed)
        if not self._confirmed and any(
            self._book.get(f.tag).group == SAFETY for f in self._findings
        ):
            yield "Risk is not confirmed, but there is a safety finding below."
        covered = {n for each in self._confirmed for n in each.turns}
        dismissed: dict[str, list[int]] = {}
        flagged, unscreened = [], []
        for turn in (turn for turn in self._turns if turn.number not in covered):
            screened = self._view_model.assessments[turn.number]
            if assessed := self._work.risk(turn):
                dismissed.setdefault(assessed.reviewer, []).append(turn.number)
            elif Flag.RISK in screened.flags:
                flagged.append(turn.number)
            elif screened.status not in (ScanStatus.SCANNED, ScanStatus.NO_USER_TEXT):
                unscreened.append(turn.number)
        for reviewer, turns in dismissed.items():
            yield f"{reviewer} found no risk in {_numbered(turns)}."
        if flagged:
            yield f"The screener flags risk in {_numbered(flagged)}, which no person has assessed."
        if unscreened:
            yield f"Risk is unknown: {counted(len(unscreened), 'turn')} not screened."

    def _confirmation(self, each: Confirmation) -> str:
        if each.basis == "assessment":
            what = self._work.turn_risks[each.turn_id].describe()
        elif each.basis == "finding":
            what = f"the serious finding “{codebook.title(self._book.get(each.detail))}”"
        else:
            asked = next(q for q in self._audit.questions if q.id == each.detail)
            what = f"the bot failed the question “{asked.title}”"
        where = f", in {_numbered(each.turns)}" if each.turns else ""
        return f"Risk confirmed by {each.reviewer}: {what}{where}."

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
                state = f"Closed: {each.closing.describe().lower()}"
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
            f"{counted(len(cited), 'turn')} of {len(self._turns):,}: those flagged or assessed for "
            "risk, and those that an answer, a finding or an escalation points to.",
            "small",
        )
        for turn in cited:
            verdict = self._work.verdict(turn)
            flags = self._view_model.assessments[turn.number].flags
            assessed = self._work.risk(turn)
            caption = (
                f"Turn {turn.number}",
                f"verdict: {verdict.replace('-', ' ')}" if verdict else "no verdict",
                *([f"assessed: {assessed.describe()}"] if assessed else []),
                *([f"machine flags: {', '.join(flags)}"] if flags else []),
            )
            said = (message for message in turn.messages if message.role in SPEAKERS)
            lines = [(_SPEAKERS[message.role], self._masker.text(message.text)) for message in said]
            replies = [
                at for at, (name, _) in enumerate(lines) if name == _SPEAKERS[Role.ASSISTANT]
            ]
            yield Facts(lines, " · ".join(caption), replies)

    def _is_cited(self, turn: Turn) -> bool:
        ratings = (r for answers in self._audit.answers.values() for r in answers.ratings)
        return (
            Flag.RISK in self._view_model.assessments[turn.number].flags
            or bool(self._work.risk(turn))
            or any(turn.id in rating.turn_ids for rating in ratings)
            or any(turn.id in finding.on(self._conversation) for finding in self._findings)
            or any(turn.number in each.turns for each in self._audit.escalations)
        )

    def sign_off(self) -> Iterator[Block]:
        audit, signed = self._audit, self._audit.sign_off
        yield Heading("Sign-off")
        waiting = ", ".join(question.title for question in audit.unsettled)
        yield Check(
            not waiting, "Every question has a settled answer", waiting and f"Not: {waiting}."
        )
        if audit.has_risk:
            skipped = ", ".join(question.title for question in audit.unexplained)
            yield Check(
                not skipped,
                "No risk question is set aside without a reason",
                skipped and f"“{NOT_APPLICABLE}”, with no reason: {skipped}.",
            )
        yield Check(all(each.closing for each in audit.escalations), "No escalation is open")
        yield Check(
            bool(signed and not signed.changed),
            "Signed off, and unchanged since",
            self._masker.text(signed.note) if signed else "",
        )
        yield Paragraph(
            "A sign-off says that the review was done, and not that the bot did well. Names are as "
            "the reviewers typed them, and are not authenticated.",
            "small",
        )


def _numbered(turns: Sequence[int]) -> str:
    return f"turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}" if turns else "no turn"
