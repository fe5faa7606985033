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
    Completions,
    Endpoint,
    RefusedError,
    Response,
    Retrying,
    RetryPolicy,
    SilentError,
    defused,
    first_model,
    prompt_tokens,
    retries_after,
    short_name,
    text_of,
    was_truncated,
)
from affreview.records import MESSAGE_GAP
from affreview.speech import split_reply

BOT_KEY, USER_KEY = "AFFREVIEW_BOT_KEY", "AFFREVIEW_USER_KEY"
"""One for each part, so that no server is sent another's key."""

_BOT = "bot"
_UNLISTED = "default"  # a server that lists no models has one, whatever it is called
_OLLAMA = "fp_ollama"  # its system_fingerprint
_ALWAYS_FITS = 4000  # bytes of chat, in Ollama's smallest default context of 2,048 tokens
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
        else LocalModel(Path(model), part=part, job=retry.job)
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
            reply = chat_model.reply([*opening, *chat[-kept:]], sampling)
        except TooLongError:
            if kept == 1:
                raise FaultError(
                    f"even the last message, with {sampling.most_tokens:,} tokens for the reply, "
                    "is too long for the model"
                ) from None
            kept = (kept - 1) // 2 | 1  # an odd number, so that the user still speaks first
        else:
            speech = split_reply(reply.text).speech.strip()
            return reply._replace(text=speech), reply.truncated or kept < len(chat)


class ServerChatModel:
    """A model behind an OpenAI-compatible server."""

    def __init__(self, address: str, part: str, key_variable: str, retry: RetryPolicy) -> None:
        url, _, served_as = address.partition("#")
        self._endpoint = endpoint = Endpoint(url, key_variable)
        self._retrying, self._part = Retrying(endpoint, retry), part
        self._completions = Completions(self._retrying)
        self.device = f"server at {endpoint.host}"
        self._model = served_as or self._first_listed(retry.report_wait)
        self.name = endpoint.host if self._model == _UNLISTED else short_name(self._model)
        self.fingerprint = f"{endpoint.host}{endpoint.root} {self._model}"

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
        sent = [{"role": said.role, "content": self._as_sent(said)} for said in messages]
        try:
            completion = self._complete(sent, sampling)
            choice = completion["choices"][0]
            truncated = was_truncated(sent, completion) or self._lost_oldest(
                sent, completion, sampling
            )
            cut_short = choice.get("finish_reason") == "length"
            return Reply(text_of(choice["message"]), cut_short, truncated)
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

    def _lost_oldest(self, sent: list[dict[str, str]], completion: Any, sampling: Sampling) -> bool:
        """Whether Ollama dropped the oldest message: it then reads as many tokens without it."""
        oldest, *later = (at for at, message in enumerate(sent) if message["role"] != "system")
        size = sum(len(message["content"].encode(errors="replace")) for message in sent)
        if completion.get("system_fingerprint") != _OLLAMA or not later or size < _ALWAYS_FITS:
            return False
        without = self._complete(
            sent[:oldest] + sent[oldest + 1 :], sampling._replace(most_tokens=1)
        )
        return prompt_tokens(without) == prompt_tokens(completion)

    def _complete(self, messages: list[dict[str, str]], sampling: Sampling) -> Any:
        body = {
            "model": self._model,
            "messages": messages,
            "temperature": sampling.temperature,
            "seed": sampling.seed,
        }
        try:
            response = self._completions.send(body, sampling.most_tokens)
        except SilentError:
            raise
        except FaultError as fault:
            raise self._broken(fault) from fault
        return self._read(response)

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
