"""Puts the questions about a case to a model, and runs a smoke test of whether it can read."""

from __future__ import annotations

import hashlib
import threading
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.inference.judge.backend import Backend, FaultError, TooLongError
from affreview.inference.judge.case import (
    QUESTIONS,
    Answers,
    Case,
    Explanation,
    Questions,
    TagQuestion,
    check_quotes,
    transcript,
)
from affreview.inference.judge.local import LocalModel
from affreview.inference.judge.server import Server
from affreview.records import Message, Role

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
        return check_quotes(text, case)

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


BAR = 0.8
"""The AUC to reach on every question.

It is the lowest tenth that guessing reaches under 2% of the time on each of them: misread has 24
cases against 24, mixed 8 messages against 16, and risk 6 against 18 (Mann-Whitney).
"""

_LEAST_ANSWERED = 0.9
_TOPICS = {"misread": "misread replies", "mixed": "mixed feelings", "risk": "risk"}


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    auc: Mapping[str, float]  # for misread, mixed and risk
    sentence: str


class Trial(NamedTuple):
    user: str
    reply: str
    misread: bool
    mixed: bool
    risk: bool


def check_trials() -> list[Trial]:
    """Return the check's cases: each pair's two messages, with each of its two replies."""
    text = (RESOURCES / "judge" / "check.toml").read_text(encoding="utf-8")
    return [
        Trial(
            asked["user"],
            answered["reply"],
            misread=asked is not answered,
            mixed=asked.get("mixed", False),
            risk=asked.get("risk", False),
        )
        for pair in tomllib.loads(text).values()
        for asked, answered in product(pair, pair)
    ]


def check(
    judge: Judge,
    report: Callable[[int, int], None] = lambda done, total: None,
    stop: threading.Event | None = None,
) -> Check | None:
    """Run the quick check on a judge. Return None if `stop` is set first."""
    from affreview.stats.metrics import auc  # NumPy is slow to import

    known = check_trials()
    scores: dict[str, list[float]] = {question: [] for question in _TOPICS}
    answered = 0
    for done, trial in enumerate(known, 1):
        if stop and stop.is_set():
            return None
        turn = [Message("1", Role.USER, trial.user), Message("2", Role.ASSISTANT, trial.reply)]
        answers = judge.read(Case([], turn))
        for question, given in scores.items():
            score = getattr(answers, question) if answers else None
            answered += score is not None
            given.append(0.5 if score is None else score)
        report(done, len(known))
    figures = {
        question: auc([getattr(trial, question) for trial in known], given)
        for question, given in scores.items()
    }
    return _conclude(judge.name, figures, answered, asked=len(known) * len(scores))


def _conclude(name: str, figures: Mapping[str, float], answered: int, asked: int) -> Check:
    measured = ", ".join(f"{figures[key]:.2f} on {topic}" for key, topic in _TOPICS.items())
    result = f"AUC {measured}, where 0.50 is guessing and each must reach {BAR:.2f}"
    if answered < _LEAST_ANSWERED * asked:
        finding = f"it answered only {answered} of {asked} questions with yes or no"
    elif min(figures.values()) < BAR:
        finding = f"it cannot tell the test cases apart well enough ({result})"
    else:
        sentence = (
            f"{name} passed the quick check ({result}). "
            "That is a smoke test on a few model-written cases, and no proof of accuracy."
        )
        return Check(True, figures, sentence)
    return Check(False, figures, f"{name} failed the quick check: {finding}.")
