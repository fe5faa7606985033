"""The command that learns from verdicts and says what has been learnt."""

from __future__ import annotations

from pathlib import Path

import click

from affreview.terminal import PATH, emit, opened, say, terminal_job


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
    from affreview.learning import labels, service
    from affreview.learning.service import learn
    from affreview.workspace import learnt, screeners

    with opened(workspace, lasting=True) as database:
        if screener:
            screeners.switch(database, tuned=screener == "tuned")
        if order:
            service.switch(database, on=order == "learnt")
        with terminal_job() as job:
            learn(database, job, most_read=0 if screener and read is None else read)
        outcome, flags = service.outcome(database), labels.flag_accuracy(database)
        state = {
            "re_ranking": service.is_on(database),
            "order": "learnt" if outcome.adopted else "fixed",
            **asdict(outcome),
            "screener": "tuned" if screeners.in_use(database).tuned else "shipped",
            "exchange_vectors": learnt.counts(database)[1],
            "flags": [each._asdict() for each in flags],
        }
        emit(state)
        say(f"{service.describe(database)}\n{service.describe_vectors(database)}")
        if not catalogue.exchange().installed:
            say("Get it with: affreview models download exchange")
        say(screeners.describe(database))
    if flags:
        say("\nHow often each flag was right, of those that were checked:")
    for each in flags:
        say("{:<26}{:<14}{}".format(*each.cells).rstrip())


COMMANDS: list[click.Command] = [learning]
