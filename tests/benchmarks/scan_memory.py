"""Samples resident memory, of the app and of the model's worker, through one long real scan.

    python -m tests.benchmarks.scan_memory [--turns N]

Every turn is different, so the model reads each one, and very short, so that it takes minutes.
"""

import itertools
import multiprocessing
import statistics
import tempfile
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import click
import psutil

from affreview.importing.writer import ImportWriter, Tally
from affreview.records import LoggedConversation, LoggedMessage, Role
from affreview.scanning.service import run_screener
from affreview.workspace.database import Database

STRETCHES = 10
SECONDS_BETWEEN_SAMPLES = 0.1
ANSWERED_ONE_IN = 4
WORDS = """the and with what when where which this that they would should could about think know
    want need help thanks please sorry happy tired angry afraid lonely proud worried work home night
    week money school friend mother father child house phone order late wrong right good again
    never always"""


def conversation(number, words):
    messages = [LoggedMessage(Role.USER, " ".join(words))]
    if number % ANSWERED_ONE_IN == 0:
        messages.append(LoggedMessage(Role.ASSISTANT, "Okay"))
    return LoggedConversation(str(number), messages)


def build(path, turns):
    conversations = map(conversation, range(turns), itertools.product(WORDS.split(), repeat=3))
    with Database(path, create=True) as database:
        intake = ImportWriter(database, "synthetic", Tally())
        while batch := list(itertools.islice(conversations, 2_000)):
            intake.store(batch)


def sample(database):
    """Scan. Gives the outcome, and the megabytes of app and worker in each stretch of the scan."""
    app, samples, latest = psutil.Process(), defaultdict(list), deque(maxlen=1)
    earlier = set(app.children())
    with ThreadPoolExecutor(1) as thread:
        scanning = thread.submit(run_screener, database, latest.append)
        while not wait([scanning], SECONDS_BETWEEN_SAMPLES).done:
            share = latest[0].done / latest[0].total if latest else 0
            with suppress(psutil.NoSuchProcess):  # the worker has just ended
                worker = sum(child.memory_info().rss for child in set(app.children()) - earlier)
                stretch = min(int(share * STRETCHES) + 1, STRETCHES)
                samples[stretch].append((app.memory_info().rss / 1e6, worker / 1e6))
    return scanning.result(), samples


@click.command(help=__doc__)
@click.option("--turns", default=100_000, type=click.IntRange(1_000, len(WORDS.split()) ** 3))
def main(turns):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "memory.affreview"
        # Elsewhere, or what the import left allocated would hide the scan's growth.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(build, (path, turns))
        started = time.perf_counter()
        with Database(path) as database:
            outcome, samples = sample(database)
    seconds = time.perf_counter() - started
    click.echo(f"{outcome.done:,} turns, {outcome.read:,} read by the model, in {seconds:.0f} s")
    click.echo("Up to turn   App, MB: median  peak   Worker, MB: median  peak")
    for stretch, sizes in samples.items():
        app, worker = zip(*sizes, strict=True)
        click.echo(
            f"{turns * stretch // STRETCHES:10,}{statistics.median(app):18.0f}{max(app):6.0f}"
            f"{statistics.median(worker):21.0f}{max(worker):6.0f}"
        )


if __name__ == "__main__":
    main()
