"""Commands for the stress lab."""

import click

from affreview.cli.lab import results, studies


@click.group()
def lab() -> None:
    """Stress a bot before a release, or benchmark a judge.

    The same command again carries on with its run. A server's key is read from AFFREVIEW_BOT_KEY,
    AFFREVIEW_USER_KEY or AFFREVIEW_JUDGE_KEY.
    """


for command in (*studies.COMMANDS, *results.COMMANDS):
    lab.add_command(command)

COMMANDS: list[click.Command] = [lab]
