"""Commands for search, themes, learning and training."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from affreview.errors import ModelError
from affreview.jobs import Progress
from affreview.records import Flag
from affreview.terminal import PATH, emit, say, status_line, terminal_job
from affreview.terminal_workspaces import opened

_mask_option = click.option("--mask", is_flag=True, help="Hide personal details.")


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("text")
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@_mask_option
def search(workspace: Path, text: str, limit: int, mask: bool) -> None:
    """Find turns by the meaning of what the user said.

    Writes rows of the turns export, best first, each with its similarity to TEXT.
    """
    from affreview.search.service import write_matches

    with opened(workspace) as database:
        for caveat in write_matches(database, text, sys.stdout.buffer, limit=limit, mask=mask):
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
    in use reads what is new. Ctrl+C pauses; run it again to resume.
    """
    from affreview.search import embedding
    from affreview.search.embedding_embedder import Embedder
    from affreview.search.indexing import index

    if screener and (model or download):
        raise click.UsageError("Give a model or --screener, not both.")
    with opened(workspace, lasting=True) as database:
        if screener:
            embedding.use_screener(database)
            say("Search goes by the screener's vectors.")
            return
        if not (name := embedding.located(model) if model else embedding.current(database).model):
            raise ModelError("Search goes by the screener, which a scan runs. Name another model.")
        with Embedder(name, download=download) as embedder, terminal_job() as job:
            job.report(Progress(f"Loading {name}"))
            space = embedding.choose(database, name, embedder)
            indexed = index(database, space, embedder, job)
        say(f"{indexed} Search goes by {name}.")


@click.command()
@click.argument("workspace", type=PATH)
@click.option(
    "--order",
    type=click.Choice(["learnt", "fixed"], case_sensitive=False),
    help="Let verdicts re-rank the queue, or keep it in the fixed order.",
)
@click.option(
    "--screener",
    type=click.Choice(["tuned", "shipped"], case_sensitive=False),
    help="Scan with the screener that `train` had adopted, or with the shipped one.",
)
@click.option(
    "--read",
    type=click.IntRange(0),
    metavar="N",
    help="Have the exchange model read at most N more replies, and not all that are left.",
)
def learning(workspace: Path, order: str | None, screener: str | None, read: int | None) -> None:
    """Learn from the verdicts so far, and say what is in use and how often flags were right.

    The exchange model first reads the replies that it has not yet. Ctrl+C pauses; run it again
    to resume.
    """
    from dataclasses import asdict

    from affreview.inference import catalogue
    from affreview.learning import labels
    from affreview.learning import service as learning_service
    from affreview.learning.service_learning import learn
    from affreview.scanning import screeners
    from affreview.workspace import learnt

    with opened(workspace, lasting=True) as database:
        if screener:
            screeners.switch(database, tuned=screener == "tuned")
        if order:
            learning_service.switch(database, on=order == "learnt")
        with terminal_job() as job:
            learn(database, job, most_read=0 if screener and read is None else read)
        outcome, flags = learning_service.outcome(database), labels.count(database)
        state = {
            "re_ranking": learning_service.is_on(database),
            "order": "learnt" if outcome.adopted else "fixed",
            **asdict(outcome),
            "screener": "tuned" if screeners.in_use(database).tuned else "shipped",
            "exchange_vectors": learnt.counts(database)[1],
            "flags": [each._asdict() for each in flags],
        }
        emit(state)
        say(f"{learning_service.describe(database)}\n{learning_service.describe_vectors(database)}")
        if not catalogue.exchange().installed:
            say("Get it with: affreview models download exchange")
        say(screeners.describe(database))
    if flags:
        say("\nHow often each flag was right, of those that were checked:")
    for each in flags:
        say("{:<26}{:<14}{}".format(*each.cells).rstrip())


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--epochs", type=click.IntRange(1, 50), default=2, show_default=True)
def train(workspace: Path, epochs: int) -> None:
    """Fine-tune the screener on the team's verdicts, and write a GGUF beside the workspace.

    Scans use it only if it beats the screener in use on held-out conversations.
    """
    from affreview.training import service as training

    with opened(workspace, lasting=True) as database, status_line() as show:
        try:
            trained = training.train(database, epochs, show)
        except KeyboardInterrupt:  # which for other commands is a pause
            raise ModelError("Training was stopped. The screener in use is unchanged.") from None
    emit(trained.record())
    say(str(trained))


COMMANDS = [search, themes, embed, learning, train]
