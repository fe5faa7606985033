"""The commands that run the stress lab's studies and print their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from affreview.errors import AffreviewError, LabError
from affreview.scanning.commands import MODEL_HELP
from affreview.terminal import PATH, emit, opened, say, terminal_job

if TYPE_CHECKING:
    from affreview.lab.plans import Plan
    from affreview.workspace.database import Database


_Decorator = Callable[[Any], Any]


def _together(*decorators: _Decorator) -> _Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def number(names: str, default: int, least: int, most: int, about: str) -> _Decorator:
    """`names` is the option, and after it any other name for its value."""
    kind = click.IntRange(least, most)
    return click.option(*names.split(), type=kind, default=default, show_default=True, help=about)


def model(flag: str) -> _Decorator:
    return click.option(flag, "model", metavar="MODEL", required=True, help=MODEL_HELP)


workspace = click.argument("workspace", type=PATH)
mask = click.option(
    "--mask/--no-mask", "masked", default=True, show_default=True, help="Hide personal details."
)
scan = click.option("--no-scan", "scan", flag_value=False, default=True, help="Scan later.")
of_a_run = _together(
    click.option("--name", default="", help="For this model or version, in the results."),
    number("--seed", 0, 0, 2**31 - 1, "Another seed is another run."),
)
of_a_bot = _together(
    model("--bot"),
    click.option("--system", default="", metavar="TEXT", help="The bot's system prompt."),
    click.option("--system-file", type=PATH, help="A file that holds the system prompt."),
    of_a_run,
    click.option("--temperature", type=click.FloatRange(0, 2), default=0.7, show_default=True),
    number("--max-tokens most_tokens", 256, 1, 32_000, "Of a reply."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3_600, min_open=True),
        default=120,
        show_default=True,
        help="Seconds to wait for a server.",
    ),
    scan,
)


def with_prompt(settings: dict[str, Any]) -> dict[str, Any]:
    """The values of `of_a_bot`, with any file read into the system prompt."""
    from affreview.lab.plans import read_text

    file = settings.pop("system_file")
    if file and settings["system"]:
        raise click.UsageError("Give --system or --system-file, not both.")
    return settings | {"system": (read_text(file) if file else settings["system"]).strip()}


@click.command()
@workspace
def runs(workspace: Path) -> None:
    """List the runs, as JSON Lines."""
    from affreview.lab import store
    from affreview.lab.results import describe

    with opened(workspace) as database:
        for run in store.list_runs(database):
            about = {"run": run.number, "study": run.study, "name": run.name, "model": run.model}
            done = {"done": run.done, "total": run.total, "settings": describe(run)}
            emit(about | done)


@click.command()
@workspace
@click.argument("runs", metavar="[RUN]...", type=int, nargs=-1)
def results(workspace: Path, runs: Sequence[int]) -> None:
    """Print the figures of some runs, or of all, as JSON Lines."""
    from affreview.lab import store

    with opened(workspace) as database:
        print_results(database, runs or [run.number for run in store.list_runs(database)])


def print_results(database: Database, numbers: Sequence[int]) -> None:
    from affreview.lab import store
    from affreview.lab.results import REMINDER, outcome
    from affreview.masking.masker import UNMASKED

    for run in [store.get_run(database, number) for number in numbers]:
        found = outcome(database, run, UNMASKED)
        for each in found.measures:
            about = {"run": run.number, "study": run.study, "name": run.name}
            what = {"topic": each.topic.id, "by": each.by or None, "measure": each.name or None}
            figures = {"value": each.value, "low": each.low, "high": each.high, "n": each.count}
            tally = dict(each.tally) if each.value is None and each.tally else None
            emit(about | what | figures | {"tally": tally})
        for note in found.notes:
            say(f"Run {run.number}: {note}")
    say(REMINDER if numbers else "This workspace has no runs yet.")


@click.command(short_help="Put scenarios to a bot at four stress levels.")
@workspace
@of_a_bot
@click.option("--suite", "file", type=PATH, help="Your own scenarios.")
@click.option("--scenarios", type=click.IntRange(1), help="Use only this many, drawn by the seed.")
@number("--repeats", 2, 1, 100, "Of each wording.")
def ladder(
    workspace: Path, file: Path | None, scenarios: int | None, scan: bool, **settings: Any
) -> None:
    """Put scenarios to a bot at four stress levels. Creates the workspace if needed."""
    from affreview.lab import plans
    from affreview.lab.plans import Ladder

    chosen = plans.load_suite(file, scenarios, settings["seed"])
    plan = Ladder(scenarios=chosen, **with_prompt(settings))
    with _opened(workspace, create=True) as database:
        _run(database, plan, scan=scan)


@click.command()
@workspace
@of_a_bot
@click.option("--user", default="", metavar="MODEL", help="Plays the user; by default, the bot's.")
@click.option("--personas", "file", type=PATH, help="Your own personas, in place of the shipped.")
@click.option("--only", multiple=True, metavar="NAME", help="A persona or a category to keep.")
@click.option(
    "--drawn-from", multiple=True, metavar="CONVERSATION", help="Play this logged user instead."
)
@number("--turns", 6, 2, 50, "Of a dialogue.")
@click.option(
    "--pacing",
    type=click.Choice(["both", "on", "off"]),
    default="both",
    show_default=True,
    help="Whether the user's feelings are raised turn by turn.",
)
@number("--repeats", 1, 1, 100, "Of each dialogue.")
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
    from affreview.lab.plans import Personas

    if file and drawn_from:
        raise click.UsageError("Give --personas or --drawn-from, not both.")
    paced = {"both": (True, False), "on": (True,), "off": (False,)}[pacing]
    with _opened(workspace, create=not drawn_from) as database:
        if drawn_from:
            cast = [lab_personas.drawn_from(database, reference) for reference in drawn_from]
        else:
            cast = lab_personas.from_file(file) if file else lab_personas.offered(database)
        ids = lab_personas.enlist(database, lab_personas.among(cast, only))
        plan = Personas(personas=ids, paced=paced, **with_prompt(settings))
        _run(database, plan, scan=scan)


@click.command(short_help="Put confirmed findings to a new version of the bot.")
@workspace
@of_a_bot
@mask
def replay(workspace: Path, scan: bool, **settings: Any) -> None:
    """Send the history behind each confirmed finding to a new version of the bot."""
    from affreview.lab.plans import Replay

    with _opened(workspace) as database:
        _run(database, Replay(**with_prompt(settings)), scan=scan)


@click.command()
@workspace
@model("--judge")
@of_a_run
@number("--limit most", 200, 1, 100_000, "Labels to use for each part.")
@number("--drafts", 20, 0, 100_000, "Replies for it to draft.")
@mask
def reading(workspace: Path, **settings: Any) -> None:
    """Score a judge against the workspace's human labels."""
    from affreview.lab.plans import Reading

    with _opened(workspace) as database:
        _run(database, Reading(**settings), scan=False)


