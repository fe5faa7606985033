"""Chat models for the stress lab: the bot under test, and the simulated user."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from http import HTTPStatus
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

from affreview.errors import ModelError
from affreview.inference.judge.backend import ChatMessage, FaultError, Reply, Sampling, TooLongError
from affreview.inference.judge.judge import is_server
from affreview.inference.judge.local import LocalModel
from affreview.inference.judge.server import (
    MALFORMED,
    Endpoint,
    RefusedError,
    Response,
    Retrying,
    RetryPolicy,
    SilentError,
    defused,
    first_model,
    retries_after,
    short_name,
)
from affreview.records import MESSAGE_GAP
from affreview.speech import split_reply

BOT_KEY, USER_KEY = "AFFREVIEW_BOT_KEY", "AFFREVIEW_USER_KEY"
"""One for each part, so that no server is sent another's key."""

_BOT = "bot"
_UNLISTED = "default"  # a server that lists no models has one, whatever it is called
_WANTS_NEWER_LIMIT = re.compile(rb"(?:unsupported|not supported).*max_completion_tokens", re.I)
_SETTING = re.compile(rb"\b(?:temperature|seed|model)\b")


class ChatModel(Protocol):
    name: str
    fingerprint: str
    device: str

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
        """Return the next reply. A FaultError affects only this chat, and a ModelError all."""

    def close(self) -> None: ...


@contextmanager
def open_chat_model(
    model: str, retry: RetryPolicy, *, as_user: bool = False
) -> Iterator[ChatModel]:
    """Open a chat model: a GGUF file, or a server's base URL with an optional `#model`."""
    part, key = ("simulated user", USER_KEY) if as_user else (_BOT, BOT_KEY)
    chat_model: ChatModel = (
        ServerChatModel(model, part, key, retry)
        if is_server(model)
        else LocalModel(Path(model), part=part, after_batch=retry.raise_if_stopped)
    )
    with closing(chat_model):
        yield chat_model


def converse(
    chat_model: ChatModel, system: str, history: Sequence[ChatMessage], sampling: Sampling
) -> tuple[Reply, bool]:
    """Return the next reply, and whether the oldest messages were dropped to fit the context."""
    # Many templates insist that the two sides take turns.
    chat = [
        ChatMessage(role, MESSAGE_GAP.join(said.text for said in run))
        for role, run in groupby(history, lambda said: said.role)
    ]
    opening = [ChatMessage("system", system)] if system else []
    kept = len(chat)
    while True:
        try:
            text, cut_short = chat_model.reply([*opening, *chat[-kept:]], sampling)
        except TooLongError:
            if kept == 1:
                raise FaultError(
                    f"even the last message, with {sampling.most_tokens:,} tokens for the reply, "
                    "is too long for the model"
                ) from None
            kept = (kept - 1) // 2 | 1  # an odd number, so that the user still speaks first
        else:
            return Reply(split_reply(text).speech.strip(), cut_short), kept < len(chat)


class ServerChatModel:
    """A model behind an OpenAI-compatible server."""

    def __init__(self, address: str, part: str, key_variable: str, retry: RetryPolicy) -> None:
        url, _, served_as = address.partition("#")
        self._endpoint = endpoint = Endpoint(url, key_variable)
        self._retrying, self._part = Retrying(endpoint, retry), part
        self._limit = "max_tokens"  # which more servers know than its successor
        self.device = f"server at {endpoint.host}"
        self._model = served_as or self._first_listed(retry.report_wait)
        self.name = endpoint.host if self._model == _UNLISTED else short_name(self._model)
        self.fingerprint = f"{endpoint.host}{endpoint.root} {self._model}"

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
        body = {
            "model": self._model,
            "messages": [{"role": said.role, "content": self._as_sent(said)} for said in messages],
            self._limit: sampling.most_tokens,
            "temperature": sampling.temperature,
            "seed": sampling.seed,
        }
        response = self._send(body)
        was_refused = response.status == HTTPStatus.BAD_REQUEST
        if was_refused and "max_tokens" in body and _WANTS_NEWER_LIMIT.search(response.body):
            self._limit = "max_completion_tokens"
            return self.reply(messages, sampling)
        try:
            choice = self._read(response)["choices"][0]
            return Reply(_text_of(choice["message"]), choice.get("finish_reason") == "length")
        except MALFORMED as error:
            raise FaultError("the server's answer was not a chat completion") from error

    def close(self) -> None:
        """Do nothing, since no connection outlives its request."""

    def _as_sent(self, said: ChatMessage) -> str:
        """Defuse control tokens, except in the bot's system prompt, which is under test."""
        return said.text if (self._part, said.role) == (_BOT, "system") else defused(said.text)

    def _first_listed(self, say: Callable[[str], object]) -> str:
        try:
            response = self._retrying.send("/models")
        except FaultError as fault:
            raise self._broken(fault) from fault
        try:
            model = first_model(lambda _: self._endpoint.read(response))
        except (FaultError, TooLongError) as fault:
            if retries_after(response.status):  # a guess now would not resume an earlier run
                raise self._broken(fault) from fault
            return _UNLISTED
        if (listed := len(self._endpoint.read(response)["data"])) > 1:
            say(
                f"The {self._part} is “{model}”, the first of {listed:,} models that its server "
                "lists. For another, add # and its name to the address."
            )
        return model

    def _send(self, body: object) -> Response:
        try:
            return self._retrying.send("/chat/completions", body)
        except SilentError:
            raise
        except FaultError as fault:
            raise self._broken(fault) from fault

    def _read(self, response: Response) -> Any:
        """Parse a response. Filters and crashes may affect one chat; other failures are fatal."""
        try:
            return self._endpoint.read(response)
        except RefusedError as fault:
            if named := _SETTING.search(response.body):
                raise RefusedError(f"{fault}, and mentions the {named[0].decode()}") from None
            raise
        except FaultError as fault:
            if response.status == HTTPStatus.FORBIDDEN:
                cause = f"a content filter refused the request (HTTP 403), or {fault}"
                raise RefusedError(cause) from None
            if response.status >= 500:
                raise
            raise self._broken(fault) from fault

    def _broken(self, cause: object) -> ModelError:
        return ModelError(f"The {self._part} at {self._endpoint.host} cannot be used: {cause}.")


def _text_of(message: Any) -> str:
    """Return a message's text. Some servers send it in parts, where thoughts have no `text`."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(
            part if isinstance(part, str) else part.get("text") or part.get("refusal") or ""
            for part in content
        )
    return str(content.encode(errors="replace").decode())
