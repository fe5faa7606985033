"""The command that tunes the screener on a workspace's verdicts."""

from __future__ import annotations

from pathlib import Path

import click

from affreview.errors import ModelError
from affreview.terminal import PATH, emit, opened, say, status_line


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--epochs", type=click.IntRange(1, 50), default=2, show_default=True)
def train(workspace: Path, epochs: int) -> None:
    """Fine-tune the screener on the team's verdicts, and write a GGUF beside the workspace.

    Scans use it only if it beats the screener in use on held-out conversations.
    """
    from affreview.training import service

    with opened(workspace, lasting=True) as database, status_line() as show:
        try:
            trained = service.train(database, epochs, show)
        except KeyboardInterrupt:  # which for other commands is a pause
            raise ModelError("Training was stopped. The screener in use is unchanged.") from None
    emit(trained.record())
    say(str(trained))


COMMANDS: list[click.Command] = [train]
