import re
import shutil

import pytest

from affreview.exporting.service import ExportOptions, to_file
from affreview.jobs import JobContext
from affreview.lab import plans, service
from affreview.lab.plans import Ladder, Replay
from affreview.lab.results import REMINDER
from affreview.workspace.database import Database
from tests.lab.bots import bot, degrading, rate_blind
from tests.lab.standins import compare_pairs, label_logs
from tests.reading import missing, text_of


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    """The same logs, before and after runs whose replies have verdicts."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "before").mkdir()
    with Database(after := folder / "team.affreview", create=True) as database:
        label_logs(database, 2)
    before = shutil.copy(after, folder / "before")
    with Database(after) as database:
        with bot(degrading) as address:
            plan = Ladder(model=address, scenarios=plans.load_suite(most=3), repeats=1)
            service.start(database, plan, JobContext())
        rate_blind(database, "Ann")
        with bot(lambda _: "Hm.") as address:
            for name in ("coach-v2", "coach-v3"):
                service.start(database, Replay(model=address, name=name), JobContext())
        compare_pairs(database)
    return folder / before, after


def exported(workspace, what, path):
    with Database(workspace) as database:
        to_file(database, ExportOptions(what, mask=False), path)
    return re.sub(r"\d{4}-\d\d-\d\d(\d\d:\d\d)?", "WHEN", text_of(path))


def test_versions_stand_side_by_side_in_the_report_with_the_reminder(workspaces, tmp_path):
    text = exported(workspaces[1], "report", tmp_path / "report.pdf")
    side_by_side = "By tag coach-v2 (run 2) coach-v3 (run 3)"
    assert not missing(text, REMINDER, "Collapse curve: People", "Stress level 3", side_by_side)


@pytest.mark.parametrize("file", ["messages.csv", "turns.csv", "checklist.md", "report.md"])
def test_simulated_conversations_change_no_other_export(workspaces, tmp_path, file):
    before, after = (exported(each, file.split(".")[0], tmp_path / file) for each in workspaces)
    rest, lab_section, ending = after.partition("Stresslab")
    assert before == rest + "".join(ending.partition("Method")[1:])
    assert bool(lab_section) == (file == "report.md")
