"""A model behind an OpenAI-compatible server, such as llama-server, vLLM or Ollama."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from affreview.errors import ModelError
from affreview.inference.judge.backend import FaultError, TooLongError, meaning, share_of_yes
from affreview.inference.judge.server import (
    MALFORMED,
    Endpoint,
    RefusedError,
    defused,
    first_model,
    short_name,
)

KEY_VARIABLE = "AFFREVIEW_JUDGE_KEY"
PATIENCE = 300.0  # seconds; a server may load its model on the first request

# Servers spell "do not think first" in two ways, and strict ones refuse a spelling they lack.
_BY_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}
_BY_EFFORT = {"reasoning_effort": "none"}
_THINKING_OFF: Sequence[dict[str, Any]] = (
    {**_BY_TEMPLATE, **_BY_EFFORT},
    _BY_TEMPLATE,
    _BY_EFFORT,
    {},
)


class Server:
    def __init__(self, url: str, served_as: str | None) -> None:
        self._endpoint = endpoint = Endpoint(url, KEY_VARIABLE)
        self._options: dict[str, Any] = {}
        self.device = f"server at {endpoint.host}"
        try:
            self._model = served_as or first_model(self._request)
            self._agree_on_options()
        except (FaultError, TooLongError) as fault:
            raise ModelError(f"{url} cannot be the judge: {fault}.") from fault
        self.name = short_name(self._model)
        self.fingerprint = f"{endpoint.host}{endpoint.root} {self._model}"

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        # One after another, so that each finds the conversation in the server's prompt cache.
        return [self._yes(shared + question) for question in questions]

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        choice = self._complete(shared + request, max_tokens=most_tokens)
        try:
            text = str(choice["message"]["content"] or "")
            return f"{text}…" if text and choice.get("finish_reason") == "length" else text
        except MALFORMED as error:
            raise FaultError("the server's answer had no message") from error

    def close(self) -> None:
        """Do nothing, since no connection outlives its request."""

    def _agree_on_options(self) -> None:
        for self._options in _THINKING_OFF:
            with suppress(RefusedError):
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
        except MALFORMED as error:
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
        except MALFORMED as error:
            raise FaultError("the server's answer was not a chat completion") from error

    def _request(self, path: str, body: object = None) -> Any:
        return self._endpoint.read(self._endpoint.send(path, body, PATIENCE))
