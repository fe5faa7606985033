"""The stress lab's section of the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from affreview.documents.document import Block, Heading, Paragraph, Table
from affreview.lab import store
from affreview.lab.store import Run, Study
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest

_RUNS_SHOWN = 3  # of each study; more columns do not fit a page
_ROWS_UNDER_A_CHART = 4  # more would fill pages with what the chart has said


def blocks(database: Database, request: ExportRequest) -> list[Block]:
    """Return the report's lab section, which is empty if the lab has not been used."""
    if not (runs := [run for run in store.list_runs(database) if run.done]):
        return []
    from affreview.lab import results

    found: list[Block] = [
        Heading("Stress lab"),
        Paragraph(results.REMINDER, "boxed"),
        Paragraph(f"{results.INTERVALS} The report's filter does not apply here.", "small"),
    ]
    for study in Study:
        if own := [run for run in runs if run.study is study]:
            found += _study(database, own, request)
    return found


def _study(database: Database, runs: Sequence[Run], request: ExportRequest) -> Iterator[Block]:
    from affreview.documents.figures import figure
    from affreview.lab import results
    from affreview.lab.plans import STUDIES

    shown = runs[-_RUNS_SHOWN:]
    comparison = results.side_by_side(database, shown, request.masker)
    yield Heading(STUDIES[runs[0].study], 2)
    listed = [(run.title, results.describe(run), run.done) for run in shown]
    yield Table(("Run", "Model and settings", "Done"), listed, wide=(0, 1))
    if len(runs) > len(shown):
        yield Paragraph(f"These are the latest {len(shown)} of {len(runs):,} runs.", "small")
    for note in comparison.notes:
        yield Paragraph(note, "small")
    for section in comparison.sections:
        topic = section.topic
        longest = max(map(len, section.rows.values()))
        is_tabled = not section.charts or longest <= _ROWS_UNDER_A_CHART
        for chart in section.charts:
            drawn = figure(chart, caption=f"{chart.title}. {topic.note}")
            yield replace(drawn, marks=()) if is_tabled else drawn
        for by, rows in section.rows.items() if is_tabled else ():
            header = [": ".join(filter(None, (topic.title, by))), *comparison.titles]
            cells = [[f"{topic.axes[1]} {name}".strip(), *rest] for name, *rest in rows]
            yield Table(header, cells, wide=list(range(len(header))))
        if not section.charts:
            yield Paragraph(topic.note, "small")
