"""Standard error, which is for people. Standard output is for data."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

EXIT_IN_USE = 3
EXIT_INTERRUPTED = 130

PATH = click.Path(path_type=Path)

_SECONDS_BETWEEN_LOG_LINES = 10
_WIDTH = 78


def harmless(text: str) -> str:
    """Text from a log or a model must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)


def say(text: str) -> None:
    click.echo(harmless(text), err=True)


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Progress, rewritten in place on a terminal. A job's log gets a line now and then."""
    live = sys.stderr.isatty()
    last = time.monotonic()

    def show(status: str) -> None:
        nonlocal last
        if live:
            click.echo(f"\r{harmless(status):<{_WIDTH}.{_WIDTH}}\r", nl=False, err=True)
        elif status and time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(status)

    try:
        yield show
    finally:
        show("")
