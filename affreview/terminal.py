"""Standard error is for people, and standard output is for data."""

import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from types import FrameType

import click

from affreview.jobs import JobContext, Progress

EXIT_IN_USE = 3
EXIT_FOUND = 4  # a check ran, and found what it looks for
EXIT_INTERRUPTED = 130

PATH = click.Path(path_type=Path)

_SECONDS_BETWEEN_LOG_LINES = 10
_WIDTH = 78


def harmless(text: str) -> str:
    """Text from a log or a model must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)


def say(text: str) -> None:
    click.echo(harmless(text), err=True)


def emit(row: Mapping[str, object]) -> None:
    """One line of JSON Lines, in ASCII, which no log can steer a terminal with."""

    def plain(value: object) -> str:
        return value.isoformat() if isinstance(value, datetime) else str(value)

    click.echo(json.dumps(row, default=plain))


@contextmanager
def stopping_on_termination() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl+C does, so that work is saved and drafts are deleted."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not interrupt the closing
            on_ctrl_c = signal.getsignal(signal.SIGINT)
            (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(number, frame)

    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) is signal.SIG_DFL  # nohup ignores SIGHUP
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            sys.exit(128 + received[0])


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


@contextmanager
def terminal_job() -> Iterator[JobContext]:
    """A job whose progress goes to the status line."""
    with status_line() as show:

        def report(progress: Progress) -> None:
            show("" if progress.stalled else progress.text)
            if progress.stalled:
                say(progress.text)

        yield JobContext(report)
