"""The commands that scan, explain a turn and manage models."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from affreview.terminal import PATH, harmless, opened, say, terminal_job

if TYPE_CHECKING:
    from affreview.scanning.judging import Choice
    from affreview.workspace.database import Database


MODEL_HELP = "A catalogue name, a GGUF file, or a server's URL with any #model after it."

questions_option = click.option(
    "--questions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own edit of the judge's questions.",
)


def chosen(model: str, questions: Path | None) -> Choice:
    from affreview.scanning.judging import Choice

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
        found, choice = conversations.find(database, conversation), chosen(judge, questions)
        with terminal_job() as job:
            about = database, found, turn, job
            text = choice.draft(*about) if draft else choice.explain(*about).text
        click.echo(harmless(text))


@click.command("scan")
@click.argument("workspace", type=PATH)
@click.option("--judge", metavar="MODEL", help=f"A second reader. {MODEL_HELP}")
@click.option("--judge-turns", type=click.IntRange(1), help="The most turns that it reads.")
@click.option("--judge-minutes", type=click.FloatRange(0, min_open=True), help="How long it reads.")
@questions_option
@click.option(
    "--ray", metavar="ADDRESS", help="Run the models on a Ray cluster: HOST:PORT, or auto."
)
def scan_(
    workspace: Path,
    judge: str | None,
    judge_turns: int | None,
    judge_minutes: float | None,
    questions: Path | None,
    ray: str | None,
) -> None:
    """Flag the turns that are new. Ctrl+C pauses; run it again to resume.

    With no budget, a judge reads every turn, those that matter most first.
    """
    from affreview.inference.judge.judge import is_server
    from affreview.scanning import judging, service
    from affreview.scanning.cluster import connection

    if not judge and (judge_turns or judge_minutes or questions):
        raise click.UsageError("Name the judge too, with --judge MODEL.")
    # A judge on the cluster need not be on this computer, so it is not looked for here.
    on_nodes = judge if ray is not None and judge and not is_server(judge) else None
    choose = judging.Choice if on_nodes else chosen
    choice = choose(judge, questions) if judge else None
    with opened(workspace, lasting=True) as database, ExitStack() as cleanup:
        screeners = judges = None
        if ray is not None:
            nodes = cleanup.enter_context(connection.connected(ray, database))
            say(f"Warning: {connection.warning(ray)}")
            screeners = nodes.screeners()
            judges = nodes.judges(on_nodes, questions) if on_nodes else None
        with terminal_job() as job:
            scanned = service.scan(database, job, cluster=screeners)
        say(service.outcome(scanned))
        if choice:
            budget = judging.Budget(judge_turns, judge_minutes)
            with terminal_job() as job:
                judged = choice.read(database, budget, job, cluster=judges)
            say("\n".join(judging.outcome(judged)))
        elif scanned.done and sys.stderr.isatty():
            _offer_a_judge(database, scanned.done)


def _offer_a_judge(database: Database, scanned: int) -> None:
    """After a scan of the whole workspace, which is its first, unless it has had a judge."""
    from affreview.inference import hardware
    from affreview.scanning.offer import USUAL_MINUTES, best_for
    from affreview.workspace import inventory, judgements

    is_first = scanned == inventory.overview(database).turns and not judgements.current(database)
    if is_first and (offer := best_for(hardware.detect())):
        name = offer.entry.name
        say(
            f"{offer.sentence(scanned)}\nGet it with `affreview models download {name}`, and "
            f"scan with `--judge {name} --judge-minutes {USUAL_MINUTES}`."
        )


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
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
def gpu(state: str | None) -> None:
    """Let the models use a GPU, or keep them on the CPU. Without STATE, print which it is."""
    from affreview.inference import devices

    if state:
        devices.switch_gpu(state == "on")
    click.echo("off" if devices.switched_off_by() else "on")


@models.command()
@click.argument("name")
def download(name: str) -> None:
    """Download a model from Hugging Face. Ctrl+C pauses; run it again to resume."""
    from affreview.inference import catalogue
    from affreview.inference.download import hub
    from affreview.scanning import models as choosing

    entry = catalogue.find(name)
    if entry.installed:
        say(f"{entry.title} is already installed.")
    else:
        say(f"Fetching {entry.title} ({entry.gigabytes:.2f} GB, {entry.licence}) from {hub()}.")
        with terminal_job() as job:
            choosing.download(entry, job)
        say(f"Installed. It matches {entry.checked_against}. {entry.measured}")
    click.echo(entry.path)


@models.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a downloaded model, or an unfinished download."""
    from affreview.inference import catalogue
    from affreview.scanning import models as choosing

    say(choosing.remove(catalogue.find(name)))


@models.command()
@click.argument("model")
@questions_option
def check(model: str, questions: Path | None) -> None:
    """Give a judge the quick built-in check. Exits with 1 if it fails."""
    from affreview.scanning.judging import Choice

    with terminal_job() as job:
        result = Choice(model, questions).check(job)
    click.echo(harmless(result.sentence))
    sys.exit(not result.passed)


@models.command()
def questions() -> None:
    """Print the judge's questions, to save, edit and pass to --questions."""
    from affreview.inference.judge.case import QUESTIONS

    click.echo(QUESTIONS.read_bytes(), nl=False)


COMMANDS: list[click.Command] = [explain, scan_, models]
