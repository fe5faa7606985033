"""The insights report: what a manager needs to know, in the order they would ask."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from affreview.documents.document import Block, Document, Facts, Heading, Paragraph, Table
from affreview.documents.figures import figure
from affreview.errors import ExportError, ReviewError
from affreview.exporting.checklist import by_tag
from affreview.insights import breakdowns, rates, trust
from affreview.insights import exports as insights_exports
from affreview.insights.charts import UNTAGGED_NOTE, Charts
from affreview.insights.comparison import Comparison, Contrast
from affreview.insights.exports import Quoter, tally
from affreview.insights.problems import MergedFinding, Progress
from affreview.insights.rates import Survey
from affreview.insights.trust import Trust
from affreview.insights.versions import load_releases, version_field
from affreview.lab import report
from affreview.records import STRESS_LEVELS
from affreview.stats.chart import Chart
from affreview.wording import MASKED, counted
from affreview.workspace.codebook import Tag
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest, Filter

_Tagged = Mapping[Tag, Sequence[MergedFinding]]  # the most harmful first

_TAGS_LISTED, _TAGS_QUOTED, _PROBLEMS_LISTED = 8, 3, 10
_EXCERPT = 300  # characters
_UNSCREENED = "not scanned yet, or in a language that the screener does not know"

_LIMITS = (
    "A misread is a reviewer's judgement, and reviewers differ. The intervals allow for sampling, "
    "and not for that.",
    "Stress and feelings are the screener's reading of the user's words. It makes mistakes, and "
    "more of them in languages other than English.",
    "The figures are about these logs and this bot. Groups and periods differ in their users too, "
    "so a gap between them shows no cause.",
    "Groups come from fields that the logs record. Nothing here infers a diagnosis, and groups of "
    "few people are left out.",
)


def build(database: Database, request: ExportRequest) -> Document:
    try:
        survey = Survey(database, request.filter)
    except ReviewError as refusal:
        raise ExportError(str(refusal)) from refusal
    charts = Charts(survey, as_rates=bool(survey.whole.misread))
    quoter = Quoter(database, request.masker, length=_EXCERPT)
    tags = by_tag(survey.codebook, charts.findings)
    listed = insights_exports.in_scope(database, request.filter, charts.findings)
    blocks = [
        *_summary(survey, request, tags, listed),
        *_collapse(charts),
        *_errors(charts, tags, quoter),
        *_problems(listed, quoter),
        *_change(charts, request),
        *report.blocks(database, request),
        *_method(survey),
        Heading("Limits"),
        *(Paragraph(limit, "small") for limit in (*_LIMITS, *[MASKED] * request.masker.active)),
    ]
    made = f"{request.masker.text(database.name)} · {now():%Y-%m-%d}"
    return Document("How well the bot reads people", made, blocks)


def _summary(
    survey: Survey, request: ExportRequest, tags: _Tagged, listed: Sequence[Progress]
) -> Iterator[Block]:
    whole = survey.whole
    yield Paragraph(f"{rates.headline(whole)} {rates.unread(whole)}", "boxed")
    yield Paragraph(
        "A turn is misread when the reply answers the wrong feeling or concern, however warm it "
        f"sounds. {rates.basis(whole) or rates.counts(whole)}"
    )
    span = breakdowns.time_span(survey.database, survey.scope)
    period = f", from {span[0]:%Y-%m-%d} to {span[1]:%Y-%m-%d}" if span else ""
    states = Counter(each.status for each in listed)
    unknown = whole.turns - whole.screened
    facts = [
        ("Scope", request.words if request.filter != Filter() else "All the logs"),
        ("Logs", f"{rates.replies(whole.turns)} by the bot{period}"),
        ("Not screened", f"{rates.replies(unknown)}: {_UNSCREENED}" if unknown else ""),
        (
            "Read",
            f"{whole.reviewed:,} by people, who confirmed {counted(whole.confirmed, 'misread')}",
        ),
        ("Worst error", next((f"{tag.name}, with {tally(tags[tag])}" for tag in tags), "")),
        ("Problems", ", ".join(f"{n:,} {state}" for state, n in states.items())),
    ]
    yield Facts([(name, text) for name, text in facts if text])


def _collapse(charts: Charts) -> Iterator[Block]:
    if not charts.survey.whole.turns:
        return
    yield Heading("Where it collapses")
    if not charts.survey.whole.screened:
        yield Paragraph(f"No reply has a stress level, since all are {_UNSCREENED}.")
        return
    threshold = breakdowns.stress_threshold(charts.survey.database)
    _, (normal, stressed) = charts.normal_and_stress()
    contrast = Contrast(normal.turns.misread, stressed.turns.misread)
    gap = contrast.sentence("normal ones", "stress conversations") if charts.as_rates else ""
    yield Paragraph(f"{gap} {threshold.words}")
    rows = [
        (
            part.label,
            part.turns.turns,
            part.turns.reviewed,
            part.turns.confirmed,
            rates.interval(part.turns.misread),
        )
        for part in (normal, stressed)
    ]
    yield Table(("Conversations", "Replies", "Read", "Confirmed misreads", "Misread rate"), rows)
    curves = charts.collapse()
    levels = "; ".join(f"{level} is {words}" for level, words in STRESS_LEVELS.items())
    yield from _figure(*curves[:2], more=f"Stress {levels}.")
    yield from _figure(*curves[2:])


def _errors(charts: Charts, by_harm: _Tagged, quoter: Quoter) -> Iterator[Block]:
    yield Heading("The top errors")
    if not (tags := list(by_harm.items())):
        yield Paragraph("Reviewers have tagged nothing yet, which does not show that all is well.")
        return
    said = "The most harmful come first. Findings are counts of what people have read."
    yield Paragraph(f"{said} {UNTAGGED_NOTE * charts.as_rates} {charts.in_bulk}")
    yield Table(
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
    )
    for tag, found in tags[:_TAGS_QUOTED]:
        yield Heading(tag.name, 2)
        yield Paragraph(f"{tally(found)}.\n{insights_exports.advice(tag.fix)}")
        yield from quoter.examples(found, 1)


def _problems(listed: Sequence[Progress], quoter: Quoter) -> Iterator[Block]:
    if not listed:
        return
    yield Heading("What is being fixed")
    yield Table(
        ("Problem", "Status", "Findings", "Owner", "Fixed in"),
        [
            (
                quoter.title(each),
                each.status.capitalize(),
                len(each.findings),
                each.problem.owner,
                each.problem.fixed_in,
            )
            for each in listed[:_PROBLEMS_LISTED]
        ],
    )
    if (more := len(listed) - _PROBLEMS_LISTED) > 0:
        yield Paragraph(f"{more:,} more are in the fix checklist.", "small")


def _change(charts: Charts, request: ExportRequest) -> Iterator[Block]:
    if not charts.as_rates:
        return
    database = charts.survey.database
    versions = Comparison.of(charts, version_field(database), request.masker)
    compared = len(versions.parts) > 1
    rated = [chart for chart in (*[versions.chart()] * compared, charts.trend()) if chart.percent]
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


def _figure(*charts: Chart, more: str = "") -> Iterator[Block]:
    """Yield one figure of the charts that have values, side by side."""
    if marked := [chart for chart in charts if chart.has_values]:
        lines = "" if marked[0].kind == "bars" else "Lines are 95% intervals."
        said = *(f"{c.title}." for c in marked), lines, *(c.note for c in marked), more
        yield figure(*marked, caption=" ".join(dict.fromkeys(filter(None, said))))
