"""Running the command line in this process, which spares each command a second of start-up."""

import json

from click.testing import CliRunner

from affreview.app.cli import main


def do(*arguments, exits=0):
    """Run a command, given as one line or word by word, and check how it ends."""
    given = arguments[0] if len(arguments) == 1 else [*map(str, arguments)]
    result = CliRunner().invoke(main, given, catch_exceptions=False)
    assert result.exit_code == exits, result.stderr
    return result


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
