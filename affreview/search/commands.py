"""The commands for search and themes."""

from __future__ import annotations

import sys
from contextlib import closing
from pathlib import Path

import click

from affreview.errors import ModelError
from affreview.jobs import Progress
from affreview.records import Flag, Side
from affreview.terminal import PATH, emit, opened, say, terminal_job

_mask_option = click.option("--mask", is_flag=True, help="Hide personal details.")


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("text")
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option(
    "--side",
    type=click.Choice([*map(str, Side)], case_sensitive=False),
    help="Search only what users said, or only the replies.",
)
@_mask_option
def search(workspace: Path, text: str, limit: int, side: str | None, mask: bool) -> None:
    """Find turns by the meaning of what the user or the bot said.

    Writes rows of the turns export, best first, each with its similarity to TEXT.
    """
    from affreview.search.query_reader import QueryReader

    with closing(QueryReader()) as reader:
        reader.start()  # first, since the model takes longer to load than all the rest
        from affreview.search.service import write_matches

        with opened(workspace) as database:
            stream, only = sys.stdout.buffer, Side(side) if side else None
            caveats = write_matches(
                database, text, stream, limit=limit, side=only, mask=mask, started=reader
            )
    for caveat in caveats:
        say(caveat)


@click.command()
@click.argument("workspace", type=PATH)
@click.option(
    "--flag",
    type=click.Choice([*map(str, Flag)], case_sensitive=False),
    help="Group the turns with this flag, and not those with findings.",
)
@click.option("--tag", metavar="NAME", help="Only the findings with this tag.")
@_mask_option
def themes(workspace: Path, flag: str | None, tag: str | None, mask: bool) -> None:
    """Group findings or flagged turns by meaning, largest group first."""
    from affreview.search.service import list_themes

    if flag and tag:
        raise click.UsageError("Give --flag or --tag, not both.")
    with opened(workspace) as database:
        rows, summary = list_themes(database, Flag(flag) if flag else None, tag, mask=mask)
    for row in rows:
        emit(row)
    say(summary)


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("model", required=False)
@click.option("--download", is_flag=True, help="Fetch MODEL if it is not on this computer.")
@click.option("--screener", is_flag=True, help="Go back to the screener's vectors.")
def embed(workspace: Path, model: str | None, download: bool, screener: bool) -> None:
    """Search by a sentence-transformers MODEL, a name or a folder, and have it read the turns.

    A multilingual one also finds the turns that the screener leaves out. With no MODEL, the one
    in use reads what is new, and the screener reads long replies to the end. Ctrl+C pauses; run it
    again to resume.
    """
    from affreview.detectors import whole_replies
    from affreview.search import embedding
    from affreview.search.embedding import Embedder
    from affreview.search.indexing import index

    if screener and (model or download):
        raise click.UsageError("Give a model or --screener, not both.")
    with opened(workspace, lasting=True) as database:
        if screener:
            embedding.use_screener(database)
            say("Search goes by the screener's vectors.")
            return
        name = embedding.located(model) if model else embedding.current_space(database).model
        with terminal_job() as job:
            replies = 0 if model else whole_replies.read(database, job)
        if replies:
            say(f"Long replies read to the end: {replies:,}.")
        if not name and replies:
            return
        if not name:
            raise ModelError("The screener has nothing left to read. Name another model.")
        with Embedder(name, download=download) as embedder, terminal_job() as job:
            job.report(Progress(f"Loading {name}"))
            space = embedding.choose_model(database, name, embedder)
            indexed = index(database, space, embedder, job)
        say(f"{indexed} Search goes by {name}.")


COMMANDS: list[click.Command] = [search, themes, embed]
