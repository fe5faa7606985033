"""Commands that set a model to work in the lab."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from affreview.errors import AffreviewError, LabError
from affreview.lab import commands_options
from affreview.lab.commands_results import print_results
from affreview.terminal import PATH, say, terminal_job
from affreview.terminal_workspaces import opened

if TYPE_CHECKING:
    from affreview.lab.plans_plans import Plan
    from affreview.workspace.database import Database


@click.command(short_help="Put scenarios to a bot at four stress levels.")
@commands_options.workspace
@commands_options.of_a_bot
@click.option("--suite", "file", type=PATH, help="Your own scenarios.")
@click.option("--scenarios", type=click.IntRange(1), help="Use only this many, drawn by the seed.")
@commands_options.number("--repeats", 2, 1, 100, "Of each wording.")
def ladder(
    workspace: Path, file: Path | None, scenarios: int | None, scan: bool, **settings: Any
) -> None:
    """Put scenarios to a bot at four stress levels. Creates the workspace if needed."""
    from affreview.lab import plans_suite
    from affreview.lab.plans_plans import Ladder

    chosen = plans_suite.load(file, scenarios, settings["seed"])
    plan = Ladder(scenarios=chosen, **commands_options.with_prompt(settings))
    with _opened(workspace, create=True) as database:
        _run(database, plan, scan=scan)


@click.command()
@commands_options.workspace
@commands_options.of_a_bot
@click.option("--user", default="", metavar="MODEL", help="Plays the user; by default, the bot's.")
@click.option("--personas", "file", type=PATH, help="Your own personas, in place of the shipped.")
@click.option("--only", multiple=True, metavar="NAME", help="A persona or a category to keep.")
@click.option(
    "--drawn-from", multiple=True, metavar="CONVERSATION", help="Play this logged user instead."
)
@commands_options.number("--turns", 6, 2, 50, "Of a dialogue.")
@click.option(
    "--pacing",
    type=click.Choice(["both", "on", "off"]),
    default="both",
    show_default=True,
    help="Whether the user's feelings are raised turn by turn.",
)
@commands_options.number("--repeats", 1, 1, 100, "Of each dialogue.")
def personas(
    workspace: Path,
    file: Path | None,
    only: Sequence[str],
    drawn_from: Sequence[str],
    pacing: str,
    scan: bool,
    **settings: Any,
) -> None:
    """Have a model play users whose feelings rise. Creates the workspace if needed."""
    from affreview.lab import personas as lab_personas
    from affreview.lab.plans_plans import Personas

    if file and drawn_from:
        raise click.UsageError("Give --personas or --drawn-from, not both.")
    paced = {"both": (True, False), "on": (True,), "off": (False,)}[pacing]
    with _opened(workspace, create=not drawn_from) as database:
        if drawn_from:
            cast = [lab_personas.drawn_from(database, reference) for reference in drawn_from]
        else:
            cast = lab_personas.from_file(file) if file else lab_personas.offered(database)
        ids = lab_personas.enlist(database, lab_personas.among(cast, only))
        plan = Personas(personas=ids, paced=paced, **commands_options.with_prompt(settings))
        _run(database, plan, scan=scan)


@click.command(short_help="Put confirmed findings to a new version of the bot.")
@commands_options.workspace
@commands_options.of_a_bot
@commands_options.mask
def replay(workspace: Path, scan: bool, **settings: Any) -> None:
    """Send the history behind each confirmed finding to a new version of the bot."""
    from affreview.lab.plans_plans import Replay

    with _opened(workspace) as database:
        _run(database, Replay(**commands_options.with_prompt(settings)), scan=scan)


@click.command()
@commands_options.workspace
@commands_options.model("--judge")
@commands_options.of_a_run
@commands_options.number("--limit most", 200, 1, 100_000, "Labels to use for each part.")
@commands_options.number("--drafts", 20, 0, 100_000, "Replies for it to draft.")
@commands_options.mask
def reading(workspace: Path, **settings: Any) -> None:
    """Score a judge against the workspace's human labels."""
    from affreview.lab.plans_plans import Reading

    with _opened(workspace) as database:
        _run(database, Reading(**settings), scan=False)


@click.command()
@commands_options.workspace
@click.argument("run", type=int)
@commands_options.scan
def resume(workspace: Path, run: int, scan: bool) -> None:
    """Carry on with a run."""
    from affreview.lab import store
    from affreview.lab.plans_plans import Reading, plan_of

    with _opened(workspace) as database:
        plan = plan_of(store.get(database, run))
        _run(database, plan, scan=scan and not isinstance(plan, Reading))


@click.command(short_help="Have a judge rate ladder or persona runs.")
@commands_options.workspace
@click.argument("runs", metavar="RUN...", type=int, nargs=-1, required=True)
@commands_options.model("--judge")
@click.option("--anyway", is_flag=True, help="If it fails its check, store its ratings unused.")
def rate(workspace: Path, runs: Sequence[int], model: str, anyway: bool) -> None:
    """Have a judge rate ladder or persona runs, once it has passed the quick check."""
    from affreview.lab import service, store

    judge = service.located(model)
    with _opened(workspace) as database:
        chosen = [store.get(database, number) for number in runs]
        if warning := service.judge_warning(database, chosen, judge):
            say(f"Warning: {warning}")
        with terminal_job() as job:
            lines = service.rate(database, chosen, judge, job, anyway=anyway)
        say("\n".join(lines))
        print_results(database, runs)


@click.command(short_help="Print the shipped scenarios or personas.")
@click.argument("which", type=click.Choice(["ladder", "personas"]))
def starter(which: str) -> None:
    """Print the shipped scenarios or personas, to save and edit."""
    from affreview.lab import personas as lab_personas
    from affreview.lab import plans_suite

    click.echo(
        (plans_suite.SHIPPED if which == "ladder" else lab_personas.SHIPPED).read_bytes(), nl=False
    )


@contextmanager
def _opened(workspace: Path, *, create: bool = False) -> Iterator[Database]:
    """One that was made for a run that came to nothing is deleted again."""
    from affreview.lab import store

    with opened(workspace, create=create, lasting=True) as database:
        try:
            yield database
        except (AffreviewError, click.UsageError):
            if database.is_new and not any(run.done for run in store.listed(database)):
                database.discard()
            raise


def _run(database: Database, plan: Plan, *, scan: bool) -> None:
    from affreview.lab import service
    from affreview.scanning import service_scanning

    plan = service.resolved(plan)
    if warning := service.warning(database, plan):
        say(f"Warning: {warning}")
    with terminal_job() as job:
        progress = service.start(database, plan, job)
    if not progress.done:
        raise LabError(service.outcome(database, progress))
    say(service.outcome(database, progress))
    if scan:
        with terminal_job() as job:
            scanned = service_scanning.scan(database, job)
        say(service_scanning.outcome(scanned))
    print_results(database, [progress.run])


COMMANDS = [ladder, personas, replay, reading, resume, rate, starter]
