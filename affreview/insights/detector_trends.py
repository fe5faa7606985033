"""How often each detector fires, over time or from one import to the next."""

from __future__ import annotations

from functools import partial
from typing import Any

from affreview.insights.charts import MOST_OPENED, PERIODS, MarkTurns, period_of
from affreview.stats.chart import Chart, Mark, Series
from affreview.wording import counted
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, Filter

_NOTE = (
    "The share of turns on which each detector fires, in the sources where it ever has. These are "
    "its guesses, not verdicts."
)
_MOST_PERIODS = 12


def chart(database: Database, scope: Filter) -> Chart | None:
    """Chart by date if every turn has one, and otherwise by import. None without detections."""
    selection, parameters = scope.selection()
    # Another bot's logs would look like a fall to nothing.
    checked = f"""{selection}, found_in AS (
        SELECT detector, list(DISTINCT source) AS sources FROM detections
        JOIN conversations USING (conversation) WHERE fired GROUP BY detector),
    checked AS NOT MATERIALIZED (
        SELECT detector, fired, score, t.id, t.time, import FROM detections
        JOIN turns t USING (conversation, digest)
        JOIN (SELECT conversation, min(import) AS import FROM sightings GROUP BY 1)
            USING (conversation)
        JOIN conversations USING (conversation) LEFT JOIN found_in USING (detector)
        WHERE coalesce(list_contains(sources, source), true)
          AND {PRODUCTION} {"AND t.id IN (SELECT id FROM chosen)" * (scope != Filter())})"""
    [(total, dated, first, last)] = database.rows(
        f"{checked} SELECT count(*), count(time), min(time), max(time) FROM checked", parameters
    )
    if not total:
        return None
    unit = period_of((last - first).days, _MOST_PERIODS) if dated == total else None
    period = f"date_trunc('{unit}', time)::DATE" if unit else "import"
    counts = database.rows(
        f"""{checked} SELECT detector, {period}, count(*) FILTER (fired), count(*) FROM checked
            GROUP BY 1, 2 ORDER BY 2, 1""",
        parameters,
    )

    def turn_ids(detector: str, when: Any) -> list[str]:
        rows = database.rows(
            f"""{checked} SELECT id FROM checked WHERE fired AND detector = $detector
                AND {period} = $when ORDER BY score DESC LIMIT {MOST_OPENED}""",
            parameters | {"detector": detector, "when": when},
        )
        return [turn_id for (turn_id,) in rows]

    marks: dict[str, list[Mark]] = {}
    is_trend = len({when for _, when, _, _ in counts}) > 1
    for detector, when, fired, turns in counts:
        label = f"{when:{PERIODS[unit][1]}}".lstrip("0") if unit else f"Import {when}"
        words = f"{detector}, {label}: matches {fired:,} of {counted(turns, 'turn')}"
        behind = MarkTurns(f"Found by {detector}: {label}", partial(turn_ids, detector, when))
        mark = Mark(label if is_trend else detector, fired / turns, words=words, opens=behind)
        marks.setdefault(detector if is_trend else "Matches", []).append(mark)
    series = [Series(name, its, machine=True) for name, its in marks.items()]
    if not is_trend:
        return Chart("Detectors", "bars", series, "Share of turns", percent=True, note=_NOTE)
    along = f"{unit.capitalize()} beginning" if unit else ""
    return Chart("Detectors over time", "curve", series, "Share of turns", along, True, note=_NOTE)
