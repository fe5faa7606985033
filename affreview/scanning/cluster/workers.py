"""What runs on a node. A worker holds one model, in a child process as on any other computer."""

from __future__ import annotations

import os
import pickle
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from affreview.errors import AffreviewError, ModelError
from affreview.inference import devices, hardware, reading
from affreview.inference.judge.case import Answers, Case, Extras, Questions
from affreview.inference.judge.checking import Check, check
from affreview.inference.judge.judge import Judge
from affreview.inference.judge.local import LocalModel
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import ScreenerWorker, screener_hash
from affreview.scanning import models

Answerer = Callable[[Any], tuple[Any, str]]
"""From a request to its answer, and the device that gave it."""


class Recipe(Protocol):
    """How a node loads a model."""

    def load(self, gpu: bool) -> Answerer: ...


def claim_gpu() -> bool:
    """Keep this process's models to the GPU that Ray gave it. False if they can use none."""
    import ray

    build = None if devices.switched_off_by() else hardware.installed_build()
    gpus = build.gpus if build else ()
    cards = [gpu for gpu in gpus if not gpu.integrated] or gpus  # as llama.cpp numbers them
    os.environ.pop(devices.GPU_INDEX, None)  # Ray uses a process for one task after another
    if len(cards) > 1:  # Ray hides the others from CUDA, but Vulkan still sees them all
        [given] = map(str, ray.get_gpu_ids())
        # A UUID says nothing of the order, so two workers may then share a card.
        number = int(given) if given.isdecimal() else zlib.crc32(given.encode())
        os.environ[devices.GPU_INDEX] = str(number % len(cards))
    return bool(cards)


class Worker:
    """A Ray Data actor. Rows are pickled, so that Ray does not interpret the text in them."""

    def __init__(self, recipe: Recipe, gpu: bool) -> None:
        self._load = partial(recipe.load, gpu and claim_gpu())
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
        # Without GPUs, the other cores have workers of their own. With one that fails, none has.
        spare_cores = 0 if gpu else (os.cpu_count() or 1) - 1
        worker = ScreenerWorker(folder, gpu=gpu, spare_cores=spare_cores)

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

    def check(self, gpu: bool) -> Check:
        with closing(self._model(gpu)) as model:
            return check(self._judge(model))

    def load(self, gpu: bool) -> Answerer:
        judge = self._judge(self._model(gpu))

        def read(asked: tuple[Case, Extras]) -> tuple[Answers | None, str]:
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
