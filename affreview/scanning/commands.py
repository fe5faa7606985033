"""The `affreview models` commands."""

import sys
from pathlib import Path

import click

from affreview.scanning.commands_judging import questions_option
from affreview.terminal import harmless, say, status_line, terminal_job


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List, download, check and remove models."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@models.command("list")
def list_() -> None:
    """Show the catalogue, what fits this computer and what is installed."""
    from affreview.inference import catalogue, hardware
    from affreview.scanning.models import describe, state

    machine = hardware.detect()
    for entry in (*catalogue.entries(), catalogue.exchange()):
        fit = entry.fit(machine.gpu_memory, machine.ram)
        click.echo(
            f"{entry.name:<14}{entry.gigabytes:>5.2f} GB   {entry.licence:<13}{fit:<19}"
            f"{state(entry)}\n{'':<14}{entry.meant_for}. {entry.measured}"
        )
    say(f"\n{describe(machine)}\nGet a model with: affreview models download NAME")


@models.command()
@click.argument("name")
def download(name: str) -> None:
    """Download a model from Hugging Face. Ctrl+C pauses; run it again to resume."""
    from affreview.inference import catalogue
    from affreview.inference.download import hub
    from affreview.scanning import models as operations

    entry = catalogue.find(name)
    if entry.installed:
        say(f"{entry.title} is already installed.")
    else:
        say(f"Fetching {entry.title} ({entry.gigabytes:.2f} GB, {entry.licence}) from {hub()}.")
        with terminal_job() as job:
            operations.download(entry, job)
        say(f"Installed. It matches {entry.checked_against}. {entry.measured}")
    click.echo(entry.path)


@models.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a downloaded model, or an unfinished download."""
    from affreview.inference import catalogue
    from affreview.scanning import models as operations

    say(operations.remove(catalogue.find(name)))


@models.command()
@click.argument("model")
@questions_option
def check(model: str, questions: Path | None) -> None:
    """Give a judge the quick built-in check. Exits with 1 if it fails."""
    from affreview.scanning.judging_judging import Choice

    with status_line() as show:
        result = Choice(model, questions).check(show)
    click.echo(harmless(result.sentence))
    sys.exit(not result.passed)


@models.command()
def questions() -> None:
    """Print the judge's questions, to save, edit and pass to --questions."""
    from affreview.inference.judge.case_questions import QUESTIONS

    click.echo(QUESTIONS.read_bytes(), nl=False)


COMMANDS = [models]
