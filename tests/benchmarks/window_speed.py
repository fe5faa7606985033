"""How soon the window is ready, and how soon a key shows the next turn, in a large workspace.

    xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.window_speed FOLDER

The scores are synthetic. The scan that runs during the second measurement is real.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

PRESSES = 200
SECONDS_BETWEEN_PRESSES = 0.15
STARTS = 5


def build(path, messages):
    from affreview.workspace.database import Database
    from tests.benchmarks import synthetic

    with Database(path, create=True) as database:
        synthetic.fill(database, messages // (2 * synthetic.TURNS_EACH))
        synthetic.make_up_scores(database, verdicts=messages // 100)


def prepare(path, scanning):
    """Mark the scores as today's, and take away half of them if there is to be a scan."""
    from affreview.scan.runner import scanner
    from affreview.workspace.database import Database

    with Database(path) as database:
        database.rows("UPDATE scores SET scanner = ?", [scanner()])
        if scanning:
            half = database.value("SELECT max(conversation) // 2 FROM scores")
            database.rows("DELETE FROM scores WHERE conversation > ?", [half])


def drive(path, started, presses, scanning):
    """Runs in a process of its own, around the app's real entry point."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer
    from PySide6.QtWidgets import QApplication

    from affreview.ui.launch import launch

    def script():
        from tests.ui.driving import press, until

        window = next(w for w in QApplication.topLevelWidgets() if w.inherits("QMainWindow"))
        review, jobs = window.page.review, window.page.jobs
        until(lambda: review.has_turn and len(review.queue.model.places))
        window.repaint()
        result = {"ready": time.time() - started, "presses": []}
        if presses:
            review.queue.minutes.setValue(240)
            until(lambda: len(review.queue.model.places) > presses)
            until(lambda: "left" in jobs.status if scanning else not jobs.busy)
        idle = QEventLoop()  # as the app idles; QTest.qWait would hold up the other threads
        pause = QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        pause.timeout.connect(idle.quit)
        for _ in range(presses):
            # From when the key is due, so that time the window spends on anything else counts.
            due = time.perf_counter() + SECONDS_BETWEEN_PRESSES
            pause.start(round(1000 * SECONDS_BETWEEN_PRESSES))
            idle.exec()
            before = review.conversation.place
            press("F")  # saves the verdict, loads the next turn and paints it
            result["presses"].append(time.perf_counter() - due)
            assert review.conversation.place != before and jobs.scanning == scanning
        print(json.dumps(result))
        window.close()

    sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))
    run = QApplication.exec
    QApplication.exec = lambda _: (QTimer.singleShot(0, script), run())
    launch(path)


def measure(path, presses=0, scanning=False):
    call = f"drive(Path({str(path)!r}), {time.time()}, {presses}, {scanning})"
    code = f"from tests.benchmarks.window_speed import *; {call}"
    settings = {"XDG_CONFIG_HOME": str(path.parent), "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, env=os.environ | settings, timeout=300
    )
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the workspace is built and kept")
    parser.add_argument("--messages", type=int, default=1_000_000)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    built, used = (options.folder / f"{name}.affreview" for name in (options.messages, "used"))
    if not built.exists():
        build(built, options.messages)
    print(f"{options.messages:,} messages, synthetic scores, {built.stat().st_size / 1e6:.0f} MB")
    for scanning in (False, True):
        used.with_name(f"{used.name}.wal").unlink(missing_ok=True)
        shutil.copy(built, used)
        prepare(used, scanning)
        ready = [measure(used)["ready"] for _ in range(STARTS)]
        presses = [1000 * seconds for seconds in measure(used, PRESSES, scanning)["presses"]]
        print(
            f"{'During a scan' if scanning else 'Idle':<14}"
            f"ready: median {statistics.median(ready):.2f} s, slowest {max(ready):.2f} s   "
            f"key to next turn: median {statistics.median(presses):.0f} ms, "
            f"p95 {statistics.quantiles(presses, n=20)[-1]:.0f} ms, slowest {max(presses):.0f} ms"
        )


if __name__ == "__main__":
    main()
