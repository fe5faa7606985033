"""Checks the collapse curve on two bots whose truth is known, over the whole shipped suite.

    python -m tests.benchmarks.lab_curves WORKSPACE

Each bot echoes a message with its end cut off: one cuts more at each stress level, and the other
does not. Two scripted raters go by the words alone, and the second errs by one now and then.
"""

import random
from pathlib import Path

import click

from affreview.jobs import JobContext
from affreview.lab import plans, results, store
from affreview.lab import service as lab
from affreview.lab.plans import Ladder
from affreview.masking.masker import UNMASKED
from affreview.workspace.database import Database
from tests.lab.bots import bot, degrading, lost, rate_blind, steady


@click.command()
@click.argument("workspace", type=click.Path(path_type=Path))
def main(workspace):
    rng = random.Random(0)

    def carelessly(asked, reply):
        return min(max(lost(asked, reply) + rng.choice([-1, 0, 0, 0, 1]), 0), 3)

    with Database(workspace, create=True) as database:
        for script in (degrading, steady):
            with bot(script) as address:
                plan = Ladder(model=address, name=script.__name__, scenarios=plans.load_suite())
                lab.start(database, plan, JobContext())
        rate_blind(database, "careful script")
        rate_blind(database, "careless script", carelessly)
        comparison = results.side_by_side(database, store.list_runs(database), UNMASKED)
    for section in comparison.sections:
        for rows in section.rows.values():
            for cells in ([section.topic.title, *comparison.titles], *rows):
                click.echo(" | ".join(cells))


if __name__ == "__main__":
    main()
