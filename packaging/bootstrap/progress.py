"""What set-up tells the person waiting. It all goes to standard error, as the app's does."""

from __future__ import annotations

import re
import shutil
import sys
import threading
import time
from typing import Self

_NINJA = re.compile(r"\s*\[(\d+)/(\d+)\] ")
_MAKE = re.compile(r"\s*\[ *(\d+)%\] ")
_PIP = re.compile(r"(?:Collecting|\s*Downloading) (?:\S*/)?([A-Za-z][\w.-]*?)(?:-\d|[^\w.-]|$)")
_LOG_INTERVAL = 30  # seconds between lines where they cannot be redrawn


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def status_of(line: str) -> str | None:
    """How far the work is, if this line of pip's or a build's output tells."""
    if match := _NINJA.match(line):
        return f"{100 * int(match[1]) // int(match[2])}%, step {match[1]} of {match[2]}"
    if match := _MAKE.match(line):
        return f"{match[1]}%"
    if match := _PIP.match(line):
        return f"fetching {match[1]}"
    if "Configuring CMake" in line:
        return "configuring"
    if "Building project" in line:
        return "compiling"
    if line.startswith("Installing collected packages"):
        return "unpacking"
    return None


class Progress:
    """A line with a step's status and its clock, which keeps running while the step is silent."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._status = "starting"
        self._redraws = sys.stderr.isatty()
        self._drawn = ""
        self._finished = threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        say(self._title)
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._clock.join()
        if self._drawn:
            self._draw("")

    def read(self, line: str) -> None:
        self._status = status_of(line) or self._status

    def _tick(self) -> None:
        started = time.monotonic()
        while not self._finished.wait(0.5 if self._redraws else _LOG_INTERVAL):
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            text = f"  {minutes}:{seconds:02}  {self._status}"
            if self._redraws:
                self._draw(text[: shutil.get_terminal_size().columns - 1])
            else:
                say(text)

    def _draw(self, text: str) -> None:
        print(f"\r{text.ljust(len(self._drawn))}\r", end="", file=sys.stderr, flush=True)
        self._drawn = text
