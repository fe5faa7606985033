"""The commands that import logs, list and remove imports, and manage mappings."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

import click

from affreview.errors import LogError, ReviewError, WorkspaceError
from affreview.records import Role
from affreview.terminal import EXIT_INTERRUPTED, PATH, harmless, opened, say, terminal_job

if TYPE_CHECKING:
    from affreview.importing.logs.inspection import Inspection
    from affreview.importing.logs.mapping import Mapping
    from affreview.importing.logs.reader import Preview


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
    from affreview.importing import removal

    with opened(workspace) as database:
        one = None if number is None else removal.find_import(database, number)
        listed = [one] if one else removal.list_imports(database)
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
    from affreview.importing import removal
    from affreview.workspace.opening import RepairedDatabase

    # Not beside the window, whose views and jobs may hold the rows that are to go.
    with RepairedDatabase(workspace) as database:
        if not force and (loss := removal.loss(database, number)).work:
            raise ReviewError(f"{removal.removal_warning(loss)} To go ahead, add --force.")
        say(removal.remove_import(database, number))


_ROLE_OPTIONS = {"bot": Role.ASSISTANT, "user": Role.USER, "agent": Role.AGENT, "leave_out": None}
_MESSAGES_SHOWN = 6


@click.group(invoke_without_command=True)
@click.pass_context
def mappings(context: click.Context) -> None:
    """Say how to read a log that is not recognised. Alone, lists the saved mappings."""
    from affreview.importing.saved_mappings import saved

    if context.invoked_subcommand is None:
        found = saved()
        for each in found:
            click.echo(harmless(f"{each.name:<24}{', '.join(each.mapping.paths)}".rstrip()))
        if not found:
            say("No mapping is saved. Make one with: affreview mappings make FILE")


@mappings.command()
@click.argument("file", type=PATH)
@click.option("--conversation", metavar="FIELD", help="The conversation's id.")
@click.option("--speaker", metavar="FIELD", help="Who speaks, where a record is one message.")
@click.option("--text", metavar="FIELD", help="What they say.")
@click.option("--user-text", metavar="FIELD", help="The user's words, where a record is a pair.")
@click.option("--reply-text", metavar="FIELD", help="The bot's reply to them.")
@click.option("--time", metavar="FIELD", help="When it was said.")
@click.option(
    "--start", metavar="FIELD", help="When the conversation began, if --time is in seconds."
)
@click.option(
    "--reply-conversation", metavar="FIELD", help="The id, where replies have it elsewhere."
)
@click.option("--bot", metavar="SPEAKER", multiple=True, help="A speaker that is the bot.")
@click.option("--user", metavar="SPEAKER", multiple=True, help="One that is a user.")
@click.option("--agent", metavar="SPEAKER", multiple=True, help="A person on the service's side.")
@click.option("--leave-out", metavar="SPEAKER", multiple=True, help="One not to import.")
@date_order_option
@accept_option
@click.option("--save", metavar="NAME", help="Use it from now on for files like this one.")
def make(file: Path, save: str | None, accept: bool, **given: Any) -> None:
    """Show a file's fields, and how a mapping would read it. What is not given is guessed.

    An empty FIELD means none. The mapping itself goes to standard output.
    """
    from affreview.importing import saved_mappings
    from affreview.importing.logs.inspection import inspect_log
    from affreview.importing.logs.mapping import MappingError
    from affreview.importing.logs.reader import preview

    inspection = inspect_log(file)
    roles = {name: role for option, role in _ROLE_OPTIONS.items() for name in given.pop(option)}
    mapping = saved_mappings.completed(inspection, given, roles)
    shown = preview(file, mapping, most=2)
    say("\n".join([*_fields(inspection, mapping), "", *_conversations(shown), ""]))
    if shown.problem:
        raise MappingError(f"{shown.problem} See `affreview mappings make --help` for the options.")
    if shown.needs_date_order:
        raise MappingError("The dates could be in either order. Add --date-order dmy or mdy.")
    if shown.doubt and not accept:
        raise MappingError(shown.doubt.advice)
    mapping = replace(mapping, accepted=accept)
    _write(mapping)
    if save:
        saved_mappings.save(save, inspection.layout, mapping)
        say(f"Saved as {save!r}. `affreview import` now uses it for files like this one.")
    else:
        say(
            "If that is right, add --save NAME. If not, `--help` lists the options that correct it."
        )


def _write(mapping: Mapping) -> None:
    """With escapes, so that a field's name survives any terminal and cannot steer it."""
    click.echo(json.dumps(json.loads(mapping.to_json()), indent=2))


def _fields(inspection: Inspection, mapping: Mapping) -> Iterator[str]:
    yield "Fields:"
    for path, examples in inspection.fields.items():
        yield f"  {path:<28} {' | '.join(examples)[:70]}"
    if mapping.speaker:
        names = inspection.speakers(mapping.participant_role or mapping.speaker)
        yield f"Speakers: {', '.join(names)}"


def _conversations(shown: Preview) -> Iterator[str]:
    for conversation in shown.conversations:
        yield f"Conversation {conversation.source_id or 'without an id'}:"
        for message in conversation.messages[:_MESSAGES_SHOWN]:
            time = f"{message.time:%d %b %Y %H:%M}  " if message.time else ""
            yield f"  {time}{message.role:<10} {' '.join(message.text[:70].split())}"
    yield from dict.fromkeys(notice.reason for notice in shown.notices)


@mappings.command()
@click.argument("name")
def show(name: str) -> None:
    """Write a saved mapping as JSON, which `affreview import --mapping FILE` takes anywhere."""
    from affreview.importing.saved_mappings import named

    _write(named(name).mapping)


@mappings.command()
@click.argument("name")
def forget(name: str) -> None:
    """Delete a saved mapping. What was imported with it stays."""
    from affreview.importing import saved_mappings

    saved_mappings.forget(name)
    say(f"Forgot the mapping {name!r}.")


COMMANDS: list[click.Command] = [import_, imports, remove_import, mappings]
