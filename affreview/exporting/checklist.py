"""The fix checklist: a box for each problem, then for each tag outside one, then the evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from affreview.documents.document import Block, Check, Document, Facts, Heading, Paragraph, Table
from affreview.insights import exports as insights_exports
from affreview.insights import problems
from affreview.insights.exports import EXAMPLES, Quoter, tally
from affreview.insights.problems import MergedFinding, Progress, harm
from affreview.records import SEVERITIES
from affreview.wording import MASKED, counted
from affreview.workspace import codebook, inventory
from affreview.workspace.codebook import Codebook, Tag
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest

_CAVEAT = (
    "Examples of each item follow the list. People read the likeliest errors first, so the counts "
    "are not rates."
)
_EMPTY = (
    "No findings to list. Tag a turn in the Review view, or widen the filter, and export again. "
    "An empty list does not show that the conversations are fine."
)
_NO_FIX = "The codebook suggests no fix for this tag yet."


class _Item(NamedTuple):
    """One checklist item, with its details and findings."""

    check: Check
    details: Sequence[tuple[str, str]]
    findings: Sequence[MergedFinding]
    progress: Progress | None = None  # if it is a problem


def build(database: Database, request: ExportRequest) -> Document:
    book, quoter = codebook.load(database), Quoter(database, request.masker)
    findings = problems.load_findings(database, request.filter)
    listed = insights_exports.in_scope(database, request.filter, findings)
    loose = by_tag(book, [found for found in findings if found.problem is None])
    quoter.prepare(listed, [*(progress.findings for progress in listed), *loose.values()])
    named = [_problem(progress, book, quoter) for progress in listed]
    tagged = [_tag(tag, its_findings, quoter) for tag, its_findings in loose.items()]
    to_fix = [item for item in (*named, *tagged) if not item.check.done]
    reviewed, total = inventory.coverage(database, request.filter)
    tags = by_tag(book, findings)
    facts = [
        ("Scope", request.words),
        ("Reviewed", f"{reviewed:,} of {counted(total, 'turn')}"),
        ("Found", f"{tally(findings)}, under {counted(len(tags), 'tag')}" if tags else "Nothing"),
        ("Created", f"{now():%Y-%m-%d %H:%M} UTC"),
    ]
    sections: dict[str, list[Block]] = {
        "Problems": [item.check for item in named],
        "Findings in no problem yet" if named else "To fix": [item.check for item in tagged],
        "Findings by tag": [_overview(tags)] * (len(tags) > 1),
        "Evidence": [block for item in to_fix for block in _evidence(item, quoter)],
    }
    blocks: list[Block] = [Facts(facts)]
    if findings and request.masker.active:
        blocks.append(Paragraph(MASKED, "small"))
    blocks.append(Paragraph(_CAVEAT if findings else _EMPTY, "boxed"))
    for title, section in sections.items():
        if section:
            blocks += [Heading(title), *section]
    return Document("Fix checklist", request.masker.text(database.name), blocks)


def by_tag(book: Codebook, findings: Sequence[MergedFinding]) -> dict[Tag, list[MergedFinding]]:
    """Group findings by tag, with the most harmful tag first."""
    grouped: dict[Tag, list[MergedFinding]] = {}
    for found in findings:
        grouped.setdefault(book.get(found.tag), []).append(found)
    return dict(sorted(grouped.items(), key=lambda each: (harm(each[1]), each[0].name)))


def _overview(tags: dict[Tag, list[MergedFinding]]) -> Table:
    levels = sorted(SEVERITIES, reverse=True)
    harms = {tag: Counter(found.severity for found in tagged) for tag, tagged in tags.items()}
    return Table(
        ["Tag", "Group", *(SEVERITIES[level].capitalize() for level in levels), "All"],
        [
            [tag.name, tag.group, *(counts[level] or "–" for level in levels), counts.total()]
            for tag, counts in harms.items()
        ],
    )


def _problem(progress: Progress, book: Codebook, quoter: Quoter) -> _Item:
    title = f"{progress.status.capitalize()}: {quoter.title(progress)}"
    check = Check(progress.done, title, insights_exports.summary(progress, book, quoter))
    details = [
        (name, text)
        for name, text in insights_exports.details(progress, book, quoter)
        if name in ("Users needed", "Tags", "Seen in", "Ticket")
    ]
    return _Item(check, details, progress.findings, progress)


def _tag(tag: Tag, findings: Sequence[MergedFinding], quoter: Quoter) -> _Item:
    lines = [
        ("What it means", tag.test),
        ("Users needed", "\n".join(quoter.needs(findings))),
        ("Seen in", quoter.versions(findings)),
    ]
    advice = insights_exports.advice(tag.fix) or _NO_FIX
    check = Check(False, tag.name, f"{tally(findings)}.\n{advice}")
    return _Item(check, [(name, text) for name, text in lines if text], findings)


def _evidence(item: _Item, quoter: Quoter) -> Iterator[Block]:
    if not item.findings:
        return
    yield Heading(item.check.text, 2)
    if item.details:
        yield Facts(item.details)
    if item.progress:
        examples = quoter.examples_of(item.progress, EXAMPLES)
    else:
        examples = quoter.examples(item.findings, EXAMPLES)
    yield from examples
    if more := len(item.findings) - len(examples):
        yield Paragraph(f"The tags export has {more:,} more.", "small")
