"""Agreement between reviewers as a table: the verdict, each tag and each rubric question."""

import pyarrow as pa

from affreview.safety import rubric
from affreview.teamwork import adjudication, agreement
from affreview.teamwork.agreement import About
from affreview.workspace import codebook
from affreview.workspace.database import Database
from affreview.workspace.filters_request import Request

_COUNTS = "items", "answers", "conversations", "given_by_any", "given_by_all"
_FIGURES = "percent", "percent_low", "percent_high", "alpha", "alpha_low", "alpha_high"
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("about", "name", "level")]
    + [(name, pa.int64()) for name in _COUNTS]
    + [(name, pa.float64()) for name in _FIGURES]
)


def rows(database: Database, request: Request, *, blind_only: bool = False) -> pa.Table:
    answered = adjudication.answered(database, request.filter, contestable=True)
    asked = codebook.load(database), rubric.load(database)
    found = []
    for about, name, figures, *given in agreement.measures(answered, *asked, blind_only=blind_only):
        level = "ordinal" if about is About.RUBRIC else "nominal"
        values = about.value, name, level, *figures[:3], *given, *figures.percent, *figures.alpha
        found.append(dict(zip(_SCHEMA.names, values, strict=True)))
    return pa.Table.from_pylist(found, _SCHEMA)
