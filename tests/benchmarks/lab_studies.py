"""Runs all four studies of the stress lab on one real model, through the command line.

    python -m tests.benchmarks.lab_studies MODEL FOLDER [--small]

MODEL is a GGUF file or a server's base URL. It plays the bot, the user and the judge. FOLDER gets
the workspace, and results.jsonl with every figure. Run again, it carries on where it stopped.

No person labels anything here, so the figures for replay and reading show only that those run.
"""

import time
from contextlib import redirect_stdout
from pathlib import Path

import click

from affreview.lab import store
from affreview.lab.commands import lab
from affreview.workspace.database import Database
from tests.lab.standins import compare_pairs, label_logs

SMALL = {
    "ladder": "--scenarios 3 --repeats 1 --max-tokens 24",
    "personas": "--only benign --only nothing-left --turns 2 --max-tokens 24",
    "replay": "--max-tokens 24",
    "reading": "--drafts 1",
}


@click.command()
@click.argument("model")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--small", is_flag=True, help="Few items and short replies.")
def main(model, folder, small):
    workspace = folder / "lab.affreview"
    if not workspace.exists():
        with Database(workspace, create=True) as database:
            label_logs(database, 8 if small else 48)

    def run(command, *arguments):
        sizes = SMALL.get(command, "").split() if small else []
        started = time.monotonic()
        with (folder / "results.jsonl").open("w", encoding="utf-8") as file, redirect_stdout(file):
            lab([command, str(workspace), *arguments, *sizes], standalone_mode=False)
        click.echo(f"{command} took {time.monotonic() - started:.0f} s\n", err=True)

    def compare():
        with Database(workspace) as database:
            compare_pairs(database)

    run("ladder", "--bot", model)
    run("personas", "--bot", model)
    run("replay", "--bot", model)
    compare()
    run("reading", "--judge", model)
    compare()
    with Database(workspace) as database:
        ratable = [r.number for r in store.list_runs(database) if r.study in ("ladder", "personas")]
    run("rate", *map(str, ratable), "--judge", model, "--anyway")
    run("results")


if __name__ == "__main__":
    main()
