"""The judge on the command line: the options that name one, and `explain`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from affreview.terminal import PATH, harmless, say
from affreview.terminal_workspaces import opened

if TYPE_CHECKING:
    from affreview.scanning.judging_judging import Choice

MODEL_HELP = "A catalogue name, a GGUF file, or a server's URL with any #model after it."

questions_option = click.option(
    "--questions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own edit of the judge's questions.",
)


def chosen(model: str, questions: Path | None) -> Choice:
    from affreview.scanning.judging_judging import Choice

    choice = Choice(model, questions)
    if warning := choice.warning():
        say(f"Warning: {warning}")
    return choice


@click.command()
@click.argument("workspace", type=PATH)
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

    with opened(workspace) as database:
        about = database, conversations.find(database, conversation), turn
        choice = chosen(judge, questions)
        click.echo(harmless(choice.draft(*about) if draft else choice.explain(*about).text))


COMMANDS = [explain]
