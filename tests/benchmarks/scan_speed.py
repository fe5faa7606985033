"""Times the screener's encoder against sentence-transformers, and a scan against its model.

    python -m tests.benchmarks.scan_speed [--cpu-time] encoder [--busy]
    python -m tests.benchmarks.scan_speed [--cpu-time] scan [--turns N]

The sides are warmed first and then take turns, so that a busy moment does not fall on one of them.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from threadpoolctl import threadpool_limits

from affreview.importing.writer import ImportWriter, Tally
from affreview.inference import reading, tokens
from affreview.inference.encoder import LlamaEncoder
from affreview.inference.reader import Reader
from affreview.inference.worker import ScreenerWorker
from affreview.records import Role
from affreview.scanning.service import run_screener
from affreview.workspace.database import Database
from tests.benchmarks import synthetic

BASELINE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BASELINE_BATCHES = (8, 16, 32, 64)  # it is credited with the best of them
SETTLE = 0.1  # seconds for PyTorch's threads to stop spinning before the next side starts


def with_long_replies(count):
    """Synthetic conversations in which a reply is up to ten sample replies, as a list."""
    drawn, chance = list(synthetic.conversations(count)), random.Random(0)
    replies = [m.text for each in drawn for m in each.messages if m.role is Role.ASSISTANT]

    def lengthened(message):
        if message.role is not Role.ASSISTANT:
            return message
        points = chance.sample(replies, chance.randrange(10))
        return replace(message, text="\n- ".join([message.text, *points]))

    return [replace(each, messages=list(map(lengthened, each.messages))) for each in drawn]


def clock():
    if click.get_current_context().find_root().params["cpu_time"]:
        return sum(os.times()[:4])  # this process, and its children that have ended
    return time.perf_counter()


def timed(work):
    time.sleep(SETTLE)
    started = clock()
    work()
    return clock() - started


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


@contextmanager
def busy_programs(count):
    running = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in running:
            process.kill()
            process.wait()


@click.group(help=__doc__)
@click.option("--cpu-time", is_flag=True, help="Count processor time, as on a shared machine.")
def main(cpu_time):
    pass


@main.command("encoder")
@click.option("--rounds", default=5)
@click.option("--texts", "count", default=256, help="Short ones; the mix has a third as many.")
@click.option("--busy", is_flag=True, help="Run beside a program that takes one core.")
def race_encoders(rounds, count, busy):
    """From texts to a mean vector for each, on the CPU."""
    from sentence_transformers import SentenceTransformer

    baseline = SentenceTransformer(BASELINE, device="cpu")
    encoder = LlamaEncoder(reading.SHIPPED / reading.ENCODER, gpu=False)

    def screener(texts):
        longest = baseline.max_seq_length - 2  # cut where the baseline cuts
        words = (encoder.tokenize(tokens.normalised(text))[:longest] for text in texts)
        encoded = encoder.encode([[tokens.START, *each, tokens.END] for each in words])
        return [states.mean(0) for states in encoded], sum(map(len, encoded))

    sides = {"screener": screener}
    sides |= {f"batch {n}": partial(baseline.encode, batch_size=n) for n in BASELINE_BATCHES}
    said = [message for each in with_long_replies(count) for message in each.messages]
    workloads = {
        "Short messages": [message.text for message in said if message.role is Role.USER][:count],
        "Messages and long replies": [message.text for message in said][: count // 3],
    }
    with busy_programs(busy):
        for title, texts in workloads.items():
            length = screener(texts)[1] / len(texts)
            baseline.encode(texts)
            rates = defaultdict(list)
            for _ in range(rounds):
                for name, encode in sides.items():
                    rates[name].append(len(texts) / timed(partial(encode, texts)))
            click.echo(f"{title}: {len(texts)} texts of {length:.0f} tokens on average")
            for name, each in rates.items():
                click.echo(f"  {name:10}{spread(each, '.1f')} texts a second")
            ours, best = rates.pop("screener"), max(rates.values(), key=statistics.median)
            click.echo(f"  {spread(np.divide(ours, best), '.2f')} times the baseline's best")


class TimedEncoder(LlamaEncoder):
    seconds = 0.0

    def encode(self, sequences):
        started = clock()
        encoded = super().encode(sequences)
        self.seconds += clock() - started
        return encoded


@main.command("scan")
@click.option("--turns", default=1000)
@click.option("--short", is_flag=True, help="Leave the replies at a sentence or two.")
def race_scan(turns, short):
    """A whole scan from a cold start, then the model alone on the very same reads.

    Counting the time spent waiting for the worker would flatter the scan, because work that
    overlaps with the model still takes cores from it.
    """
    reads, read = [], ScreenerWorker.read

    def noted(worker, exchanges, report):
        reads.append(exchanges)
        return read(worker, exchanges, report)

    drawn = (synthetic.conversations if short else with_long_replies)(turns // synthetic.TURNS_EACH)
    with (
        tempfile.TemporaryDirectory() as folder,
        Database(Path(folder) / "speed.affreview", create=True) as database,
        patch.object(ScreenerWorker, "read", noted),
    ):
        ImportWriter(database, "synthetic", Tally()).store(list(drawn))
        whole = timed(partial(run_screener, database))

    encoder = TimedEncoder(reading.SHIPPED / reading.ENCODER, gpu=True)
    reader = Reader(encoder, np.load(reading.SHIPPED / reading.HEADS))
    with threadpool_limits(1, "blas"):  # as in the worker
        model = timed(lambda: [reader.read(exchanges) for exchanges in reads])
    click.echo(f"{turns:,} turns, {sum(map(len, reads)):,} of them read, on {encoder.device}")
    click.echo(f"  whole scan   {whole:6.1f} s, {turns / whole:.0f} turns a second")
    for name, seconds in (("model alone", model), ("its encoder", encoder.seconds)):
        click.echo(f"  {name}  {seconds:6.1f} s, which leaves {1 - seconds / whole:.1%} outside")


if __name__ == "__main__":
    main()
