"""The insights report: what a manager needs to know, in the order they would ask."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from affreview.documents.document import Block, Document, Facts, Heading, Paragraph, Table
from affreview.documents.figures import figure
from affreview.errors import ExportError, ReviewError
from affreview.exporting.checklist import by_tag
from affreview.insights import breakdowns, problems, rates, trust
from affreview.insights import exports as insights_exports
from affreview.insights.charts import UNTAGGED_NOTE, Charts, Part
from affreview.insights.comparison import Comparison, Contrast, bots
from affreview.insights.exports import Quoter, tally
from affreview.insights.problems import MergedFinding, Progress
from affreview.insights.rates import Survey
from affreview.insights.trust import Trust
from affreview.insights.versions import by_source_and, by_version, load_releases, version_field
from affreview.lab import report
from affreview.records import STRESS_LEVELS
from affreview.stats.chart import Chart
from affreview.wording import MASKED, counted
from affreview.workspace.codebook import Codebook, Tag
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest, Filter

_Tagged = Mapping[Tag, Sequence[MergedFinding]]  # the most harmful first

_TAGS_LISTED, _TAGS_QUOTED, _PROBLEMS_LISTED = 8, 3, 10
_BOTS_LISTED = 12
_POOLED = (
    "The sections below count these bots together. For a report on one of them, narrow the export "
    "to its source or version."
)
_EXCERPT = 350  # characters
_UNSCREENED = "not scanned yet, or in a language that the screener does not know"

_LIMITS = (
    "A misread is a reviewer's judgement, and reviewers differ. The intervals allow for sampling, "
    "and not for that.",
    "Stress and feelings are the screener's reading of the user's words. It makes mistakes, and "
    "more of them in languages other than English.",
    "The figures are about these logs only. Groups and periods differ in their users too, "
    "so a gap between them shows no cause.",
    "Groups come from fields that the logs record. Nothing here infers a diagnosis, and groups of "
    "few people are left out.",
)


def build(database: Database, request: ExportRequest) -> Document:
    try:
        survey = Survey(database, request.filter)
    except ReviewError as refusal:
        raise ExportError(str(refusal)) from refusal
    # The pass over all turns takes longest, so the findings are read and masked meanwhile.
    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(_split_every_way, survey)
        quoter = Quoter(database, request.masker, length=_EXCERPT)
        findings = problems.load_findings(database, request.filter)
        tags = by_tag(survey.codebook, findings)
        listed = insights_exports.in_scope(database, request.filter, findings)
        quoter.prepare(listed[:_PROBLEMS_LISTED], list(tags.values())[:_TAGS_QUOTED])
        about_problems = list(_problems(listed, quoter, survey.codebook))
        counting.result()
    charts = Charts(survey, as_rates=bool(survey.whole.misread))
    charts.findings = findings
    logged_bots = bots(survey, request.masker)
    blocks = [
        *_summary(survey, request, tags, logged_bots),
        *about_problems,
        *_errors(charts, tags, quoter),
        *_collapse(charts),
        *_change(charts, request, is_one_bot=len(logged_bots) < 2),
        *report.blocks(database, request),
        *_method(survey),
        Heading("Limits"),
        *(Paragraph(limit, "small") for limit in (*_LIMITS, *[MASKED] * request.masker.active)),
    ]
    made = f"{request.masker.text(database.name)} · {now():%Y-%m-%d}"
    return Document("How well the bot reads people", made, blocks)


def _split_every_way(survey: Survey) -> None:
    version, at = by_version(survey.database), breakdowns.stress_threshold(survey.database)
    survey.split_at_once(
        *(breakdowns.WHOLE, breakdowns.BY_STRESS, breakdowns.BY_FEELINGS),
        *(version, by_source_and(version), *breakdowns.BY_TIME.values()),
        breakdowns.by_conversation_stress(at.level, at.turns),
    )


def _summary(
    survey: Survey, request: ExportRequest, tags: _Tagged, logged_bots: Sequence[Part]
) -> Iterator[Block]:
    whole, is_one_bot = survey.whole, len(logged_bots) < 2
    headline = rates.headline(whole, [(bot.name, bot.turns) for bot in logged_bots])
    yield Paragraph(f"{headline} {rates.unread(whole) * is_one_bot}", "boxed")
    yield Paragraph(
        "A turn is misread when the reply answers the wrong feeling or concern, however warm it "
        f"sounds. {rates.basis(whole) or rates.counts(whole)}"
    )
    unknown = whole.turns - whole.screened
    read = f"{whole.reviewed:,} by people, who confirmed {counted(whole.confirmed, 'misread')}"
    facts = [
        ("Scope", request.words if request.filter != Filter() else "All the logs"),
        ("Logs", _logs(survey)),
        ("Not screened", f"{rates.replies(unknown)}: {_UNSCREENED}" if unknown else ""),
        ("Read", read if whole.misread else ""),  # without a rate, the paragraph above has this
        ("Worst error", next((f"{tag.name}, with {tally(tags[tag])}" for tag in tags), "")),
    ]
    yield Facts([(name, text) for name, text in facts if text])
    if not is_one_bot:
        yield _counts("Bot", logged_bots[:_BOTS_LISTED], with_rates=bool(whole.misread))
        yield Paragraph(_POOLED, "small")


def _logs(survey: Survey) -> str:
    replies = rates.replies(total := survey.whole.turns)
    if not (days := survey.by_time("day")):
        return f"{replies}, with no dates" if total else replies
    first, last = min(days), max(days)
    period = f"from {first} to {last}" if first < last else f"on {first}"
    if undated := total - sum(turns.turns for turns in days.values()):
        return f"{replies}: {total - undated:,} {period}, and {undated:,} with no date"
    return f"{replies}, {period}"


def _counts(title: str, parts: Sequence[Part], *, with_rates: bool) -> Table:
    rows = [
        [part.label, turns.turns, turns.reviewed, turns.confirmed, rates.interval(turns.misread)]
        for part in parts
        for turns in [part.turns]
    ]
    header = title, "Replies", "Read", "Confirmed misreads", "Misread rate"
    return _table(header, rows, with_rates=with_rates)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], *, with_rates: bool) -> Table:
    """The last column has rates, and is left out until there are any."""
    kept = slice(None if with_rates else -1)
    return Table(header[kept], [row[kept] for row in rows])


def _collapse(charts: Charts) -> Iterator[Block]:
    if not charts.survey.whole.turns:
        return
    yield Heading("Misreads under stress")
    if not charts.survey.whole.screened:
        yield Paragraph(f"No reply has a stress level, since all are {_UNSCREENED}.")
        return
    threshold = breakdowns.stress_threshold(charts.survey.database)
    _, (normal, stressed) = charts.normal_and_stress()
    contrast = Contrast(normal.turns.misread, stressed.turns.misread)
    gap = contrast.sentence("normal ones", "stress conversations") if charts.as_rates else ""
    yield Paragraph(f"{gap} {threshold.words}")
    yield _counts("Conversations", [normal, stressed], with_rates=charts.as_rates)
    curves = charts.collapse()
    levels = "; ".join(f"{level} is {words}" for level, words in STRESS_LEVELS.items())
    yield from _figure(*curves[:2], more=f"Stress {levels}.")
    yield from _figure(*curves[2:])


def _errors(charts: Charts, by_harm: _Tagged, quoter: Quoter) -> Iterator[Block]:
    yield Heading("The most harmful errors")
    if not (tags := list(by_harm.items())):
        yield Paragraph("Reviewers have tagged nothing yet, which does not show that all is well.")
        return
    said = "Findings are counts of what people have read, and include those in problems."
    yield Paragraph(f"{said} {UNTAGGED_NOTE * charts.as_rates} {charts.in_bulk}")
    yield _table(
        ("Error", "Findings", "Serious", "Rate, of all turns"),
        [
            (
                tag.name,
                len(found),
                sum(each.severity == 3 for each in found),
                rates.interval(charts.survey.whole.tagged(tag)),
            )
            for tag, found in tags[:_TAGS_LISTED]
        ],
        with_rates=charts.as_rates,
    )
    for tag, found in tags[:_TAGS_QUOTED]:
        yield Heading(tag.name, 2)
        held_by = sorted({each.problem for each in found if each.problem})
        said = (
            f"See {', '.join(f'P-{number}' for number in held_by[:_PROBLEMS_LISTED])}."
            if held_by
            else ""
        )
        advice = "" if all(each.problem for each in found) else insights_exports.advice(tag.fix)
        yield Paragraph(f"{tally(found)}. {said}\n{advice}")
        yield from quoter.examples(found, 1)


def _problems(listed: Sequence[Progress], quoter: Quoter, book: Codebook) -> Iterator[Block]:
    if not listed:
        return
    yield Heading("Problems")
    if len(listed) > 1:
        statuses = Counter(each.status for each in listed)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        yield Paragraph(f"By status: {counts}.")
    for progress in listed[:_PROBLEMS_LISTED]:
        yield Heading(f"{progress.status.capitalize()}: {quoter.title(progress)}", 2)
        yield Paragraph(insights_exports.summary(progress, book, quoter))
    if (more := len(listed) - _PROBLEMS_LISTED) > 0:
        yield Paragraph(f"{more:,} more are in the fix checklist.", "small")


def _change(charts: Charts, request: ExportRequest, *, is_one_bot: bool) -> Iterator[Block]:
    if not charts.as_rates:
        return
    database = charts.survey.database
    versions = Comparison.of(charts, version_field(database), request.masker)
    compared = len(versions.parts) > 1
    # A trend of several bots would mostly show which of them was busy.
    drawn = [versions.chart()] * compared + ([charts.trend()] if is_one_bot else [])
    rated = [chart for chart in drawn if chart.percent]
    if figures := list(_figure(*rated)):
        yield Heading("Is it getting better?")
    named = {part.key: part for part in versions.parts}
    for older, newer in sorted(load_releases(database).latest_steps(list(named))):
        before, after = named[older], named[newer]
        contrast = Contrast(before.turns.misread, after.turns.misread)
        if figures and contrast.gap:
            gaps = (rates.not_covered(part.name, part.turns) for part in (before, after))
            yield Paragraph(" ".join([contrast.sentence(before.name, after.name), *gaps]))
    yield from figures


def _method(survey: Survey) -> Iterator[Block]:
    yield Heading("Method")
    drawn = ", ".join(
        f"{sum(turn.sample == each.number for turn in survey.drawn):,} of {each.population:,} "
        f"turns on {each.drawn_at:%Y-%m-%d} with seed {each.seed}"
        for each in survey.samples
    )
    if not drawn:
        text = "No random sample has been drawn, so this report gives counts and no rates."
        yield Paragraph(text, "small")
        return
    yield Paragraph(
        "Rates come from a random sample of the bot's replies, flagged or not, stratified by the "
        f"machine's score ({drawn}). Each verdict is weighted by its chance of being drawn, and "
        "the scores of all turns correct for the luck of the draw. Intervals are at 95%, and allow "
        "for turns of one conversation being alike. Unsure and skipped turns count as fine for the "
        "lower bound and as misread for the upper. Bulk tags and simulated conversations are left "
        f"out. {rates.outlook(survey.whole, rates.DEFAULT_MARGIN)}",
        "small",
    )
    for model in trust.models(survey.database):
        yield Paragraph(Trust(survey, model).sentence(), "small")


def _points(chart: Chart) -> int:
    """Count the places along a chart that have a mark. A bar of nothing is no mark."""
    blank = (None, 0) if chart.kind == "bars" else (None,)
    return len({mark.label for mark in chart.marks if mark.value not in blank})


def _figure(*charts: Chart, more: str = "") -> Iterator[Block]:
    """Yield one figure of the charts that have something to compare, side by side."""
    if marked := [chart for chart in charts if _points(chart) > 1]:
        lines = "" if marked[0].kind == "bars" else "Lines are 95% intervals."
        said = *(f"{c.title}." for c in marked), lines, *(c.note for c in marked), more
        yield figure(*marked, caption=" ".join(dict.fromkeys(filter(None, said))))
