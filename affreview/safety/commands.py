"""Commands for escalations and their rules."""

import sys
from pathlib import Path

import click

from affreview.terminal import EXIT_FOUND, PATH, opened, say
from affreview.wording import counted


@click.command("escalations")
@click.argument("workspace", type=PATH)
@click.option("--overdue", is_flag=True, help="Only those that are past their due time.")
@click.option(
    "--mask/--no-mask",
    default=None,
    help="Give pseudonyms in place of all ids, or hide nothing. By default the source's ids are "
    "kept, unless they are contact details.",
)
def list_escalations(workspace: Path, overdue: bool, mask: bool | None) -> None:
    """List the open escalations, most pressing first.

    Exits with 4 if it lists any, or if there are turns that nobody has screened or read.
    """
    from affreview.safety import service

    with opened(workspace) as database:
        found = service.write_open(database, sys.stdout.buffer, overdue_only=overdue, mask=mask)
    say(f"{counted(found.open, 'escalation')} open, {found.overdue:,} overdue.")
    if found.unread_risk:
        say(f"Flagged for risk, and not read yet: {counted(found.unread_risk, 'turn')}.")
    if found.unseen:
        say(
            f"Neither screened nor read, so of unknown risk: {counted(found.unseen, 'turn')}. "
            "Scan, then read what is left under Not screened."
        )
    sys.exit(EXIT_FOUND if found.listed or found.unseen else 0)


@click.command("rules")
@click.argument("workspace", type=PATH)
@click.option("--load", type=PATH, metavar="FILE", help="Replace them with a file's, and apply it.")
def show_rules(workspace: Path, load: Path | None) -> None:
    """Write the escalation rules to standard output, as a file to share."""
    from affreview.safety import service

    with opened(workspace) as database:
        if load:
            say(service.replace_rules(database, load))
        else:
            sys.stdout.buffer.write(service.rules_as_text(database).encode())


COMMANDS = [list_escalations, show_rules]
