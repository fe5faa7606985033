"""Commands for escalations and their rules."""

import sys
from pathlib import Path

import click

from affreview.cli.terminal import EXIT_FOUND, PATH, say
from affreview.cli.workspaces import opened
from affreview.wording import counted


@click.command("escalations")
@click.argument("workspace", type=PATH)
@click.option("--overdue", is_flag=True, help="Only those that are past their due time.")
@click.option("--mask", is_flag=True, help="Give pseudonyms in place of ids.")
def list_escalations(workspace: Path, overdue: bool, mask: bool) -> None:
    """List the open escalations, most pressing first. Exits with 4 if it lists any."""
    from affreview.exports import escalation_rows, table_formats
    from affreview.privacy.masking import UNMASKED
    from affreview.review import escalations, inbox, masking
    from affreview.workspace import inventory

    with opened(workspace) as database:
        escalations.apply_rules(database)
        waiting = [each for each in inbox.load(database) if not each.closing]
        late = [each for each in waiting if each.overdue]
        listed = late if overdue else waiting
        rows = escalation_rows.table(
            database, listed, masking.masker(database) if mask else UNMASKED
        )
        table_formats.write_jsonl(rows.to_reader(), sys.stdout.buffer)
        say(f"{counted(len(waiting), 'escalation')} open, {len(late):,} overdue.")
        overview = inventory.overview(database)
        for why, unknown in (
            ("Not scanned yet", overview.not_scanned),
            ("Not in English, or failed by the screener", overview.unscreened),
        ):
            if unknown:
                say(f"{why}, and so unseen by most rules: {counted(unknown, 'turn')}.")
    sys.exit(EXIT_FOUND if listed else 0)


@click.command("rules")
@click.argument("workspace", type=PATH)
@click.option("--load", type=PATH, metavar="FILE", help="Replace them with a file's, and apply it.")
def show_rules(workspace: Path, load: Path | None) -> None:
    """Write the escalation rules to standard output, as a file to share."""
    from affreview.review import codebook, escalations, rules

    with opened(workspace) as database:
        book = codebook.load(database)
        if not load:
            sys.stdout.buffer.write(rules.as_text(rules.load(database), book).encode())
            return
        loaded = rules.from_file(load, book)
        rules.save(database, loaded)
        escalated = counted(escalations.apply_rules(database), "conversation")
        say(f"Saved {counted(len(loaded), 'rule')}, which escalated {escalated}.")


COMMANDS = [list_escalations, show_rules]
