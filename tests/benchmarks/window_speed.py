"""How soon the window is ready, shows the next turn, filters and scrolls, in a large workspace.

    xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.window_speed FOLDER

The scores are synthetic. The scan that runs during one measurement is real.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click

from affreview.records import LoggedConversation
from affreview.scanning.service import scanner
from affreview.workspace.database import Database
from tests.benchmarks import synthetic, window_tasks
from tests.support import take

STARTS = 5
LONG_MESSAGES = 5_000
EARLIER_VERDICTS = 10_000


def build(path, messages):
    each = 2 * synthetic.TURNS_EACH
    with Database(path, create=True) as database:
        synthetic.fill(database, (messages - LONG_MESSAGES) // each)
        long = [m for one in synthetic.conversations(LONG_MESSAGES // each) for m in one.messages]
        take(database, LoggedConversation(window_tasks.LONG, long))
        synthetic.make_up_scores(database, min(EARLIER_VERDICTS, messages // 100))


def fresh_copy(built, scanning):
    """With the scores marked as today's, and half of them taken away if there is to be a scan."""
    path = built.with_stem("used")
    path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
    shutil.copy(built, path)
    with Database(path) as database:
        database.rows("UPDATE scores SET scanner = $1 WHERE scanner != $1", [scanner()])
        if scanning:
            half = database.value("SELECT max(conversation) // 2 FROM scores")
            database.rows("DELETE FROM scores WHERE conversation > ?", [half])
    os.sync()
    return path


def measure(path, task):
    command = [sys.executable, "-m", window_tasks.__name__, path, task.__name__, str(time.time())]
    settings = {"XDG_CONFIG_HOME": str(path.parent), "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | settings, timeout=600)
    return json.loads(done.stdout)


def show(name, seconds):
    times = [1000 * each for each in seconds]
    p95 = f"p95 {statistics.quantiles(times, n=20)[-1]:.0f}, " * (len(times) >= 20)
    click.echo(f"  {name}: median {statistics.median(times):.0f} ms, {p95}slowest {max(times):.0f}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--messages", default=1_000_000)
def main(folder, messages):
    folder.mkdir(exist_ok=True)
    built = folder / f"{messages}.affreview"
    if not built.exists():
        build(built, messages)
    click.echo(f"{messages:,} messages, synthetic scores, {built.stat().st_size / 1e6:.0f} MB")
    for task in (window_tasks.verdicts_during_a_scan, window_tasks.verdicts):
        used = fresh_copy(built, scanning=task is not window_tasks.verdicts)
        click.echo(task.__name__.replace("_", " ").capitalize())
        show("ready", [measure(used, window_tasks.opening)["ready"] for _ in range(STARTS)])
        show("key to next turn", measure(used, task)["presses"])

    click.echo("Filters")
    for name, (first, whole, turns) in measure(used, window_tasks.filters)["filters"].items():
        click.echo(f"  {name}: {1000 * first:.0f} ms; all {turns:,} in {1000 * whole:.0f} ms")
    found = measure(used, window_tasks.long_conversation)
    click.echo(f"A conversation of {LONG_MESSAGES:,} messages opens in {found['opened']:.2f} s")
    show("a page down", found["pages"])
    show("key to next turn", found["presses"])


if __name__ == "__main__":
    main()
