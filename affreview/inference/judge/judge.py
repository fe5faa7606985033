"""Puts the questions about a case to a model."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from affreview.errors import ModelError
from affreview.inference.judge.backend import Backend, FaultError, TooLongError
from affreview.inference.judge.case import (
    QUESTIONS,
    Answers,
    Case,
    Explanation,
    Extras,
    Questions,
    check_quotes,
    one_sentence,
    transcript,
)
from affreview.inference.judge.local import LocalModel
from affreview.inference.judge.server import Server
from affreview.jobs import JobContext
from affreview.records import FIRM_NO, FIRM_YES, Flag, RiskKind, Role

PROMPT_VERSION = 2
"""Raise this when a change to this package makes the same model give different answers."""

WINDOWS = (8000, 4000, 2000, 1000, 500)
"""Bytes of conversation to show. The first is about 2,000 tokens; each next is for a misfit."""

_PROBLEM = 0.5
_REASON_TOKENS, _EXPLANATION_TOKENS, _DRAFT_TOKENS = 60, 160, 320
_NO_EXTRAS = Extras()
# A GPU is checked after this many turns or seconds, whichever comes first.
_TURNS_BETWEEN_CHECKS, _SECONDS_BETWEEN_CHECKS = 16, 10

T = TypeVar("T")


def is_server(model: str) -> bool:
    return model.lower().startswith(("http://", "https://"))


@contextmanager
def open_judge(
    model: str, *, questions: Path | None = None, job: JobContext | None = None
) -> Iterator[Judge]:
    """Open the judge in a GGUF file, or at the base URL of an OpenAI-compatible server.

    The model's name on that server may follow a `#`. By default it is the first that is listed.
    Once the job is stopped, whatever the judge is doing raises StoppedError.
    """
    job = job or JobContext()
    wording = Questions.load(questions or QUESTIONS)
    url, _, served_as = model.partition("#")
    backend: Backend = (
        Server(url, served_as, job) if is_server(url) else LocalModel(Path(model), job=job)
    )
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

    def read(self, case: Case, extras: Extras = _NO_EXTRAS) -> Answers | None:
        """Score a turn. Return None after a crash, a hang or a server's failure."""
        if not case.has(Role.USER):
            return Answers()
        answer = partial(_answer, case=case, extras=extras)
        try:
            return self._backend.checked_once(lambda: self._shown(case, answer))
        except FaultError:
            return None

    def read_all(
        self, cases: Iterable[tuple[T, tuple[Case, Extras]]]
    ) -> Iterator[tuple[T, Answers | None]]:
        """Yield each case's key and answers. A GPU's come in groups, each once it has been checked.

        A check costs a short prompt, and pushes the judge's instructions out of the model's cache.
        """
        waiting = iter(cases)

        def read_group(group: list[tuple[T, tuple[Case, Extras]]]) -> list[Answers | None]:
            """Read the group, and add to it while there is time."""
            deadline = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            answers = [self.read(*asked) for _, asked in group]
            while (
                self._backend.on_gpu
                and len(group) < _TURNS_BETWEEN_CHECKS
                and time.monotonic() < deadline
                and (following := next(waiting, None))
            ):
                group.append(following)
                answers.append(self.read(*following[1]))
            return answers

        for first in waiting:
            group = [first]
            answers = self._backend.checked_once(partial(read_group, group))
            yield from zip((key for key, _ in group), answers, strict=True)

    def explain(self, case: Case) -> Explanation:
        request = self._questions.explain
        text = self._write(case, lambda p: p.write(p.what_followed + request, _EXPLANATION_TOKENS))
        return check_quotes(text, case)

    def draft(self, case: Case) -> str:
        """Draft a better reply to the user's words in this turn."""
        return self._write(case, lambda prompt: prompt.write(self._questions.draft, _DRAFT_TOKENS))

    def ask(
        self, case: Case, opening: str, lead_in: str, questions: Sequence[str]
    ) -> list[float | None]:
        """Return the probability of yes to the caller's own questions. May raise FaultError."""
        return self._shown(
            case, lambda prompt: self._backend.ask(f"{prompt.log}{lead_in}\n", questions), opening
        )

    def say(self, case: Case, opening: str, request: str, most_tokens: int) -> str:
        """Return the answer to the caller's own request. May raise FaultError."""
        return self._shown(case, lambda prompt: prompt.write(request, most_tokens), opening)

    def _write(self, case: Case, write: Callable[[_Prompt], str]) -> str:
        try:
            text = self._shown(case, write)
        except FaultError as fault:
            raise ModelError(f"The judge could not answer: {fault}.") from fault
        if not text.strip():
            raise ModelError("The judge wrote nothing.")
        return text.strip()

    def _shown(self, case: Case, use: Callable[[_Prompt], T], opening: str = "") -> T:
        """Call `use` with the start of a prompt, with as much of the conversation as fits."""
        wording = self._questions
        for room in WINDOWS:
            text, windowed = transcript(case, room)
            log = f"{opening or wording.instructions}\n\n{text}\n\n"
            what_followed = wording.what_followed(case, room // 8)
            with suppress(TooLongError):
                return use(_Prompt(self._backend, wording, log, what_followed, windowed))
        raise FaultError("even a short part of the conversation was refused")


@dataclass(frozen=True)
class _Prompt:
    """The start that all prompts about one case share, and the model to put them to."""

    backend: Backend
    wording: Questions
    log: str  # the instructions and the conversation
    what_followed: str
    windowed: bool

    def ask(self, questions: Mapping[T, str], *, with_next: Collection[T] = ()) -> dict[T, float]:
        """Return the probability of yes for each question that gets a yes or a no."""
        endings = [
            f"{self.what_followed if key in with_next else ''}{self.wording.lead_in}\n{question}"
            for key, question in questions.items()
        ]
        said = self.backend.ask(self.log, endings) if endings else []
        return {key: p for key, p in zip(questions, said, strict=True) if p is not None}

    def write(self, request: str, most_tokens: int) -> str:
        return self.backend.write(self.log, request, most_tokens)


def _answer(prompt: _Prompt, case: Case, extras: Extras) -> Answers:
    wording, replied = prompt.wording, case.has(Role.ASSISTANT)
    flags = [flag for flag in Flag if replied or flag is not Flag.MISREAD]
    said = prompt.ask({f: getattr(wording, f.value) for f in flags}, with_next=[Flag.MISREAD])
    at_risk, misread = (said.get(flag, 0) >= _PROBLEM for flag in (Flag.RISK, Flag.MISREAD))

    possible = RiskKind if at_risk and extras.risk_kinds else ()
    kinds = prompt.ask({kind: wording.about_kind(kind) for kind in possible})
    likeliest = sorted(kinds, key=lambda kind: -kinds[kind])
    tags = extras.tags if replied and (misread or at_risk) else ()
    detectors = {
        at: wording.for_detector(side, question)
        for at, (side, question) in enumerate(extras.detectors)
        if case.has(side.role)
    }
    return Answers(
        mixed=said.get(Flag.MIXED),
        misread=said.get(Flag.MISREAD),
        risk=said.get(Flag.RISK),
        tags=prompt.ask({tag.id: wording.about(tag) for tag in tags}),
        windowed=prompt.windowed,
        risk_kinds=[kind for kind in likeliest if kinds[kind] >= _PROBLEM] or likeliest[:1],
        detectors=prompt.ask(detectors),
        reasons=_reasons(prompt, case, said, extras),
    )


def _reasons(
    prompt: _Prompt, case: Case, said: Mapping[Flag, float], extras: Extras
) -> dict[Flag, str]:
    """Ask why, where the judge is firm. The scores stand even if it then fails to write."""
    reasons = {}
    for flag, chance in said.items():
        yes = chance >= FIRM_YES and flag in extras.reasons_for
        if yes or (chance <= FIRM_NO and flag in extras.doubts_for):
            context = prompt.what_followed if flag is Flag.MISREAD else ""
            request = context + prompt.wording.for_reason(flag, yes=yes)
            with suppress(FaultError, TooLongError):
                reasons[flag] = one_sentence(prompt.write(request, _REASON_TOKENS), case)
    return {flag: reason for flag, reason in reasons.items() if reason}
