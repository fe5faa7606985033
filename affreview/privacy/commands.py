"""Commands for masking, erasure, backups and the trail."""

from datetime import datetime
from pathlib import Path

import click

from affreview.errors import ReviewError
from affreview.terminal import EXIT_FOUND, PATH, emit, opened, say


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--conversation", help="The source's id, or the key if that is ambiguous.")
@click.option("--user", metavar="ID", help="Every conversation with this user_id.")
@click.option(
    "--before",
    metavar="DATE",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Every conversation that began before this day, in UTC.",
)
@click.option("--yes", is_flag=True, help="Go ahead. Without it, only say what would be erased.")
@click.option(
    "--despite-risk", is_flag=True, help="With --yes: also erase open escalations and unread risk."
)
def erase(
    workspace: Path,
    conversation: str | None,
    user: str | None,
    before: datetime | None,
    yes: bool,
    despite_risk: bool,
) -> None:
    """Erase for good, from the backups too. Lists what it cannot reach, as JSON Lines."""
    from affreview.privacy import service

    given = [each for each in (conversation, user, before) if each is not None]
    if len(given) != 1 or not all(given):
        raise click.UsageError("Give one of --conversation, --user and --before.")
    selection = service.Selection(conversation, user, before.date() if before else None)
    if not yes:
        with opened(workspace) as database:
            forecast = service.forecast(database, selection)
        say("\n".join([forecast.text, *forecast.files, *forecast.unresolved]))
        raise ReviewError("Nothing was erased. Erasure cannot be undone; to go ahead, add --yes.")
    try:
        outcome = service.erase(workspace, selection, despite_risk=despite_risk)
    except service.UnresolvedRiskError as error:
        advice = "Deal with them first. To erase them all the same, add --despite-risk."
        raise ReviewError(f"{error}\n{advice}") from error
    cleared = [f"Cleared {backup}" for backup in outcome.backups]
    say("\n".join([outcome.sentence(), *cleared, *outcome.details()]))
    for leftover in outcome.leftovers:
        emit(leftover._asdict())


@click.command()
@click.argument("workspace", type=PATH)
@click.option("-o", "--output", type=PATH, help="A .affbackup file, or a folder to put one in.")
def backup(workspace: Path, output: Path | None) -> None:
    """Save a copy of the workspace. Without -o it goes in a folder beside it."""
    from affreview.privacy.backups import back_up

    with opened(workspace) as database:
        path = back_up(database, output)
    say(f"Backed up to {path}.")
    emit({"backup": path})


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("backup", type=PATH)
def restore(workspace: Path, backup: Path) -> None:
    """Put a backup in the workspace's place. What it replaces is kept as another backup."""
    from affreview.privacy import backups

    say(backups.restore(workspace, backup))


@click.command()
@click.argument("file", metavar="WORKSPACE|TRAIL", type=PATH)
@click.option("--head", metavar="HASH", help="An earlier last hash, such as a signed report's.")
@click.pass_context
def verify(context: click.Context, file: Path, head: str | None) -> None:
    """Check the audit trail, or an exported one. Exits with 4 if it was changed."""
    from affreview.privacy.verification import verify_file

    found = verify_file(file, head)
    say("\n".join(found.lines()))
    facts = {"entries": found.entries, "head": found.head.hash, "problems": found.problems}
    emit({"intact": not found.problems, **facts})
    if found.problems:
        context.exit(EXIT_FOUND)


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--hide", metavar="TERM", multiple=True, help="Always mask this word or phrase.")
@click.option("--keep", metavar="TERM", multiple=True, help="Never mask it.")
@click.option("--drop", metavar="TERM", multiple=True, help="Take it off both lists.")
@click.option("--preview", metavar="TEXT", help="Print this text as it would be masked.")
def masking(
    workspace: Path,
    hide: tuple[str, ...],
    keep: tuple[str, ...],
    drop: tuple[str, ...],
    preview: str | None,
) -> None:
    """Show or change the team's own terms for masking, or try them on a text."""
    from affreview.workspace.masking import amended, masker, store_terms, terms

    with opened(workspace) as database:
        store_terms(database, chosen := amended(terms(database), hide, keep, drop))
        shown = {} if preview is None else {"preview": masker(database).text(preview)}
    emit({"hide": chosen.hide, "keep": chosen.keep, **shown})


COMMANDS: list[click.Command] = [erase, backup, restore, verify, masking]
