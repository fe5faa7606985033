"""Commands that print the lab's runs and their figures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from affreview.lab import commands_options
from affreview.terminal import emit, say
from affreview.terminal_workspaces import opened

if TYPE_CHECKING:
    from affreview.workspace.database import Database


@click.command()
@commands_options.workspace
def runs(workspace: Path) -> None:
    """List the runs, as JSON Lines."""
    from affreview.lab import store
    from affreview.lab.results import describe

    with opened(workspace) as database:
        for run in store.listed(database):
            about = {"run": run.number, "study": run.study, "name": run.name, "model": run.model}
            done = {"done": run.done, "total": run.total, "settings": describe(run)}
            emit(about | done)


@click.command()
@commands_options.workspace
@click.argument("runs", metavar="[RUN]...", type=int, nargs=-1)
def results(workspace: Path, runs: Sequence[int]) -> None:
    """Print the figures of some runs, or of all, as JSON Lines."""
    from affreview.lab import store

    with opened(workspace) as database:
        print_results(database, runs or [run.number for run in store.listed(database)])


def print_results(database: Database, numbers: Sequence[int]) -> None:
    from affreview.lab import store
    from affreview.lab.results import REMINDER, outcome
    from affreview.masking.masker import UNMASKED

    for run in [store.get(database, number) for number in numbers]:
        found = outcome(database, run, UNMASKED)
        for each in found.measures:
            about = {"run": run.number, "study": run.study, "name": run.name}
            what = {"topic": each.topic.id, "by": each.by or None, "measure": each.name or None}
            figures = {"value": each.value, "low": each.low, "high": each.high, "n": each.count}
            tally = dict(each.tally) if each.value is None and each.tally else None
            emit(about | what | figures | {"tally": tally})
        for note in found.notes:
            say(f"Run {run.number}: {note}")
    say(REMINDER if numbers else "This workspace has no runs yet.")


COMMANDS = [runs, results]