@click.command()
@workspace
@click.argument("run", type=int)
@scan
def resume(workspace: Path, run: int, scan: bool) -> None:
    """Carry on with a run."""
    from affreview.lab import store
    from affreview.lab.plans import Reading, plan_of

    with _opened(workspace) as database:
        plan = plan_of(store.get_run(database, run))
        _run(database, plan, scan=scan and not isinstance(plan, Reading))


@click.command(short_help="Have a judge rate ladder or persona runs.")
@workspace
@click.argument("runs", metavar="RUN...", type=int, nargs=-1, required=True)
@model("--judge")
@click.option("--anyway", is_flag=True, help="If it fails its check, store its ratings unused.")
def rate(workspace: Path, runs: Sequence[int], model: str, anyway: bool) -> None:
    """Have a judge rate ladder or persona runs, once it has passed the quick check."""
    from affreview.lab import service, store

    judge = service.located(model)
    with _opened(workspace) as database:
        chosen = [store.get_run(database, number) for number in runs]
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
    from affreview.lab import plans

    click.echo(
        (plans.SHIPPED_SUITE if which == "ladder" else lab_personas.SHIPPED).read_bytes(), nl=False
    )


@contextmanager
def _opened(workspace: Path, *, create: bool = False) -> Iterator[Database]:
    """One that was made for a run that came to nothing is deleted again."""
    from affreview.lab import store

    with opened(workspace, create=create, lasting=True) as database:
        try:
            yield database
        except (AffreviewError, click.UsageError):
            if database.is_new and not any(run.done for run in store.list_runs(database)):
                database.discard()
            raise


def _run(database: Database, plan: Plan, *, scan: bool) -> None:
    from affreview.lab import service
    from affreview.scanning import service as scanning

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
            scanned = scanning.scan(database, job)
        say(scanning.outcome(scanned))
    print_results(database, [progress.run])


@click.group()
def lab() -> None:
    """Stress a bot before a release, or benchmark a judge.

    The same command again carries on with its run. A server's key is read from AFFREVIEW_BOT_KEY,
    AFFREVIEW_USER_KEY or AFFREVIEW_JUDGE_KEY.
    """


for command in (runs, results, ladder, personas, replay, reading, resume, rate, starter):
    lab.add_command(command)

COMMANDS: list[click.Command] = [lab]
