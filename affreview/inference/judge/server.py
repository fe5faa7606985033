"""Requests to an OpenAI-compatible server, which go to the address that was named and no other."""

from __future__ import annotations

import json
import os
import re
import ssl
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from affreview.errors import ModelError
from affreview.inference.judge.backend import FaultError, TooLongError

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

    def send(self, path: str, body: object, seconds: float) -> Response:
        """Send a request, trying the address with and without /v1 until one completes a chat."""
        for root in self._roots:
            response = self._request(root + path, body, seconds)
            if response.status != HTTPStatus.NOT_FOUND:
                break
        if body is not None and response.status == HTTPStatus.OK:
            self._roots = [root]
        return response

    def _request(self, path: str, body: object, seconds: float) -> Response:
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get(self._key_variable, "").strip():
            headers["Authorization"] = f"Bearer {key}"
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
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
