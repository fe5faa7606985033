"""The client for an OpenAI-compatible server, such as llama-server, vLLM or Ollama.

Requests go to the address that was named and no other. A slow or restarting server is retried.
"""

from __future__ import annotations

import json
import math
import os
import re
import ssl
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from itertools import count
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from affreview.errors import ModelError
from affreview.inference.judge.backend import FaultError, T, TooLongError, meaning, share_of_yes
from affreview.jobs import JobContext, Progress
from affreview.speech import split_reply
from affreview.wording import duration

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What reading an answer raises where it does not have the protocol's shape."""

_LARGEST_ANSWER = 4 << 20
_REFUSALS = {HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY}
_OVERFLOW = re.compile(rb"context|too (long|large)|max_tokens", re.IGNORECASE)

# The first character of <|im_end|>, </s>, <turn|>, [INST], [gMASK], ◁think▷, ]~b], /think and such.
_MARKER_START = re.compile(
    r"<(?=[^\s\d])|◁|\[(?=/?\w*[A-Z]{2}\w*\]|[|@]|e~\[)|\](?=[~<!])|/(?=(?:no_?)?think)"
)


def defused(text: str) -> str:
    """Break up anything shaped like a control token, since a server's vocabulary is unknown."""
    return _MARKER_START.sub(r"\g<0> ", text)


class RefusedError(FaultError):
    """The server did not accept the form of a request."""


class SilentError(FaultError):
    """The connection failed, or the time ran out."""


class LongWaitError(FaultError):
    """The server asks for a longer wait than is worth sitting out."""


class Response(NamedTuple):
    status: int
    body: bytes
    retry_after: str | None


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificate authorities, which may include a company's own."""

    def init_poolmanager(self, *sizes: Any, **options: Any) -> None:
        super().init_poolmanager(*sizes, ssl_context=ssl.create_default_context(), **options)


class Endpoint:
    """A server's address. Its key is read from the variable `key_variable` for each request."""

    def __init__(self, url: str, key_variable: str) -> None:
        try:
            self._url = urlsplit(url)
            usable = self._url.hostname and self._url.port != 0
            usable = usable and "@" not in self._url.netloc and not self._url.query
        except ValueError:  # its message could quote a password
            usable = False
        if not usable:
            raise ModelError(
                "The server's address must be a host and a path, such as "
                f"http://localhost:8080/v1. A key goes in the variable {key_variable}."
            )
        self._key_variable = key_variable
        self.host = self._url.netloc
        given = self._url.path.rstrip("/").removesuffix("/chat/completions")
        versioned = f"{given.removesuffix('/v1')}/v1"
        self._roots = list(dict.fromkeys((given or versioned, versioned, given)))
        self.root = self._roots[0]

    def send(self, method: str, path: str, body: object, seconds: float) -> Response:
        """Send a request, trying the address with and without /v1 until one completes a chat."""
        for root in self._roots:
            response = self._request(method, root + path, body, seconds)
            if response.status != HTTPStatus.NOT_FOUND:
                break
        if body is not None and response.status == HTTPStatus.OK:
            self._roots = [root]
        return response

    def _authorization(self) -> str:
        key = os.environ.get(self._key_variable, "").strip()
        return key and f"Bearer {key}"

    def _request(self, method: str, path: str, body: object, seconds: float) -> Response:
        headers = {"Content-Type": "application/json"}
        if authorization := self._authorization():
            headers["Authorization"] = authorization
        sent = None if body is None else json.dumps(body)
        url = f"{self._url.scheme}://{self.host}{path}"
        try:
            request = requests.Request(method, url, headers, data=sent).prepare()
            # Unlike a session, an adapter uses no proxy or .netrc and follows no redirect.
            adapter = _SystemTrust() if self._url.scheme == "https" else HTTPAdapter()
            with closing(adapter), adapter.send(request, stream=True, timeout=seconds) as response:
                answer = bytearray()
                for chunk in response.iter_content(1 << 16):
                    answer += chunk
                    if len(answer) >= _LARGEST_ANSWER:
                        break
        except ValueError:  # its message would quote the key
            raise FaultError("its address or key has characters that cannot be sent") from None
        except OSError as error:
            cause = _first_cause(error)
            raise SilentError(f"the server did not answer ({cause})") from cause
        return Response(response.status_code, bytes(answer), response.headers.get("Retry-After"))

    def read(self, response: Response) -> Any:
        """Return a success's JSON, or raise. Errors omit the server's text, which may
        quote logs.
        """
        status = response.status
        if status == HTTPStatus.OK:
            return json.loads(response.body)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
            status in _REFUSALS and _OVERFLOW.search(response.body)
        ):
            raise TooLongError("the server's context is too small")
        if status in _REFUSALS:
            raise RefusedError(f"the server refused the request (HTTP {status})")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise FaultError(f"the server wants a valid key in the variable {self._key_variable}")
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise FaultError("the server's rate limit or quota is used up (HTTP 429)")
        if status == HTTPStatus.NOT_FOUND:
            raise FaultError("the server has no such path or model (HTTP 404)")
        if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
            raise FaultError(
                "the server redirects, and text goes only to the address that you name"
            )
        raise FaultError(f"the server failed (HTTP {status})")


