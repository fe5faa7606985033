"""The commands that import logs, list the imports and remove one."""

import gc
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Literal

import click

from affreview.errors import LogError, ReviewError, WorkspaceError
from affreview.terminal import EXIT_INTERRUPTED, PATH, harmless, say, terminal_job
from affreview.terminal_workspaces import opened

_PROBLEMS_SHOWN = 200

date_order_option = click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read dates like 01/02/2026."
)
accept_option = click.option(
    "--accept", is_flag=True, help="Take the reading as it is, even where it looks wrong."
)


def command_line(*arguments: object) -> str:
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quoted(["affreview", *map(str, arguments)])


@click.command("import")
@click.argument("workspace", type=PATH)
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@click.option(
    "--source", metavar="NAME", help="The system the logs come from, if you have several."
)
@date_order_option
@click.option("--mapping", metavar="NAME|FILE", help="A saved mapping, or a JSON file with one.")
@accept_option
@click.pass_context
def import_(
    context: click.Context,
    workspace: Path,
    paths: tuple[Path, ...],
    source: str | None,
    date_order: Literal["dmy", "mdy"] | None,
    mapping: str | None,
    accept: bool,
) -> None:
    """Import log files and folders. Creates the workspace if needed."""
    from affreview.importing import saved_mappings
    from affreview.importing.service import import_logs, log_files

    gc.set_threshold(100_000)  # a batch is many small objects, none of which is garbage yet
    files = log_files(paths)
    chosen = saved_mappings.chosen(mapping) if mapping else None
    with (
        opened(workspace, create=True, lasting=True) as database,
        terminal_job() as job,
        _stop_on_ctrl_c(job.stop),
    ):
        try:
            summary = import_logs(
                database,
                files,
                source=source,
                date_order=date_order,
                mapping=chosen,
                accept=accept,
                job=job,
            )
        except LogError:  # refused before anything was read
            if database.is_new:
                database.discard()
            raise
        if database.is_new and not summary.id:
            database.discard()

    lines = summary.problems[:_PROBLEMS_SHOWN]
    if summary.problems[_PROBLEMS_SHOWN:]:
        rest = f" To see them: {command_line('imports', workspace, summary.id)}"
        lines.append(f"There are more problems.{rest if summary.id else ''}")
    if summary.unrecognised:
        guide = command_line("mappings", "make", summary.unrecognised[0])
        lines.append(
            f"To say which field holds what, import the file in the window or run: {guide}"
        )
    if not (summary.files or summary.stopped):
        raise LogError("\n".join(lines))
    say("\n".join([*lines, summary.sentence()]))
    if summary.failure:
        raise WorkspaceError(summary.failure)
    if summary.stopped:
        if summary.id:
            undo = command_line("remove-import", workspace, summary.id)
            say(f"The same command carries on from there. To take it out again: {undo}")
        context.exit(EXIT_INTERRUPTED)


@contextmanager
def _stop_on_ctrl_c(stop: Event) -> Iterator[None]:
    """The first Ctrl+C asks for an orderly stop. A second interrupts as usual."""
    usual = signal.getsignal(signal.SIGINT)

    def ask(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, ask)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("number", type=int, required=False)
def imports(workspace: Path, number: int | None) -> None:
    """List the imports, or show one with its files and all that it skipped."""
    from affreview.importing import removal_past_imports

    with opened(workspace) as database:
        one = None if number is None else removal_past_imports.find(database, number)
        listed = [one] if one else removal_past_imports.listed(database)
    for past in reversed(listed):
        lines = past.details() if one else [f"{'':<6}{past.summary.sentence()}"]
        heading = f"{past.id:<6}{past.when}   source {past.source}   {past.what}"
        click.echo(harmless("\n".join([heading, *lines])))
    if not listed:
        say("The workspace has no imports.")


@click.command("remove-import")
@click.argument("workspace", type=PATH)
@click.argument("number", type=int)
@click.option("--force", is_flag=True, help="Even if review work depends on it.")
def remove_import(workspace: Path, number: int, force: bool) -> None:
    """Take out what only this import brought in. `affreview imports` gives the numbers."""
    from affreview.importing import removal_past_imports
    from affreview.workspace.opening import RepairedDatabase

    # Not beside the window, whose views and jobs may hold the rows that are to go.
    with RepairedDatabase(workspace) as database:
        if not force and (loss := removal_past_imports.loss(database, number)).work:
            raise ReviewError(f"{removal_past_imports.warning(loss)} To go ahead, add --force.")
        say(removal_past_imports.remove(database, number))


COMMANDS = [import_, imports, remove_import]
