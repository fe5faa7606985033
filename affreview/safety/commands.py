"""Commands for escalations and their rules."""

import sys
from pathlib import Path

import click

from affreview.terminal import EXIT_FOUND, PATH, opened, say
from affreview.wording import counted


@click.command("escalations")
@click.argument("workspace", type=PATH)
@click.option("--overdue", is_flag=True, help="Only those that are past their due time.")
@click.option("--mask", is_flag=True, help="Give pseudonyms in place of ids.")
def list_escalations(workspace: Path, overdue: bool, mask: bool) -> None:
    """List the open escalations, most pressing first. Exits with 4 if it lists any."""
    from affreview.safety import service
    from affreview.workspace import inventory

    with opened(workspace) as database:
        found = service.write_open(database, sys.stdout.buffer, overdue_only=overdue, mask=mask)
        say(f"{counted(found.open, 'escalation')} open, {found.overdue:,} overdue.")
        overview = inventory.overview(database)
        for why, unknown in (
            ("Not scanned yet", overview.not_scanned),
            ("In an unknown language, or failed by the screener", overview.unscreened),
        ):
            if unknown:
                say(f"{why}, and so unseen by most rules: {counted(unknown, 'turn')}.")
    sys.exit(EXIT_FOUND if found.listed else 0)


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
