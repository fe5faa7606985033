"""Puts the questions about a case to a model."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import TypeVar

from affreview.errors import ModelError
from affreview.inference.judge import case_quotes
from affreview.inference.judge.backend import Backend, FaultError, TooLongError
from affreview.inference.judge.case import transcript
from affreview.inference.judge.case_case import Answers, Case, Explanation, TagQuestion
from affreview.inference.judge.case_questions import QUESTIONS, Questions
from affreview.inference.judge.local import LocalModel
from affreview.inference.judge.server_server import Server
from affreview.records import Role

PROMPT_VERSION = 1
"""Raise this when a change to this package makes the same model give different answers."""

WINDOWS = (8000, 4000, 2000, 1000, 500)
"""Bytes of conversation to show. The first is about 2,000 tokens; each next is for a misfit."""

_PROBLEM = 0.5
_EXPLANATION_TOKENS, _DRAFT_TOKENS = 160, 320

T = TypeVar("T")


def is_server(model: str) -> bool:
    return model.lower().startswith(("http://", "https://"))


@contextmanager
def open_judge(model: str, *, questions: Path | None = None) -> Iterator[Judge]:
    """Open the judge in a GGUF file, or at the base URL of an OpenAI-compatible server.

    The model's name on that server may follow a `#`. By default it is the first that is listed.
    """
    wording = Questions.load(questions or QUESTIONS)
    url, _, served_as = model.partition("#")
    backend: Backend = Server(url, served_as) if is_server(url) else LocalModel(Path(model))
    with closing(backend):
        yield Judge(backend, wording)


class Judge:
    """Use it from one thread at a time. `identity` names the model and the questions together."""

    def __init__(self, backend: Backend, questions: Questions) -> None:
        self.name = backend.name
        makeup = ascii((PROMPT_VERSION, backend.fingerprint, astuple(questions)))
        self.identity = hashlib.sha256(makeup.encode()).hexdigest()[:16]
        self._backend = backend
        self._questions = questions

    @property
    def device(self) -> str:
        """Where the model runs now. It changes if memory runs out."""
        return self._backend.device

    def read(self, case: Case, tags: Sequence[TagQuestion] = ()) -> Answers | None:
        """Score a turn. Return None after a crash, a hang or a server's failure."""
        if not case.has(Role.USER):
            return Answers(None, None, None, {}, windowed=False)
        questions, ask = self._questions, self._backend.ask
        replied = case.has(Role.ASSISTANT)

        def answer(log: str, windowed: bool) -> Answers:
            shared = f"{log}{questions.lead_in}\n"
            if replied:
                mixed, misread, risk = ask(
                    shared, [questions.mixed, questions.misread, questions.risk]
                )
            else:
                misread, (mixed, risk) = None, ask(shared, [questions.mixed, questions.risk])
            found = {}
            if tags and replied and max(misread or 0, risk or 0) >= _PROBLEM:
                said = ask(shared, [questions.about(tag) for tag in tags])
                found = {tag.id: p for tag, p in zip(tags, said, strict=True) if p is not None}
            return Answers(mixed, misread, risk, found, windowed)

        try:
            return self._shown(case, answer)
        except FaultError:
            return None

    def explain(self, case: Case) -> Explanation:
        text = self._write(case, self._questions.explain, _EXPLANATION_TOKENS)
        return case_quotes.checked(text, case)

    def draft(self, case: Case) -> str:
        """Draft a better reply to the user's words in this turn."""
        return self._write(case, self._questions.draft, _DRAFT_TOKENS)

    def ask(
        self, case: Case, opening: str, lead_in: str, questions: Sequence[str]
    ) -> list[float | None]:
        """Return the probability of yes to the caller's own questions. May raise FaultError."""
        return self._shown(
            case, lambda log, _: self._backend.ask(f"{log}{lead_in}\n", questions), opening
        )

    def say(self, case: Case, opening: str, request: str, most_tokens: int) -> str:
        """Return the answer to the caller's own request. May raise FaultError."""
        return self._shown(
            case, lambda log, _: self._backend.write(log, request, most_tokens), opening
        )

    def _write(self, case: Case, request: str, most_tokens: int) -> str:
        try:
            text = self._shown(case, lambda log, _: self._backend.write(log, request, most_tokens))
        except FaultError as fault:
            raise ModelError(f"The judge could not answer: {fault}.") from fault
        if not text.strip():
            raise ModelError("The judge wrote nothing.")
        return text.strip()

    def _shown(self, case: Case, use: Callable[[str, bool], T], opening: str = "") -> T:
        """Call `use` with the start of a prompt, with as much of the conversation as fits."""
        for room in WINDOWS:
            log, windowed = transcript(case, room)
            with suppress(TooLongError):
                return use(f"{opening or self._questions.instructions}\n\n{log}\n\n", windowed)
        raise FaultError("even a short part of the conversation was refused")
