"""Both ends of the pipe to a model's process. A native fault kills the interpreter it is in."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NoReturn


class Child:
    """The app's end: one run of `python -m MODULE ARGUMENT...`."""

    def __init__(self, arguments: list[str]) -> None:
        # Not multiprocessing, which would run the caller's script again in the child.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a traceback could quote a message
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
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
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        finally:
            watchdog.cancel()

    def stop(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes and waits
            self._process.kill()


class Parent:
    """The model's end. Make it first thing, before any native code can print."""

    def __init__(self, niceness: int = 19) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to act on
        if hasattr(os, "nice"):
            os.nice(niceness)
        # Native code prints to standard output, so answers go out on a copy of it.
        self._answers = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def send(self, answer: object) -> None:
        pickle.dump(answer, self._answers)
        self._answers.flush()

    def serve(self, device: str, answer: Callable[[Any], object]) -> NoReturn:
        """Names the device, then answers requests until the parent goes or `answer` fails."""
        requests: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=_listen, args=(requests,), daemon=True).start()
        try:
            self.send(device)
            while True:
                self.send(answer(requests.get()))
        finally:
            os._exit(1)  # an orderly exit would trip over the thread that holds standard input


def _listen(requests: SimpleQueue[object]) -> None:
    """Ends the process once the parent's end of the pipe closes, even in the middle of a read."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
