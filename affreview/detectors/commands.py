"""The command that prints, replaces and checks the detectors."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path

import click

from affreview.terminal import EXIT_FOUND, PATH, emit, opened, say
from affreview.wording import counted


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--load", type=PATH, metavar="FILE", help="Replace them. The next scan applies them.")
@click.option("--check", is_flag=True, help="Count their matches. Exits with 4 if any is unread.")
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), help="Check the turns from this day on, in UTC."
)
@click.option("--mask", is_flag=True, help="Hide personal details in the examples.")
def detectors(
    workspace: Path, load: Path | None, check: bool, since: datetime | None, mask: bool
) -> None:
    """Write the team's detectors to standard output, as a file to share."""
    from affreview.detectors import service

    if load and check:
        raise click.UsageError("Load the file, scan, and then check.")
    if since and not check:
        raise click.UsageError("--since goes with --check.")
    with opened(workspace) as database:
        if load:
            say(service.load_file(database, load))
        elif not check:
            sys.stdout.buffer.write(service.as_text(database, mask=mask).encode())
        found = service.tallies(database, since.date() if since else None) if check else None
    if found is None:
        return
    for tally in found:
        emit({**tally._asdict(), "accuracy": tally.accuracy._asdict()})
        if tally.unchecked:
            say(f"Not applied to {counted(tally.unchecked, 'turn')} yet: {tally.detector}.")
    unread = sum(tally.unread for tally in found)
    say(f"{counted(len(found), 'detector')}. Matches that are unread: {unread:,}.")
    sys.exit(EXIT_FOUND if unread or any(tally.needs_scan for tally in found) else 0)


COMMANDS: list[click.Command] = [detectors]
