"""A model behind an OpenAI-compatible server, such as llama-server, vLLM or Ollama."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from affreview.errors import ModelError
from affreview.models.judge.backend import FaultError, TooLongError, meaning, share_of_yes

KEY_VARIABLE = "AFFREVIEW_JUDGE_KEY"
PATIENCE = 300.0  # seconds; a server may load its model on the first request

_LARGEST_ANSWER = 4 << 20
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_REFUSALS = {HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY}
_OVERFLOW = re.compile(rb"context|too (long|large)|max_tokens", re.IGNORECASE)

# Servers spell "do not think first" in two ways, and strict ones refuse a spelling they lack.
_BY_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}
_BY_EFFORT = {"reasoning_effort": "none"}
_THINKING_OFF: Sequence[dict[str, Any]] = (
    {**_BY_TEMPLATE, **_BY_EFFORT},
    _BY_TEMPLATE,
    _BY_EFFORT,
    {},
)

# The first character of <|im_end|>, </s>, <turn|>, [INST], [gMASK], ◁think▷, ]~b], /think and such.
_MARKER_START = re.compile(
    r"<(?=[^\s\d])|◁|\[(?=/?\w*[A-Z]{2}\w*\]|[|@]|e~\[)|\](?=[~<!])|/(?=(?:no_?)?think)"
)


def defused(text: str) -> str:
    """Breaks up whatever is shaped like a control token: a server's vocabulary is not known."""
    return _MARKER_START.sub(r"\g<0> ", text)


class _RefusedError(FaultError):
    """The server did not accept the form of a request."""


class Server:
    def __init__(self, url: str, served_as: str | None) -> None:
        try:
            self._url = urlsplit(url)
            self._address = (self._url.hostname or "", self._url.port)
        except ValueError as error:
            raise ModelError(f"The server's address is not a URL: {error}.") from error
        if not self._url.hostname or "@" in self._url.netloc or self._url.query:
            raise ModelError(
                "The server's address must be a host and a path, such as "
                f"http://localhost:8080/v1. A key goes in the variable {KEY_VARIABLE}."
            )
        self._root = self._url.path.rstrip("/") or "/v1"
        self._options: dict[str, Any] = {}
        self.device = f"server at {self._url.netloc}"
        try:
            self._model = served_as or self._first_model()
            self._agree_on_options()
        except (FaultError, TooLongError) as fault:
            raise ModelError(f"{url} cannot be the judge: {fault}.") from fault
        self.name = re.split(r"[/\\]", self._model)[-1].removesuffix(".gguf")
        self.fingerprint = f"{self._url.netloc}{self._root} {self._model}"

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        # One after another, so that each finds the conversation in the server's prompt cache.
        return [self._yes(shared + question) for question in questions]

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        choice = self._complete(shared + request, max_tokens=most_tokens)
        try:
            text = str(choice["message"]["content"] or "")
            return f"{text}…" if text and choice.get("finish_reason") == "length" else text
        except _MALFORMED as error:
            raise FaultError("the server's answer had no message") from error

    def close(self) -> None:
        """No connection outlives its request."""

    def _first_model(self) -> str:
        try:
            return str(self._request("/models")["data"][0]["id"])
        except _MALFORMED as error:
            raise FaultError("the server lists no models") from error

    def _agree_on_options(self) -> None:
        for self._options in _THINKING_OFF:
            with suppress(_RefusedError):
                self._yes("Is ice cold? Answer yes or no.")
                return
        raise FaultError(
            f"the server refuses to give log-probabilities (top_logprobs) from “{self._model}”"
        )

    def _yes(self, prompt: str) -> float | None:
        choice = self._complete(prompt, max_tokens=1, logprobs=True, top_logprobs=20)
        try:
            likeliest = [
                (meaning(entry["token"]), math.exp(entry["logprob"]))
                for entry in choice["logprobs"]["content"][0]["top_logprobs"]
            ]
            shares = [share for _, share in likeliest]
            # An answer that is not listed gets the most it could have, which keeps sure ones apart.
            unlisted = max(min(*shares, 1 - sum(shares)), 0)
        except _MALFORMED as error:
            raise FaultError(
                "the server gives no log-probabilities (top_logprobs), which scores are made from"
            ) from error
        yes, no = (sum(p for said, p in likeliest if said is side) for side in (True, False))
        if share_of_yes(yes, no) is None:
            return None
        return share_of_yes(yes or unlisted, no or unlisted)

    def _complete(self, prompt: str, **options: object) -> Any:
        message = {"role": "user", "content": defused(prompt)}
        body = {"model": self._model, "messages": [message], "temperature": 0}
        try:
            return self._request("/chat/completions", body | self._options | options)["choices"][0]
        except _MALFORMED as error:
            raise FaultError("the server's answer was not a chat completion") from error

    def _request(self, path: str, body: object = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            headers["Authorization"] = f"Bearer {key}"
        # http.client knows nothing of proxies or redirects, so text goes only to the named host.
        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            with closing(connect(*self._address, timeout=PATIENCE)) as connection:
                method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
                connection.request(method, self._root + path, sent, headers)
                response = connection.getresponse()
                answer = response.read(_LARGEST_ANSWER)
        except (OSError, HTTPException) as error:
            raise FaultError(f"the server did not answer ({error})") from error
        except ValueError:  # its message would quote the key
            raise FaultError("its address or key has characters that cannot be sent") from None
        if response.status != HTTPStatus.OK:
            raise _failure(response.status, answer)
        return json.loads(answer)


def _failure(status: int, answer: bytes) -> Exception:
    """The server's own words are left out, since they may quote the prompt."""
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
        status in _REFUSALS and _OVERFLOW.search(answer)
    ):
        return TooLongError("the server's context is too small")
    if status in _REFUSALS:
        return _RefusedError(f"the server refused the request (HTTP {status})")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return FaultError(f"the server wants a valid key in the variable {KEY_VARIABLE}")
    if status == HTTPStatus.NOT_FOUND:
        return FaultError("the server has no such path or model (HTTP 404)")
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        return FaultError("the server redirects, and text goes only to the address that you name")
    return FaultError(f"the server failed (HTTP {status})")
