"""Retries requests to a server that is slow, busy or restarting, until the user stops."""

import time
from concurrent.futures import Future, wait
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from itertools import count
from threading import Thread
from typing import NamedTuple

from affreview.inference.judge.backend import FaultError
from affreview.inference.judge.server import Endpoint, Response, SilentError
from affreview.jobs import JobContext, Progress
from affreview.wording import duration

RETRIES = 4  # after waits of 1, 2, 4 and 8 seconds
RETRIES_WHEN_LIMITED = 6  # which outlasts a limit by the minute
LONGEST_WAIT = 300  # seconds that a server may ask for

_GLANCE = 0.1  # seconds between looks at whether to stop


class StoppedError(Exception):
    """The user stopped the work in the middle of an item."""


class RetryPolicy(NamedTuple):
    timeout: float  # seconds for a whole answer
    job: JobContext  # which can stop a request, and is told of each wait

    def report_wait(self, why: str) -> None:
        self.job.report(Progress(why, stalled=True))

    def raise_if_stopped(self) -> None:
        if self.job.stop.is_set():
            raise StoppedError


class Retrying:
    """Sends a request again after a time-out, a lost connection, a 408, a 429 or a 5xx."""

    def __init__(self, endpoint: Endpoint, retry: RetryPolicy) -> None:
        self._endpoint, self._retry = endpoint, retry
        self._has_answered = False

    def send(self, path: str, body: object = None) -> Response:
        """Send a request, with retries. Of its errors, only a SilentError may be temporary."""
        for tries in count():
            try:
                response = self._once(path, body)
            except SilentError as error:
                if not (self._has_answered or _was_reached(error)):
                    raise FaultError(str(error)) from error  # most likely a wrong address
                if tries >= RETRIES:
                    raise
                self._pause(2**tries, "No answer")
            else:
                self._has_answered = True
                if tries >= retries_after(response.status):
                    break
                self._pause(max(2**tries, _wait_asked(response)), f"HTTP {response.status}")
        return response

    def _pause(self, seconds: float, why: str) -> None:
        self._retry.report_wait(f"{why} from the server · trying again in {duration(seconds)}")
        self._retry.job.stop.wait(seconds)
        self._retry.raise_if_stopped()

    def _once(self, path: str, body: object) -> Response:
        """Send on a thread, since a socket's time-out restarts with each byte and cannot be
        stopped.
        """
        seconds, answer = self._retry.timeout, Future[Response]()

        def send() -> None:
            try:
                answer.set_result(self._endpoint.send(path, body, seconds))
            except Exception as error:
                answer.set_exception(error)

        deadline = time.monotonic() + seconds
        Thread(target=send, daemon=True).start()  # a pool's thread would hold up the exit
        while not wait([answer], _GLANCE).done:
            self._retry.raise_if_stopped()
            if time.monotonic() > deadline:
                raise SilentError("the server did not answer (timed out)") from TimeoutError()
        return answer.result()


def _was_reached(error: SilentError) -> bool:
    return isinstance(error.__cause__, TimeoutError | ConnectionResetError)


def retries_after(status: int) -> int:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return RETRIES_WHEN_LIMITED
    has_failed = status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED
    return RETRIES if has_failed or status == HTTPStatus.REQUEST_TIMEOUT else 0


def _wait_asked(response: Response) -> float:
    """Return the seconds to wait, from a Retry-After that holds either a number or a date."""
    asked = (response.retry_after or "0").strip()
    try:
        is_number = asked.isdecimal()
        seconds = (
            float(asked) if is_number else parsedate_to_datetime(asked).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0
    if seconds > LONGEST_WAIT:
        raise FaultError(f"it asks for a wait of {seconds:,.0f} seconds")
    return seconds
