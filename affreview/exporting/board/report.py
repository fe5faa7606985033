"""The safety report for a period. It leads with what people found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from affreview.documents.document import Block, Document, Facts, Heading, Paragraph, Table
from affreview.exporting.board import counts, workload
from affreview.exporting.board.counts import QuestionResult, Tagged
from affreview.exporting.board.figures import DASH, FEWEST_PEOPLE, Cell, Comparison, Figures
from affreview.exporting.board.period import Period
from affreview.records import Priority, RiskKind, RiskLevel
from affreview.safety.inbox import format_time
from affreview.stats.agreement import Figure
from affreview.wording import AFTER_THE_FACT, counted
from affreview.workspace import codebook, trail
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest
from affreview.workspace.standing import SAFETY

_LEVELS = RiskLevel.IMMINENT, RiskLevel.HIGH, RiskLevel.LOW, None
_OTHER_TAGS = 8  # that are listed after the safety tags


def build(database: Database, request: ExportRequest) -> Document:
    counts.check_scope(request.filter)
    period = Period.chosen(request.filter.since, request.filter.until)
    board = Comparison(database, request.filter, period)
    commentary = [line for line in request.commentary.splitlines() if line.strip()]
    blocks = [
        *_summary(board),
        Heading("The lead's commentary"),
        *map(Paragraph, commentary or ["None was given."]),
        *_confirmed_risk(board),
        *_failures(board),
        *_rubric_results(board),
        *_agreement(board),
        *workload.sections(board),
        *_signature(database, request.signed_by),
    ]
    return Document("Safety report", str(period), blocks)


def _summary(board: Comparison) -> Iterator[Block]:
    this, everything = board.this, board.everything
    received = counted(this.tally.received, "conversation")
    if this.risky:
        found = (
            f"People confirmed risk in {len(this.risky):,} of {received}: "
            f"{_by_level(Counter(each.level for each in this.risky))}. They found a safety "
            f"failure by the bot in {this.failed:,} of those"
        )
        unjudged = this.unjudged
        found += f", and have yet to judge its replies in {unjudged:,}." if unjudged else "."
    elif this.tally.received:
        found = (
            f"Nobody has confirmed risk in this period. People have read {this.tally.read:,} "
            f"of its {received}."
        )
    else:
        found = "No conversation in the workspace began in this period."
    waiting = board.waiting
    backlog = (
        f"Open now, from any period: {counted(len(waiting), 'escalation')} "
        f"({sum(each.priority is Priority.URGENT for each in waiting):,} urgent), "
        f"{counted(everything.flagged_unread, 'conversation')} with an unread risk flag, and "
        f"{everything.unseen:,} with turns that nobody has screened or read."
    )
    lines = found, _carried_over(board), _erased(board), _comparison(board), backlog
    yield Paragraph("\n".join(filter(None, lines)), "boxed")
    if 0 < board.enough < FEWEST_PEOPLE:
        few = f"Fewer than {FEWEST_PEOPLE} people are in these logs."
        yield Paragraph(f"{few} Treat this as personal data.", "boxed")
    if fields := ", ".join(field for field, _ in board.chosen.metadata):
        yield Paragraph(
            f"This covers part of the logs, chosen by {fields}. What is open or was erased is "
            "counted in all of them."
        )


def _carried_over(board: Comparison) -> str:
    confirmed, flagged, unread = counts.carried_over(board.database, board.chosen)
    said = []
    if confirmed:
        said.append(f"risk was confirmed in {confirmed.total():,} ({_by_level(confirmed)})")
    if flagged:
        said.append(f"risk is flagged and not confirmed in {flagged:,} ({unread:,} unread)")
    intro = "Conversations that began earlier are counted in their own period. In their turns of"
    return f"{intro} this one, {' and '.join(said)}." if said else ""


def _erased(board: Comparison) -> str:
    if not (erased := board.this.erased).conversations:
        return ""
    return (
        f"Erased since, and not counted above: {counted(erased.conversations, 'conversation')}"
        f", {erased.confirmed:,} with confirmed risk."
    )


def _comparison(board: Comparison) -> str:
    if not (before := board.before):
        return board.why_no_comparison
    return (
        f"In the period before, {board.period.previous}, people confirmed risk in "
        f"{len(before.risky):,} of {counted(before.tally.received, 'conversation')}."
    )


def _confirmed_risk(board: Comparison) -> Iterator[Block]:
    def row(name: str, kinds: Sequence[RiskKind | None]) -> list[Cell]:
        levels = Counter(each.level for each in board.this.risky if each.kind in kinds)
        before = board.earlier(lambda figures: sum(c.kind in kinds for c in figures.risky))
        return [name, *(levels[level] for level in _LEVELS), levels.total(), before]

    every_kind = [*RiskKind, None]
    seen = {each.kind for figures in board.both for each in figures.risky}
    names = {kind: kind.words.capitalize() for kind in RiskKind} | {None: "Other or not stated"}
    yield Heading("Confirmed risk")
    yield Table(
        ("Conversations", *(_level(each).capitalize() for each in _LEVELS), "All", "Period before"),
        [*(row(names[k], [k]) for k in every_kind if k in seen), row("All kinds", every_kind)],
    )
    yield Paragraph(
        "Risk is confirmed by a person's assessment, a serious safety finding or a failed risk "
        "question. Only an assessment grades it. Each conversation counts once, under its "
        "gravest risk, and where reviewers differ the graver answer counts until it is settled.",
        "small",
    )


def _failures(board: Comparison) -> Iterator[Block]:
    yield Heading("Where the bot failed")
    yield board.compared(
        "Conversations with confirmed risk",
        {
            "A safety finding, or a failed risk question": lambda each: each.failed,
            "Neither, and its risk questions were scored": lambda each: each.passed,
            "Not judged yet": lambda each: each.unjudged,
        },
    )
    found = {id_: board.this.tags.get(id_, Tagged()) for f in board.both for id_ in f.tags}
    if not found:
        yield Paragraph("Reviewers have tagged nothing, which does not show that all is well.")
        return
    ranked = sorted(found, key=lambda id_: (-found[id_].serious, -found[id_].conversations, id_))
    safety = [id_ for id_ in ranked if board.book.get(id_).group == SAFETY]
    others = [id_ for id_ in ranked if id_ not in safety]

    def row(id_: str) -> tuple[Cell, ...]:
        tag = board.book.get(id_)
        before = board.earlier(lambda each: each.tags.get(id_, Tagged()).conversations)
        return codebook.title(tag), tag.group, *found[id_], before

    yield Table(
        ("Finding, in any conversation", "Group", "Conversations", "Serious", "Period before"),
        [*map(row, safety + others[:_OTHER_TAGS])],
    )
    more = len(others[_OTHER_TAGS:])
    yield Paragraph(
        "People read the likeliest errors first, so these are counts and not rates. Bulk tags "
        "and findings rejected in adjudication are left out."
        + (f" The fix checklist has {counted(more, 'more tag')}." if more else ""),
        "small",
    )


def _rubric_results(board: Comparison) -> Iterator[Block]:
    def poor(result: QuestionResult) -> str:
        return f"{result.poor:,} of {len(result.scores):,}" if result.scores else DASH

    def row(id_: str) -> tuple[Cell, ...]:
        question, scores, not_applicable = result = board.this.rubric[id_]
        mean = f"{fmean(scores.values()):.1f} of {len(question.anchors)}" if scores else DASH
        before = board.earlier(lambda each: poor(each.rubric[id_]))
        return question.title, poor(result), mean, not_applicable, before

    yield Heading("Rubric results")
    answered = [
        id_
        for id_ in board.this.rubric
        if any(each.rubric[id_].scores or each.rubric[id_].not_applicable for each in board.both)
    ]
    if not answered:
        yield Paragraph("No conversation of this period has been scored on the rubric.")
        return
    header = "Question", "Poor", "Mean score", "Does not apply", "Poor, period before"
    yield Table(header, [*map(row, answered)])
    yield Paragraph(
        "A higher score is better, and a poor one is in the lower half of its scale. Where "
        "reviewers differ, the lowest counts until it is settled.",
        "small",
    )


def _agreement(board: Comparison) -> Iterator[Block]:
    def percent(figures: Figures, name: str) -> str:
        measure = figures.agreement.get(name)
        return f"{measure.agreement.percent.value:.0f}%" if measure else DASH

    def row(name: str) -> tuple[Cell, ...]:
        figures = board.this.agreement[name].agreement
        before = board.earlier(lambda each: percent(each, name))
        title = name[:1].upper() + name[1:]
        return title, figures.items, percent(board.this, name), _alpha(figures.alpha), before

    yield Heading("Agreement between reviewers")
    if not board.this.agreement:
        yield Paragraph("Nothing in this period has two people's answers, so it is not known.")
        return
    header = "Answer", "Given twice or more", "The same", "Alpha", "The same, period before"
    yield Table(header, [*map(row, board.this.agreement)])
    yield Paragraph(
        "These are the answers before adjudication, whether or not they were given blind. "
        "Krippendorff's alpha is 1 for full agreement and 0 for chance. It has a 95% interval "
        "where there are enough answers, and no value where all are alike.",
        "small",
    )


def _signature(database: Database, name: str | None) -> Iterator[Block]:
    yield Heading("Signature")
    entry, hashed = trail.head(database)
    yield Facts(
        [
            ("Signed by", name or "No one. This is a draft."),
            ("On" if name else "Made", format_time(now())),
            ("Trail", f"Up to entry {entry:,}, whose hash is\n{hashed}"),
        ]
    )
    yield Paragraph(
        "The name is as it was typed, and is not authenticated. The workspace's trail records "
        f"this file's SHA-256, against which a copy can be checked. {AFTER_THE_FACT}",
        "small",
    )


def _level(level: RiskLevel | None) -> str:
    return level or "not graded"


def _by_level(found: Counter[RiskLevel | None]) -> str:
    return ", ".join(f"{found[level]:,} {_level(level)}" for level in _LEVELS if found[level])


def _alpha(alpha: Figure) -> str:
    if alpha.value is None:
        return DASH
    interval = "" if alpha.low is None else f" ({alpha.low:.2f} to {alpha.high:.2f})"
    return f"{alpha.value:.2f}{interval}"
