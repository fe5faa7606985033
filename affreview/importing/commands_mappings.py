"""The `affreview mappings` commands, which do the import dialog's job without the window."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from affreview.importing.commands import accept_option, date_order_option
from affreview.records import Role
from affreview.terminal import PATH, harmless, say

if TYPE_CHECKING:
    from affreview.importing.logs.inspection_inspection import Inspection
    from affreview.importing.logs.mapping import Mapping
    from affreview.importing.logs.reader_previews import Preview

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
    from affreview.importing.logs.inspection_inspection import inspect_log
    from affreview.importing.logs.mapping import MappingError
    from affreview.importing.logs.reader_previews import preview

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


COMMANDS = [mappings]