def _first_cause(error: BaseException) -> BaseException:
    """Return the socket's own error, which the library wraps in several others."""
    while (inner := error.__cause__ or error.__context__) and not isinstance(
        error, ConnectionError | TimeoutError | ssl.SSLError
    ):
        error = inner
    return error


def first_model(get: Callable[[str], Any]) -> str:
    try:
        return str(get("/models")["data"][0]["id"])
    except MALFORMED as error:
        raise FaultError("the server lists no models") from error


def short_name(model: str) -> str:
    """Strip the folder and suffix from a name, since llama-server names a model by its path."""
    return re.split(r"[/\\]", model)[-1].removesuffix(".gguf")


RETRIES = 4  # after waits of 1, 2, 4 and 8 seconds
RETRIES_WHEN_LIMITED = 6  # which outlasts a limit by the minute
LONGEST_WAIT = 300  # seconds that a server may ask for

_GLANCE = 0.1  # seconds between looks at whether to stop


class RetryPolicy(NamedTuple):
    timeout: float  # seconds for a whole answer
    job: JobContext  # which can stop a request, and is told of each wait

    def report_wait(self, why: str) -> None:
        self.job.report(Progress(why, stalled=True))


class Retrying:
    """Sends a request again after a time-out, a lost connection, a 408, a 429 or a 5xx."""

    def __init__(self, endpoint: Endpoint, retry: RetryPolicy) -> None:
        self._endpoint, self._retry = endpoint, retry
        self._has_answered = False

    def send(self, path: str, body: object = None, method: str | None = None) -> Response:
        """Send a request, with retries. Of its errors, only a SilentError may be temporary."""
        method = method or ("GET" if body is None else "POST")
        for tries in count():
            try:
                response = self._once(method, path, body)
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
        self._retry.job.raise_if_stopped()

    def _once(self, method: str, path: str, body: object) -> Response:
        """Send on a thread, since a socket's time-out restarts with each byte and cannot be
        stopped.
        """
        seconds, answer = self._retry.timeout, Future[Response]()

        def send() -> None:
            try:
                answer.set_result(self._endpoint.send(method, path, body, seconds))
            except Exception as error:
                answer.set_exception(error)

        deadline = time.monotonic() + seconds
        Thread(target=send, daemon=True).start()  # a pool's thread would hold up the exit
        while not wait([answer], _GLANCE).done:
            self._retry.job.raise_if_stopped()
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
        raise LongWaitError(f"it asks for a wait of {seconds:,.0f} seconds")
    return seconds


# Servers spell "do not think first" in two ways, and strict ones refuse a spelling they lack.
_BY_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}
_BY_EFFORT = {"reasoning_effort": "none"}
_THINKING_OFF: Sequence[dict[str, Any]] = (
    {**_BY_TEMPLATE, **_BY_EFFORT},
    _BY_TEMPLATE,
    _BY_EFFORT,
    {},
)
_WANTS_NEWER_LIMIT = re.compile(rb"(?:unsupported|not supported).*max_completion_tokens", re.I)
_SMALLEST_CONTEXT = 256  # tokens; a server that reports fewer for a long prompt is not counting


class Completions:
    """Asks for chat completions with thinking off, in the spellings that this server accepts."""

    def __init__(self, retrying: Retrying) -> None:
        self._retrying = retrying
        self._spellings = _THINKING_OFF
        self._limit = "max_tokens"  # which more servers know than its successor

    def send(self, body: dict[str, Any], most_tokens: int) -> Response:
        for spelling in self._spellings:
            response = self._send(body | spelling, most_tokens)
            if response.status not in _REFUSALS or _OVERFLOW.search(response.body):
                break
        if response.status == HTTPStatus.OK:
            self._spellings = [spelling]
        return response

    def _send(self, body: dict[str, Any], most_tokens: int) -> Response:
        response = self._retrying.send("/chat/completions", body | {self._limit: most_tokens})
        was_refused = response.status in _REFUSALS and self._limit == "max_tokens"
        if was_refused and _WANTS_NEWER_LIMIT.search(response.body):
            self._limit = "max_completion_tokens"
            return self._send(body, most_tokens)
        return response


