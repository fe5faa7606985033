"""Both ends of the pipe to a child process that answers requests.

Models run in one, since a native fault kills the interpreter it is in. Long work in Python, such
as reading a large log, runs in one to have a core of its own.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn


class Child:
    """The app's end: one run of `python -m MODULE ARGUMENT...`.

    In the desktop bundle `sys.executable` is the app itself, which takes the same arguments.
    """

    def __init__(self, arguments: list[str], variables: Mapping[str, str] | None = None) -> None:
        # Not multiprocessing, which would run the caller's script again in the child.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a traceback could quote a message
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
            | dict(variables or {}),
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def answer(self, seconds: float, request: object = None) -> Any:
        """The process's next answer, or None if it dies or runs out of time first."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        watchdog = threading.Timer(seconds, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            if request is not None:
                pickle.dump(request, requests)
                requests.flush()
            return pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError, ValueError):  # the last after `stop`
            return None
        finally:
            watchdog.cancel()

    def stop(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes and waits
            self._process.kill()


class Parent:
    """The child's end. Make it first thing, before any native code can print."""

    def __init__(self, niceness: int = 19) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to act on
        if hasattr(os, "nice"):
            os.nice(niceness)
        # Native code prints to standard output, so answers go out on a copy of it.
        self._answers = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # On Windows, loading a library can hang while another thread waits on standard input.
        self._requests = os.fdopen(os.dup(0), "rb")
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, answer: object) -> None:
        pickle.dump(answer, self._answers)
        self._answers.flush()

    def serve(self, greeting: str, answer: Callable[[Any], object]) -> NoReturn:
        """Greets, then answers requests until the parent goes or `answer` fails."""
        requests: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=self._listen, args=(requests,), daemon=True).start()
        try:
            self.send(greeting)
            while True:
                self.send(answer(requests.get()))
        finally:
            os._exit(1)  # an orderly exit would trip over the thread that holds the pipe

    def _listen(self, requests: SimpleQueue[object]) -> None:
        """Ends the process once the parent's end of the pipe closes, even in the middle of work."""
        try:
            while True:
                requests.put(pickle.load(self._requests))
        finally:
            os._exit(0)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
