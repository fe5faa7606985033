"""The judge on the command line: options of `scan`, and two commands of its own."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from affreview.cli.terminal import harmless, say, status_line

if TYPE_CHECKING:
    from affreview.operations.judging import Choice

MODEL_HELP = "A catalogue name, a GGUF file, or a server's URL with any #model after it."

questions_option = click.option(
    "--questions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own edit of the judge's questions.",
)


def chosen(model: str, questions: Path | None) -> Choice:
    from affreview.operations.judging import Choice

    choice = Choice(model, questions)
    if warning := choice.warning():
        say(f"Warning: {warning}")
    return choice


@click.command()
@click.argument("model")
@questions_option
def check(model: str, questions: Path | None) -> None:
    """Give a judge the quick built-in check. Exits with 1 if it fails."""
    from affreview.operations.judging import Choice

    with status_line() as show:
        result = Choice(model, questions).check(show)
    click.echo(harmless(result.sentence))
    sys.exit(not result.passed)


@click.command()
def questions() -> None:
    """Print the judge's questions, to save, edit and pass to --questions."""
    from affreview.models.judge import QUESTIONS

    click.echo(QUESTIONS.read_bytes(), nl=False)


@click.command()
@click.argument("workspace", type=click.Path(path_type=Path))
@click.argument("conversation")
@click.argument("turn", type=int)
@click.option("--judge", metavar="MODEL", required=True, help=MODEL_HELP)
@click.option("--draft", is_flag=True, help="Draft a better reply instead.")
@questions_option
def explain(
    workspace: Path, conversation: str, turn: int, judge: str, draft: bool, questions: Path | None
) -> None:
    """Have a judge say what a reply missed. Its quotes are checked against the log."""
    from affreview.workspace import conversations
    from affreview.workspace.database import Database

    with Database(workspace) as database:
        found = conversations.find(database, conversation)
    choice = chosen(judge, questions)
    click.echo(harmless(choice.draft(found, turn) if draft else choice.explain(found, turn).text))
