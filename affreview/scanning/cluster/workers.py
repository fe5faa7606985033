"""What runs on a node. A worker holds one model, in a child process as on any other computer."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from affreview.errors import AffreviewError, ModelError
from affreview.inference import reading
from affreview.inference.judge.case import Answers, Case, Questions, TagQuestion
from affreview.inference.judge.judge import Check, Judge, check
from affreview.inference.judge.local import LocalModel
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import ScreenerWorker, screener_hash
from affreview.scanning import models

Answerer = Callable[[Any], tuple[Any, str]]
"""From a request to its answer, and the device that gave it."""


class Recipe(Protocol):
    """How a node loads a model."""

    def load(self, gpu: bool) -> Answerer: ...


class Worker:
    """A Ray Data actor. Rows are pickled, so that Ray does not interpret the text in them."""

    def __init__(self, recipe: Recipe, gpu: bool) -> None:
        self._load = partial(recipe.load, gpu)
        self._answerer: Answerer | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            # Loaded here, since Ray would bury an error from __init__ in a traceback.
            self._answerer = self._answerer or self._load()
            answer: object = self._answerer(pickle.loads(row["request"]))
        except AffreviewError as error:
            answer = error
        return {"number": row["number"], "answer": pickle.dumps(answer)}


@dataclass(frozen=True)
class ScreenerRecipe:
    hash: str
    carried: bool  # whether Ray has put the screener's files in the worker's folder

    def load(self, gpu: bool) -> Answerer:
        folder = Path.cwd() if self.carried else reading.SHIPPED
        if screener_hash(folder) != self.hash:
            raise ModelError("Its screener is not this computer's. Install the same affreview.")
        # The node's other cores have workers of their own.
        worker = ScreenerWorker(folder, gpu=gpu, spare_cores=(os.cpu_count() or 1) - 1)

        def read(exchanges: Sequence[Exchange]) -> tuple[list[Reading | None], str]:
            return worker.read(exchanges), worker.device

        return read


class Introduction(NamedTuple):
    identity: str
    name: str
    device: str


@dataclass(frozen=True)
class JudgeRecipe:
    model: str  # a catalogue name or a full path, which each node looks for on its own disk
    questions: Questions
    identity: str | None = None  # of the first copy that was loaded

    def introduce(self, gpu: bool) -> Introduction:
        with closing(self._model(gpu)) as model:
            judge = Judge(model, self.questions)
            return Introduction(judge.identity, judge.name, judge.device)

    def check(self, gpu: bool) -> Check | None:
        with closing(self._model(gpu)) as model:
            return check(self._judge(model))

    def load(self, gpu: bool) -> Answerer:
        judge = self._judge(self._model(gpu))

        def read(asked: tuple[Case, Sequence[TagQuestion]]) -> tuple[Answers | None, str]:
            return judge.read(*asked), judge.device

        return read

    def _model(self, gpu: bool) -> LocalModel:
        return LocalModel(Path(models.resolve(self.model)), layers=None if gpu else 0)

    def _judge(self, model: LocalModel) -> Judge:
        judge = Judge(model, self.questions)
        if judge.identity != self.identity:
            model.close()
            raise ModelError(f"Its {self.model}, or its affreview, differs from another node's.")
        return judge
