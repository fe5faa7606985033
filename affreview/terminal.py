"""What all commands share: output, progress, exit statuses, filter options and opening a workspace.

Standard error is for people, and standard output is for data. DuckDB is imported only when a
workspace is opened.
"""

from __future__ import annotations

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
from typing import TYPE_CHECKING, Any

import click

from affreview.emotions import EMOTIONS
from affreview.jobs import JobContext, Progress
from affreview.records import Among, Flag, Verdict

if TYPE_CHECKING:
    from affreview.workspace.database import Database
    from affreview.workspace.filters import Filter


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


def opened(workspace: Path, *, create: bool = False, lasting: bool = False) -> Database:
    """Also while the window has it open. A `lasting` command may run for many minutes."""
    from affreview.workspace.access import open_database

    return open_database(workspace, create=create, lasting=lasting)


_UNREAD = "unread"


def one_of(*values: str) -> click.Choice[str]:
    return click.Choice([*map(str, values)], case_sensitive=False)


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    day = click.DateTime(["%Y-%m-%d"])
    options = [
        click.option("--flag", type=one_of(*Flag), help="Only turns with this flag."),
        click.option(
            "--emotion", type=one_of(*EMOTIONS), metavar="NAME", help="With this emotion."
        ),
        click.option("--tag", metavar="NAME", help="With this tag."),
        click.option("--detector", metavar="NAME", help="On which this detector fires."),
        click.option("--verdict", type=one_of(*Verdict, _UNREAD), help="With this verdict."),
        click.option("--among", type=one_of(*Among), help="By what was done about risk."),
        click.option("--since", type=day, help="From this day on, in UTC."),
        click.option("--until", type=day, help="Up to and including this day."),
        click.option("--metadata", metavar="FIELD=VALUE", multiple=True, help="With this value."),
        click.option(
            "--text", default="", help="Containing these words, as in “bot: sorry | oops”."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def as_filter(
    database: Database,
    *,
    flag: str | None,
    emotion: str | None,
    tag: str | None,
    detector: str | None,
    verdict: str | None,
    among: str | None,
    since: datetime | None,
    until: datetime | None,
    metadata: tuple[str, ...],
    text: str,
) -> Filter:
    from affreview.workspace import codebook, detectors
    from affreview.workspace.filters import Filter

    pairs = [pair.partition("=") for pair in metadata]
    if not all(sign for _, sign, _ in pairs):
        raise click.BadParameter("write it as FIELD=VALUE.", param_hint="--metadata")
    return Filter(
        flag=Flag(flag) if flag else None,
        emotion=emotion,
        tag=codebook.load(database).named(tag).id if tag else None,
        detector=detectors.named(database, detector).name if detector else None,
        verdict=Verdict(verdict) if verdict and verdict != _UNREAD else None,
        unread=verdict == _UNREAD,
        among=Among(among) if among else None,
        since=since.date() if since else None,
        until=until.date() if until else None,
        metadata=tuple((field, value) for field, _, value in pairs),
        text=text,
    )
