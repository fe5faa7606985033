"""The scan command."""

from contextlib import ExitStack
from pathlib import Path

import click

from affreview.scanning import commands_judging
from affreview.terminal import PATH, say, terminal_job
from affreview.terminal_workspaces import opened


@click.command("scan")
@click.argument("workspace", type=PATH)
@click.option("--judge", metavar="MODEL", help=f"A second reader. {commands_judging.MODEL_HELP}")
@click.option("--judge-turns", type=click.IntRange(1), help="The most turns that it reads.")
@click.option("--judge-minutes", type=click.FloatRange(0, min_open=True), help="How long it reads.")
@commands_judging.questions_option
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

    With no budget, a judge reads every turn, the most promising first.
    """
    from affreview.inference.judge.judge import is_server
    from affreview.scanning import judging_judging, service_scanning
    from affreview.scanning.cluster import connection

    if not judge and (judge_turns or judge_minutes or questions):
        raise click.UsageError("Name the judge too, with --judge MODEL.")
    # A judge on the cluster need not be on this computer, so it is not looked for here.
    on_nodes = judge if ray is not None and judge and not is_server(judge) else None
    choose = judging_judging.Choice if on_nodes else commands_judging.chosen
    choice = choose(judge, questions) if judge else None
    with opened(workspace, lasting=True) as database, ExitStack() as cleanup:
        screeners = judges = None
        if ray is not None:
            nodes = cleanup.enter_context(connection.connected(ray, database))
            say(f"Warning: {connection.warning(ray)}")
            screeners = nodes.screeners()
            judges = nodes.judges(on_nodes, questions) if on_nodes else None
        with terminal_job() as job:
            scanned = service_scanning.scan(database, job, cluster=screeners)
        say(service_scanning.outcome(scanned))
        if choice:
            budget = judging_judging.Budget(judge_turns, judge_minutes)
            with terminal_job() as job:
                judged = choice.read(database, budget, job, cluster=judges)
            say("\n".join(judging_judging.outcome(judged)))


COMMANDS = [scan_]