def text_of(message: Any) -> str:
    """Return a message's text. Some servers send it in parts, where thoughts have no `text`."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(
            part if isinstance(part, str) else part.get("text") or part.get("refusal") or ""
            for part in content
        )
    return str(content.encode(errors="replace").decode())


def prompt_tokens(completion: Any) -> int:
    """Return how many tokens of the prompt the server says that it read, or 0."""
    return int((completion.get("usage") or {}).get("prompt_tokens") or 0)


def was_truncated(messages: Sequence[dict[str, str]], completion: Any) -> bool:
    """Whether the server read fewer tokens than it was sent words. Ollama truncates silently."""
    words = sum(len(message["content"].split()) for message in messages)
    return _SMALLEST_CONTEXT <= prompt_tokens(completion) < words


KEY_VARIABLE = "AFFREVIEW_JUDGE_KEY"
PATIENCE = 300.0  # seconds; a server may load its model on the first request

# Some Azure deployments list five tokens at most, and some OpenAI models take no temperature.
_SAMPLINGS: Sequence[tuple[int, dict[str, Any]]] = (
    (20, {"temperature": 0}),
    (5, {"temperature": 0}),
    (5, {}),
)


class Server:
    """A judge's model behind a server."""

    on_gpu = False

    def __init__(self, url: str, served_as: str | None, job: JobContext) -> None:
        self._endpoint = endpoint = Endpoint(url, KEY_VARIABLE)
        retrying = Retrying(endpoint, RetryPolicy(PATIENCE, job))
        self._completions = Completions(retrying)
        self.device = f"server at {endpoint.host}"
        try:
            self._model = served_as or first_model(lambda path: endpoint.read(retrying.send(path)))
            self._agree_on_options()
        except FaultError as fault:
            raise ModelError(f"{url} cannot be the judge: {fault}.") from fault
        self.name = short_name(self._model)
        self.fingerprint = f"{endpoint.host}{endpoint.root} {self._model}"

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        # One after another, so that each finds the conversation in the server's prompt cache.
        return [self._yes(shared + question) for question in questions]

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        choice = self._complete(shared + request, most_tokens)
        try:
            text = split_reply(text_of(choice["message"])).speech
            return f"{text}…" if text and choice.get("finish_reason") == "length" else text
        except MALFORMED as error:
            raise FaultError("the server's answer had no message") from error

    def checked_once(self, work: Callable[[], T]) -> T:
        return work()

    def close(self) -> None:
        """Do nothing, since no connection outlives its request."""

    def _agree_on_options(self) -> None:
        for self._tokens_listed, self._options in _SAMPLINGS:
            with suppress(RefusedError, TooLongError):  # no context is too small for this prompt
                self._yes("Is ice cold? Answer yes or no.")
                return
        raise FaultError(
            "the server refuses to give a one-token answer with log-probabilities (top_logprobs) "
            f"from “{self._model}”"
        )

    def _yes(self, prompt: str) -> float | None:
        choice = self._complete(prompt, 1, logprobs=True, top_logprobs=self._tokens_listed)
        try:
            likeliest = [
                (meaning(entry["token"]), math.exp(entry["logprob"]))
                for entry in choice["logprobs"]["content"][0]["top_logprobs"]
            ]
            shares = [share for _, share in likeliest]
            # An answer that is not listed gets the most it could have, which keeps sure ones apart.
            unlisted = max(min(*shares, 1 - sum(shares)), 0)
        except MALFORMED as error:
            raise FaultError(
                "the server gives no log-probabilities (top_logprobs), which scores are made from"
            ) from error
        yes, no = (sum(p for said, p in likeliest if said is side) for side in (True, False))
        if share_of_yes(yes, no) is None:
            return None
        return share_of_yes(yes or unlisted, no or unlisted)

    def _complete(self, prompt: str, most_tokens: int, **options: object) -> Any:
        messages = [{"role": "user", "content": defused(prompt)}]
        body = {"model": self._model, "messages": messages} | self._options | options
        try:
            completion = self._endpoint.read(self._completions.send(body, most_tokens))
            if was_truncated(messages, completion):
                raise TooLongError("the server's context is too small")
            return completion["choices"][0]
        except MALFORMED as error:
            raise FaultError("the server's answer was not a chat completion") from error
