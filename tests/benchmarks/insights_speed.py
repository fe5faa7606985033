"""How soon each page of the Insights view fills, and how long the window stalls meanwhile.

    xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.insights_speed [CONVERSATIONS]

The scores and the review work are synthetic.
"""

import os
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QApplication

from affreview.app.window import MainWindow
from affreview.exporting.service import ExportOptions, to_file
from affreview.insights import problems
from affreview.records import TurnRef, Verdict
from affreview.review import sampling
from affreview.workspace.database import Database
from affreview.workspace.event_types import Finding
from affreview.workspace.filters import Filter
from affreview.workspace.session import Change, ReviewSession
from tests import surveying
from tests.benchmarks import synthetic
from tests.driving import press, settled, until

FINDINGS, PROBLEMS = 2_000, 20
TAGS = "missed-emotion", "wrong-concern", "dismissive", "repetitive"


def timed(name, task):
    start = time.perf_counter()
    task()
    print(f"{name:20} {time.perf_counter() - start:6.2f} s", flush=True)


def build(database, count):
    synthetic.fill(database, count)
    synthetic.make_up_scores(database, verdicts=FINDINGS)
    print(f"{count * synthetic.TURNS_EACH:,} turns, {FINDINGS:,} findings")
    timed("Drawing 400", partial(sampling.draw, database))
    surveying.answer(database, surveying.waiting(database)[::5], verdict=Verdict.MISREAD)
    surveying.answer(database, surveying.waiting(database), verdict=Verdict.FINE)

    read = "SELECT conversation_key, subject FROM events ORDER BY subject LIMIT ?"
    work = {
        key: [Finding(TAGS[n % len(TAGS)], 1 + n % 3, "qa", turn, turn, needed="Care").entry()]
        for n, (key, turn) in enumerate(database.rows(read, [FINDINGS]))
    }
    ReviewSession(database, "qa", flags_visible=True).commit(Change(TurnRef(0, 0), ""), work)
    findings = problems.load_findings(database, Filter())
    for n in range(PROBLEMS):
        problem = problems.save(database, problems.Problem(name=f"Problem {n}"))
        problems.group(database, findings[n :: 2 * PROBLEMS], problem)
    for what in ("report", "checklist"):
        path = database.path.with_name(f"{what}.pdf")
        timed(path.name, partial(to_file, database, ExportOptions(what), path))


def watch(window, name, act):
    """The stall is the longest that the window's thread went without taking events."""
    times = [time.perf_counter()]
    act()
    until(lambda: times.append(time.perf_counter()) or not window.page.busy)
    stall = max(later - earlier for earlier, later in pairwise(times))
    print(f"{name:20} {times[-1] - times[0]:6.2f} s, longest stall {stall:.2f} s", flush=True)


def tour(path):
    app = QApplication([])
    window = MainWindow()
    window.settings.reviewer = "qa"
    window.resize(1366, 768)
    window.show()
    window.open_workspace(path)
    settled(window)
    watch(window, "Opening the view", partial(window.page.show_view, "insights"))
    view = window.page.front
    for page in view.pages[1:]:
        watch(window, page.TITLE, partial(press, "Right"))
    window.close()
    app.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
        with Database(Path(folder, "large.affreview"), create=True) as opened:
            build(opened, int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
        tour(opened.path)
