"""A release's files, and what a workspace holds as a user would find it."""

import io
import json
from pathlib import Path

from affreview.detectors import lessons
from affreview.exporting.service import ExportOptions, to_stream
from affreview.insights import problems
from affreview.lab.store import list_runs
from affreview.safety import audit, erased_cases, rubric, rules
from affreview.teamwork.packs import merging, store
from affreview.workspace import codebook, detectors, masking, samples
from affreview.workspace.opening import RepairedDatabase
from tests.team import PASSPHRASE

FOLDER = Path(__file__).parent
LEADS, COLLEAGUES, OF_A_LIST = "team.xz", "pack.xz", "list.xz"  # workspaces
ASSIGNED, RETURNED, LISTED = "assigned.affpack", "returned.affpack", "listed.affpack"
EXPECTED = "expected.json.xz"

_TABLES = "trail", "messages", "turns", "tags", "adjudicated", "escalations"
_OF_TODAY = "overdue"


def of_all(workspace, returned):
    """Before and after the returned pack is merged. This changes the workspace."""
    with RepairedDatabase(workspace) as database:
        found = {name: _exported(database, name) for name in _TABLES} | _settled(database)
        merging.merge(database, returned, PASSPHRASE)
        return found | {f"merged {name}": _exported(database, name) for name in ("turns", "tags")}


def sizes(database):
    tables = (name for (name,) in database.rows("SHOW TABLES"))
    return {name: database.value(f"SELECT count(*) FROM {name}") for name in tables}


def _exported(database, what):
    to_stream(database, ExportOptions(what, mask=False), stream := io.BytesIO())
    rows = map(json.loads, stream.getvalue().splitlines())
    return [{name: value for name, value in row.items() if name != _OF_TODAY} for row in rows]


def _settled(database):
    signed = audit.sign_offs(database, range(database.last_row() + 1))
    found = {
        "codebook": [tag.name for tag in codebook.load(database).tags],
        "rubric": [question.title for question in rubric.load(database).questions],
        "rules": [rule.name for rule in rules.load(database)],
        "masking": [masking.masker(database).pseudonym("job"), *masking.terms(database).hide],
        "sign-offs": [(each.reviewer, each.note, each.changed) for each in signed.values()],
        "packs": [(each.reviewer, each.turns, each.answered) for each in store.progress(database)],
        "problems": [(each.id, each.name, each.owner) for each in problems.list_problems(database)],
        "detectors": [
            (each.name, each.examples, lessons.load_answers(database, each))
            for each in detectors.load(database)
        ],
        "erased": erased_cases.count(database, None, None),
        "samples": [(each.seed, each.population) for each in samples.listed(database)],
        "lab runs": [(run.study, run.done, run.total) for run in list_runs(database)],
    }
    return json.loads(json.dumps(found))
