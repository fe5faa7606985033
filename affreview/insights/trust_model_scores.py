"""Each model's own misread scores, apart from the blend that orders the queue."""

from typing import Any, NamedTuple

from affreview.records import Flag
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, READ, Filter
from affreview.workspace.judgements import CONFIDENT, CURRENT
from affreview.workspace.samples import SAMPLED_CONVERSATIONS, SAMPLED_TURNS


class Model(NamedTuple):
    name: str
    judge: str | None = None  # its identity, unless it is the screener


SCREENER = Model("The screener")

_SIGNALS = f"""[reason->>'signal' FOR reason IN s.reasons::JSON[]
                IF (reason->>'flag') = '{Flag.MISREAD}']"""

_SCREENED = f"""
    SELECT conversation, digest, if(j.digest IS NULL, s.misread, j.screener_misread) AS score,
           list_contains(s.flags, '{Flag.MISREAD}') AND {_SIGNALS} != ['judge'] AS flagged
    FROM scores s LEFT JOIN (FROM judgements JOIN {CURRENT} USING (judge) WHERE trusted) j
        USING (conversation, digest)"""

_JUDGED = f"""SELECT conversation, digest, misread AS score, misread >= {CONFIDENT} AS flagged
              FROM judgements WHERE judge = $judge"""


def models(database: Database) -> list[Model]:
    judges = database.rows("SELECT name, judge FROM judges ORDER BY used_at DESC")
    return [SCREENER, *(Model(*judge) for judge in judges)]


def _scored(model: Model) -> tuple[str, dict[str, Any]]:
    return (_JUDGED, {"judge": model.judge}) if model.judge else (_SCREENED, {})


def of_sample(database: Database, model: Model) -> dict[str, tuple[float, bool]]:
    """Return the model's score and flag for each sampled turn that it has read."""
    scored, parameters = _scored(model)
    rows = database.rows(
        f"""SELECT id, score, flagged FROM turns JOIN ({scored}) USING (conversation, digest)
            WHERE conversation IN {SAMPLED_CONVERSATIONS} AND id IN {SAMPLED_TURNS}
              AND score IS NOT NULL""",
        parameters,
    )
    return {turn_id: (score, flagged) for turn_id, score, flagged in rows}


def best_unread(
    database: Database, model: Model, scope: Filter, limit: int
) -> list[tuple[str, float]]:
    """List unread turns' ids and scores, highest first. Sampled turns are left for blind review."""
    scored, parameters = _scored(model)
    selection, narrowing = scope.selection()
    return database.rows(
        f"""{selection}
            SELECT id, score FROM chosen JOIN ({scored}) USING (conversation, digest)
            WHERE score IS NOT NULL AND NOT {READ} AND {PRODUCTION} AND id NOT IN {SAMPLED_TURNS}
            ORDER BY score DESC, id LIMIT {limit:d}""",
        parameters | narrowing,
    )
