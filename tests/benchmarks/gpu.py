"""Compares offloaded scores with the CPU's, for the judge and the screener, and times both.

    python -m tests.benchmarks.gpu [--model GGUF] [--turns N]

It needs a build of llama-cpp-python that can use a GPU, and fails if nothing is offloaded or the
scores disagree. Times from a software driver say nothing about a GPU.
"""

import time
from contextlib import closing
from pathlib import Path

import click
import numpy as np

from affreview.inference.judge.case import QUESTIONS, Case, Questions
from affreview.inference.judge.checking import check_trials
from affreview.inference.judge.judge import Judge
from affreview.inference.judge.local import LocalModel
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.records import Message, Role
from tests.judges import smol_gguf

TOLERANCE = 0.05  # devices round quantised products differently; a wrong kernel is far beyond this


def judged(model, layers, turns):
    with closing(LocalModel(model, layers)) as backend:
        judge = Judge(backend, Questions.load(QUESTIONS))
        started = time.perf_counter()
        read = [
            judge.read(Case([], [Message("1", Role.USER, user), Message("2", Role.ASSISTANT, bot)]))
            for user, bot, *_ in turns
        ]
        scores = [[each.mixed, each.misread, each.risk] for each in read]
        return judge.device, scores, time.perf_counter() - started


def screened(gpu, turns):
    with ScreenerWorker(gpu=gpu) as worker:
        started = time.perf_counter()
        read = worker.read([Exchange(user, bot) for user, bot, *_ in turns])
        scores = [[*each.pieces[0].scores(), 1 / (1 + np.exp(-each.misfit))] for each in read]
        return worker.device, scores, time.perf_counter() - started


def agree(name, on_cpu, *offloaded):
    _, expected, seconds = on_cpu
    click.echo(f"{name}: CPU, {seconds / len(expected):.3f} s a turn")
    fine = True
    for device, scores, seconds in offloaded:
        if device == "CPU":
            raise click.ClickException(f"Nothing of the {name} was offloaded.")
        gaps = np.abs(np.array(scores, float) - np.array(expected, float))
        click.echo(
            f"{name}: {device}, {seconds / len(scores):.3f} s a turn; "
            f"{gaps.size} scores differ from the CPU's by at most {gaps.max():.3f}"
        )
        fine &= bool(gaps.max() <= TOLERANCE)
    return fine


@click.command(help=__doc__)
@click.option("--model", type=click.Path(exists=True, path_type=Path), help="By default, SmolLM2.")
@click.option("--turns", default=24, type=click.IntRange(1, 24))
@click.option("--part", default=8, help="Layers for a second, partial offload.")
def main(model, turns, part):
    model, chosen = model or smol_gguf(), check_trials()[::2][:turns]
    results = [
        agree("screener", screened(False, chosen), screened(True, chosen)),
        agree("judge", *(judged(model, layers, chosen) for layers in (0, None, part))),
    ]
    if not all(results):
        raise click.ClickException(f"Some scores differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
