"""Commands for the stress lab."""

import click

from affreview.lab import commands, commands_results


@click.group()
def lab() -> None:
    """Stress a bot before a release, or benchmark a judge.

    The same command again carries on with its run. A server's key is read from AFFREVIEW_BOT_KEY,
    AFFREVIEW_USER_KEY or AFFREVIEW_JUDGE_KEY.
    """


for command in (*commands.COMMANDS, *commands_results.COMMANDS):
    lab.add_command(command)

COMMANDS: list[click.Command] = [lab]
