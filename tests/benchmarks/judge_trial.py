"""Times a judge on turns of real logs, and gives it the quick check.

python -m tests.benchmarks.judge_trial MODEL LOG... [--turns 6]
"""

import time
from pathlib import Path

import click

from affreview.inference.judge.case import Extras, transcript
from affreview.inference.judge.checking import check
from affreview.inference.judge.judge import WINDOWS, open_judge
from affreview.records import Flag
from tests.benchmarks.judge_speed import TAGS, cases, cpu_seconds


def timed(what, work, times=1):
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = work()
    wall, cpu = (time.perf_counter() - wall) / times, (cpu_seconds() - cpu) / times
    click.echo(f"{what}: {wall:.1f} s, {cpu:.1f} CPU s")
    return result


@click.command(help=__doc__)
@click.argument("model")
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--turns", default=6)
def main(model, logs, turns):
    last, *chosen = cases(logs)[: turns + 1]
    size = sum(len(transcript(case, WINDOWS[0]).text) for case in chosen) // turns
    with open_judge(model) as judge:
        click.echo(f"{judge.name} on {judge.device}")
        timed(f"A turn of {size} characters", lambda: list(map(judge.read, chosen)), turns)
        everything = Extras(TAGS, risk_kinds=True, reasons_for=list(Flag), doubts_for=list(Flag))
        answers = timed("A turn with all extras", lambda: judge.read(last, everything))
        click.echo(f"  {len(answers.tags)} tags; reasons: {dict(answers.reasons)}")
        click.echo(timed("The quick check", lambda: check(judge)).sentence)


if __name__ == "__main__":
    main()
