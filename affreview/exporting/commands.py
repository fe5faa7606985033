"""The export command."""

import sys
from pathlib import Path
from typing import Any

import click

from affreview.exporting.catalogue import EXPORTS
from affreview.terminal import PATH, as_filter, filter_options, say, terminal_job
from affreview.wording import counted

_LISTED = "\n".join(f"{name:<15}{export.about}" for name, export in EXPORTS.items())


@click.command(epilog=f"\b\nWHAT is one of:\n{_LISTED}")
@click.argument("workspace", type=PATH)
@click.argument("what", type=click.Choice(list(EXPORTS), case_sensitive=False), metavar="WHAT")
@click.option("-o", "--output", type=PATH, help="A file, whose extension sets the format.")
@click.option(
    "--to",
    "address",
    metavar="URL",
    help="Send langfuse scores to this server, with the keys in the variables LANGFUSE_PUBLIC_KEY "
    "and LANGFUSE_SECRET_KEY.",
)
@click.option(
    "--mask/--no-mask",
    default=None,
    help="Hide personal details and ids, or nothing. By default messages and turns are not masked, "
    "and tags, escalations and adjudicated are masked but keep the source's ids.",
)
@click.option("--conversation", help="The one that an audit is about: its id or key.")
@click.option("--signed-by", metavar="NAME", help="Who signs a period report.")
@click.option("--commentary", metavar="TEXT", default="", help="The lead's, for a period report.")
@click.option(
    "--preview",
    is_flag=True,
    help="Write no export. List the users' words that it omits, each with a code for --include.",
)
@click.option("--include", metavar="CODE", multiple=True, help="Words that you have previewed.")
@filter_options
def export(
    workspace: Path,
    what: str,
    output: Path | None,
    address: str | None,
    mask: bool | None,
    conversation: str | None,
    signed_by: str | None,
    commentary: str,
    preview: bool,
    include: tuple[str, ...],
    **conditions: Any,
) -> None:
    """Export a table, a checklist, a report or regression cases.

    Tables go to .csv, .jsonl, .parquet or .xlsx; checklists and reports to .pdf, .html, .md or
    .xlsx; tickets to .csv; the rest to .json, .jsonl or .yaml. Without -o they go to standard
    output, as Markdown, CSV or JSON Lines.
    """
    from affreview.documents import tables
    from affreview.exporting import service
    from affreview.workspace.access import open_for_reading

    if address is not None and (output or preview):
        raise click.UsageError("--to cannot be combined with -o or --preview.")
    with open_for_reading(workspace) as database:
        chosen = as_filter(database, **conditions)
        order = service.ExportOptions(
            what, chosen, mask, conversation, signed_by, commentary, include
        )
        if preview:
            listed = service.preview(database, order).words
            tables.write_lines([each._asdict() for each in listed], sys.stdout.buffer)
            say(f"The user's words are omitted from {counted(len(listed), 'conversation')}.")
        elif address is not None:
            from affreview.exporting.langfuse import Server

            with terminal_job() as job:
                sent = service.to_langfuse(database, order, Server(address), job)
            say(sent)
        elif output:
            say(service.to_file(database, order, output))
        elif left_out := service.to_stream(database, order, sys.stdout.buffer):
            say(left_out)


COMMANDS = [export]
