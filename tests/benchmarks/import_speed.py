"""Times `affreview import` against DuckDB's bare load of the same file, and samples its memory.

    python -m tests.benchmarks.import_speed [--messages N] [--array] [--rounds N] [--keep FOLDER]
    python -m tests.benchmarks.import_speed --reviewer

The log is seeded: OpenAI-style conversations of 2 to 18 timed messages, each a sample message with
a number in it, so that no two are alike.
"""

import gc
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import click
import psutil

from affreview.importing.service import import_logs
from affreview.records import Role, Verdict
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.benchmarks.synthetic import sample_texts
from tests.support import COMMAND, chat, take

SECONDS_BETWEEN_SAMPLES = 0.1
# It times itself, so that starting Python counts against the import alone.
BARE_LOAD = """
import sys, time, duckdb
started = time.perf_counter()
with duckdb.connect(sys.argv[2]) as connection:
    connection.execute("SET enable_progress_bar = false")
    connection.execute("CREATE TABLE log AS FROM read_json(?)", [sys.argv[1]])
print(time.perf_counter() - started)
"""


def records(messages):
    texts, chance = sample_texts(), random.Random(0)
    began = datetime(2026, 1, 1)
    while messages:
        count = min(messages, 2 * chance.randint(1, 9))
        messages -= count
        said = []
        sent = began = began + timedelta(seconds=chance.randint(1, 30))
        for index in range(count):
            role = (Role.USER, Role.ASSISTANT)[index % 2]
            sent += timedelta(seconds=chance.randint(1, 90))
            text = f"{chance.choice(texts[role])} (ref. {chance.getrandbits(30)})"
            said.append({"role": role, "content": text, "timestamp": f"{sent.isoformat()}Z"})
        yield {
            "id": str(uuid.UUID(int=chance.getrandbits(128))),
            "user_id": f"u{chance.randrange(200_000)}",
            "model": f"support-v{chance.randrange(3)}",
            "messages": said,
        }


def write(path, messages, array):
    opening, between, closing = ("[", ",", "]") if array else ("", "\n", "\n")
    with path.open("w", encoding="utf-8") as file:
        for index, record in enumerate(records(messages)):
            file.write((between if index else opening) + json.dumps(record, ensure_ascii=False))
        file.write(closing)


def bare_load(log):
    target = log.with_name("bare.duckdb")
    seconds = float(subprocess.check_output([sys.executable, "-c", BARE_LOAD, log, target]))
    target.unlink()
    return seconds


def real_import(log, workspace):
    """Seconds from starting the command to its exit, and the peak megabytes of all it started."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, "import", workspace, log], stderr=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                command.wait(SECONDS_BETWEEN_SAMPLES)
    return time.perf_counter() - started, peak / 1e6


def verdicts_during_import(log, workspace):
    """The milliseconds that each of a reviewer's verdicts takes to commit, ten times a second."""
    sys.setswitchinterval(0.0002)  # as the window does, with its collector
    gc.disable()
    waits = []
    with Database(workspace, create=True) as database, ThreadPoolExecutor(1) as thread:
        take(database, chat("reviewed", "Hello", "Hi"))
        found = conversations.find(database, "reviewed")
        session = ReviewSession(database, "qa", flags_visible=True)
        importing = thread.submit(import_logs, database, [log])
        for verdict in itertools.cycle((Verdict.FINE, Verdict.UNSURE)):
            if wait([importing], SECONDS_BETWEEN_SAMPLES).done:
                break
            started = time.perf_counter()
            session.give_verdict(found, found.turns[0], verdict)
            waits.append(1000 * (time.perf_counter() - started))
    click.echo(importing.result().sentence())
    return waits


@click.command(help=__doc__)
@click.option("--messages", default=1_000_000, type=click.IntRange(2))
@click.option("--array", is_flag=True, help="One JSON array on one line, instead of JSON Lines.")
@click.option("--rounds", default=3, type=click.IntRange(1))
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the log and workspace here.")
@click.option("--reviewer", is_flag=True, help="Instead, time verdicts during an import.")
def main(messages, array, rounds, keep, reviewer):
    with tempfile.TemporaryDirectory() as scratch:
        log = (keep or Path(scratch)) / f"{messages}.{'json' if array else 'jsonl'}"
        workspace = log.with_suffix(".affreview")
        if not log.exists():
            write(log, messages, array)
        click.echo(f"{messages:,} messages, {log.stat().st_size / 1e6:,.0f} MB")
        if reviewer:
            waits = verdicts_during_import(log, Path(scratch) / "reviewed.affreview")
            median, high = (statistics.quantiles(waits, n=20)[at] for at in (9, 18))
            click.echo(f"median {median:.0f} ms, p95 {high:.0f} ms, longest {max(waits):.0f} ms")
            return
        ratios = []
        for _ in range(rounds):
            workspace.unlink(missing_ok=True)
            bare = bare_load(log)
            seconds, peak = real_import(log, workspace)
            with Database(workspace) as database:
                stored = database.value("SELECT count(*) FROM messages")
            if stored != messages:
                raise click.ClickException(f"The import stored {stored:,} messages.")
            ratios.append(seconds / bare)
            click.echo(
                f"bare load {bare:.1f} s, import {seconds:.1f} s, ratio {ratios[-1]:.1f}, "
                f"peak {peak:,.0f} MB, workspace {workspace.stat().st_size / 1e6:,.0f} MB"
            )
        click.echo(f"median ratio {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
