"""Commands for second review."""

from __future__ import annotations

import os
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from affreview.teamwork.packs import PackError
from affreview.terminal import PATH, as_filter, emit, filter_options, opened, say

if TYPE_CHECKING:
    from affreview.teamwork.packs.assigning import ListPlan, Plan
    from affreview.workspace.database import Database

_VARIABLE = "AFFREVIEW_PASSPHRASE"


def _passphrase(*, new: bool = False) -> str:
    """Never an argument, which other users' programs and the shell's history would see."""
    if given := os.environ.get(_VARIABLE):
        return given
    try:
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=new, err=True))
    except click.Abort:
        raise PackError(f"No passphrase was given. Type one, or set {_VARIABLE}.") from None


@click.group()
def pack() -> None:
    """Give out, open, send back and merge review packs.

    The passphrase is asked for, or read from AFFREVIEW_PASSPHRASE.
    """


@pack.command()
@click.argument("workspace", type=PATH)
@click.option("--reviewer", metavar="NAME", multiple=True, required=True, help="Once for each.")
@click.option("--conversations", default=40, show_default=True, help="The size of the sample.")
@click.option(
    "--overlap",
    type=click.IntRange(0, 100),
    default=50,
    show_default=True,
    help="The percentage of it that every reviewer gets.",
)
@click.option("--seed", default=0, show_default=True, help="The same seed draws the same sample.")
@click.option("--unassigned", is_flag=True, help="Leave out what is in earlier packs.")
@click.option("--mask/--no-mask", default=True, show_default=True, help="Hide personal details.")
@click.option("-o", "--output", type=PATH, default=".", help="The folder to write the packs to.")
@filter_options
def assign(
    workspace: Path,
    reviewer: tuple[str, ...],
    conversations: int,
    overlap: int,
    seed: int,
    unassigned: bool,
    mask: bool,
    output: Path,
    **conditions: Any,
) -> None:
    """Share a random sample of conversations among reviewers, a pack for each."""
    from affreview.teamwork.packs.assigning import Plan

    with opened(workspace) as database:
        chosen = as_filter(database, **conditions)
        _write(
            database, Plan(reviewer, conversations, overlap, chosen, unassigned, seed, mask), output
        )


@pack.command()
@click.argument("workspace", type=PATH)
@click.option("--reviewer", metavar="NAME", multiple=True, required=True, help="Once for each.")
@click.option(
    "--turn",
    type=(str, int),
    metavar="CONVERSATION NUMBER",
    multiple=True,
    help="A turn to send. Once for each, or use the filters.",
)
@click.option("--message", default="", metavar="TEXT", help="Shown with every turn.")
@click.option("--notes/--no-notes", default=True, help="Include verdicts and findings so far.")
@click.option("--whole", is_flag=True, help="Send whole conversations, not only the turns around.")
@click.option("--mask/--no-mask", default=True, show_default=True, help="Hide personal details.")
@click.option("-o", "--output", type=PATH, default=".", help="The folder to write the packs to.")
@filter_options
def send(
    workspace: Path,
    reviewer: tuple[str, ...],
    turn: tuple[tuple[str, int], ...],
    message: str,
    notes: bool,
    whole: bool,
    mask: bool,
    output: Path,
    **conditions: Any,
) -> None:
    """Send a list of turns to a colleague, with its notes. Only those turns are to be reviewed."""
    from affreview.teamwork.packs.assigning import ListPlan
    from affreview.workspace import conversations

    with opened(workspace) as database:
        chosen, turn_ids = as_filter(database, **conditions), []
        for reference, number in turn:
            if not (found := conversations.find(database, reference).turn(number)):
                raise PackError(f"The conversation {reference!r} has no turn {number}.")
            turn_ids.append(found.id)
        chosen = replace(chosen, turn_ids=tuple(turn_ids) or None)
        _write(database, ListPlan(reviewer, chosen, message, notes, mask, whole), output)


def _write(database: Database, plan: Plan | ListPlan, folder: Path) -> None:
    from affreview.teamwork import service

    written = service.assign(database, plan, folder, _passphrase(new=True))
    for each in written:
        emit(asdict(each))
    say(service.describe(written))


@pack.command("open")
@click.argument("file", type=PATH)
@click.argument("workspace", type=PATH, required=False)
def open_(file: Path, workspace: Path | None) -> None:
    """Make a pack's own workspace, or find the one made earlier."""
    from affreview.teamwork import service
    from affreview.teamwork.packs import contents

    contents.direction_of(file)
    result = service.open_pack(file, _passphrase(), workspace)
    emit(asdict(result))
    say(f'{"Carry on" if result.resumed else "Review it"} with: affreview "{result.workspace}"')


@pack.command("return")
@click.argument("workspace", type=PATH)
@click.option("-o", "--output", type=PATH, help="The file to write, ending in .affpack.")
@click.option("--keep", is_flag=True, help="Keep the workspace, to carry on and send it again.")
def return_(workspace: Path, output: Path | None, keep: bool) -> None:
    """Write the work done in a pack's workspace for the lead, and delete that workspace."""
    from affreview.teamwork import service
    from affreview.teamwork.packs import colleague

    with opened(workspace) as database:
        file = output or service.return_file(Path(), colleague.required(database).reviewer)
        say(service.send_back(database, file, _passphrase(new=True)))
    if not keep:
        say(service.discard(workspace))


@pack.command()
@click.argument("workspace", type=PATH)
@click.argument("files", type=PATH, nargs=-1, required=True)
def merge(workspace: Path, files: tuple[Path, ...]) -> None:
    """Take in returned packs. One that is refused does not hold up the others."""
    from affreview.teamwork.packs import merging

    with opened(workspace) as database:
        merged, refused = merging.merge_all(database, files, _passphrase())
    for each in merged:
        emit(asdict(each))
        say(each.describe())
    for error in refused.values():
        say(f"Error: {error}")
    if refused:
        sys.exit(1)


@pack.command("list")
@click.argument("workspace", type=PATH)
def list_(workspace: Path) -> None:
    """List the packs given out, and how much of each has come back."""
    from affreview.teamwork.packs import store

    with opened(workspace) as database:
        for each in store.progress(database):
            emit(each._asdict())


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--blind", is_flag=True, help="Only answers given without sight of the flags.")
@filter_options
def agreement(workspace: Path, blind: bool, **conditions: Any) -> None:
    """Say how far reviewers agree on verdicts, tags and rubric questions."""
    from affreview.masking.masker import UNMASKED
    from affreview.teamwork.exports import agreement_rows
    from affreview.workspace.filters import ExportRequest

    with opened(workspace) as database:
        request = ExportRequest(as_filter(database, **conditions), "", UNMASKED)
        found = agreement_rows(database, request, blind_only=blind).to_pylist()
    for each in found:
        emit(each)
    if not found:
        say("Nothing has two reviewers' answers yet. Give out packs that overlap, and merge them.")


COMMANDS: list[click.Command] = [pack, agreement]
