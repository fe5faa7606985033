"""The fix checklist: a box for each problem and each tag outside one, and then the evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from affreview.documents.document import Block, Check, Document, Facts, Heading, Paragraph, Table
from affreview.insights import exports as insights_exports
from affreview.insights import problems
from affreview.insights.exports import Quoter, tally
from affreview.insights.problems import MergedFinding, Progress, harm
from affreview.records import SEVERITIES
from affreview.wording import MASKED, counted
from affreview.workspace import codebook, inventory
from affreview.workspace.codebook import Codebook, Tag
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest

_EXAMPLES = 3
_CAVEAT = (
    "The most harmful come first, and examples of each follow the list. The counts come from a "
    "review queue that is biased on purpose towards likely errors, so they are not rates."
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
    recurred: Sequence[MergedFinding] = ()  # those of them that came after a fix

    @property
    def urgency(self) -> tuple[int, bool, tuple[int, ...]]:
        worst = max((found.severity for found in self.findings), default=0)
        return -worst, not self.recurred, harm(self.findings)


def build(database: Database, request: ExportRequest) -> Document:
    book, quoter = codebook.load(database), Quoter(database, request.masker)
    findings = problems.load_findings(database, request.filter)
    named = insights_exports.in_scope(database, request.filter, findings)
    loose = by_tag(book, [found for found in findings if found.problem is None])
    items = [
        *(_problem(progress, book, quoter) for progress in named),
        *(_tag(tag, tagged, quoter, beside_problems=bool(named)) for tag, tagged in loose.items()),
    ]
    to_fix = sorted((item for item in items if not item.check.done), key=lambda i: i.urgency)
    reviewed, total = inventory.coverage(database, request.filter)
    tags = by_tag(book, findings)
    facts = [
        ("Scope", request.words),
        ("Reviewed", f"{reviewed:,} of {counted(total, 'turn')}"),
        ("Found", f"{counted(len(findings), 'finding')}, {counted(len(tags), 'tag')}"),
        ("Created", f"{now():%Y-%m-%d %H:%M} UTC"),
    ]
    sections: dict[str, list[Block]] = {
        "Closed": [item.check for item in items if item.check.done],
        "Findings by tag": [_overview(tags)] * (len(tags) > 1),
        "Evidence": [block for item in to_fix for block in _evidence(item, quoter)],
    }
    blocks: list[Block] = [Facts(facts)]
    if findings and request.masker.active:
        blocks.append(Paragraph(MASKED, "small"))
    blocks.append(Paragraph(_CAVEAT if findings else _EMPTY, "boxed"))
    blocks += [item.check for item in to_fix]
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
    problem, details = progress.problem, insights_exports.details(progress, book, quoter)
    said = [
        tally(progress.findings),
        problem.fixed_in and f"{'Fixed in' if problem.fixed_at else 'Due in'} {problem.fixed_in}",
        insights_exports.since_fix(progress),
        problem.owner and f"Owner: {problem.owner}",
    ]
    fix = "" if progress.done else dict(details).get(insights_exports.FIX, "")
    title = f"{progress.state.capitalize()}: {quoter.title(progress)}"
    check = Check(
        progress.done,
        title,
        f"{'. '.join(filter(None, said))}.\n{insights_exports.advice(fix)}".strip(),
    )
    return _Item(check, details, progress.findings, progress.since_fix)


def _tag(
    tag: Tag, findings: Sequence[MergedFinding], quoter: Quoter, *, beside_problems: bool
) -> _Item:
    counts = tally(findings) + ", in no problem yet" * beside_problems
    lines = [
        ("The test", tag.test),
        ("Users needed", "\n".join(quoter.needs(findings))),
        ("Seen in", quoter.versions(findings)),
    ]
    check = Check(False, tag.name, f"{counts}.\n{insights_exports.advice(tag.fix) or _NO_FIX}")
    return _Item(check, [(name, text) for name, text in lines if text], findings)


def _evidence(item: _Item, quoter: Quoter) -> Iterator[Block]:
    if not item.findings:
        return
    yield Heading(item.check.text, 2)
    if details := [line for line in item.details if line[0] != insights_exports.FIX]:
        yield Facts(details)
    examples = quoter.examples(item.recurred or item.findings, _EXAMPLES)
    yield from examples
    if more := len(item.findings) - len(examples):
        yield Paragraph(f"The tags export has {more:,} more.", "small")
