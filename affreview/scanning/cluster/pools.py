"""The driver's side: requests go to pools of Ray Data actors, and each is answered once."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import ray
import ray.data

from affreview.errors import AffreviewError, ModelError
from affreview.inference import catalogue, devices
from affreview.inference.judge.case import QUESTIONS, Answers, Case, Extras, Questions
from affreview.inference.judge.checking import Check, checking
from affreview.inference.reading import Exchange, Reading
from affreview.jobs import JobContext
from affreview.scanning.cluster.workers import (
    JudgeRecipe,
    Recipe,
    ScreenerRecipe,
    Worker,
    claim_gpu,
)
from affreview.scanning.screeners import TURNS_PER_BATCH, Key
from affreview.wording import counted
from affreview.workspace.screeners import Screener

T = TypeVar("T")

# Workers load their model again for each round, and the driver holds a round's text.
_BATCHES_TO_SCREEN_AT_ONCE = 20_000 // TURNS_PER_BATCH
_TURNS_TO_JUDGE_AT_ONCE = 2_000


@dataclass(frozen=True)
class Cluster:
    screener: Screener

    def screeners(self) -> Screeners:
        return Screeners(ScreenerRecipe(self.screener.hash, self.screener.tuned))

    def judges(self, model: str, questions: Path | None) -> Judges:
        named = model if catalogue.named(model) or model[0] == "~" else str(Path(model).absolute())
        return Judges(JudgeRecipe(named, Questions.load(questions or QUESTIONS)))


class Screeners:
    def __init__(self, recipe: ScreenerRecipe) -> None:
        self.device: str | None = None
        self._recipe = recipe

    def read(
        self, batches: Iterable[tuple[Key, Sequence[Exchange]]], report: Callable[[float], object]
    ) -> Generator[tuple[Key, list[Reading | None]], None, None]:
        asked = iter(batches)
        while part := list(islice(asked, _BATCHES_TO_SCREEN_AT_ONCE)):
            for key, readings, device in _answers(self._recipe, part, whole_nodes=False):
                self.device = device
                yield key, readings


class Judges:
    def __init__(self, recipe: JudgeRecipe) -> None:
        self.identity, self.name, self.device = _on_one_worker(recipe.introduce)
        self._recipe = replace(recipe, identity=self.identity)

    def check(self, job: JobContext) -> Check:
        job.report(checking(self.device))
        return _on_one_worker(self._recipe.check)

    def read(
        self, cases: Iterable[tuple[Key, tuple[Case, Extras]]]
    ) -> Generator[tuple[Key, Answers | None], None, None]:
        asked = iter(cases)
        while part := list(islice(asked, _TURNS_TO_JUDGE_AT_ONCE)):
            for key, answers, device in _answers(self._recipe, part, whole_nodes=True):
                self.device = device
                yield key, answers


@dataclass(frozen=True)
class Shape:
    """How many workers a cluster has room for, and what each takes."""

    workers: int
    num_cpus: int = 0
    num_gpus: int = 0

    @classmethod
    def of(cls, nodes: Sequence[dict[str, float]], whole_nodes: bool) -> Shape:
        """Plan a worker per GPU. Without GPUs, plan one per core or, for a judge, per node."""
        if gpus := sum(int(node.get("GPU", 0)) for node in nodes):
            return cls(gpus, num_gpus=1)
        if not (cores := [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]):
            raise ModelError("The cluster has no node with a CPU or a GPU to give.")
        return cls(len(cores), min(cores)) if whole_nodes else cls(sum(cores), 1)


def _shape(whole_nodes: bool) -> Shape:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if any(node.get("GPU") for node in nodes) and not _can_use_gpus():
        nodes = [node | {"GPU": 0} for node in nodes]
    return Shape.of(nodes, whole_nodes)


def _can_use_gpus() -> bool:
    """Ray counts a GPU even where llama.cpp was built without it, or it is switched off."""
    if devices.switched_off_by():
        return False
    return bool(ray.get(ray.remote(num_cpus=0, num_gpus=1)(claim_gpu).remote()))


def _answers(
    recipe: Recipe, requests: Iterable[tuple[Key, object]], whole_nodes: bool
) -> Iterator[tuple[Key, Any, str]]:
    """Yield each request's key, its answer, and the device that computed it.

    Ray replaces a worker that dies, and puts its unanswered requests to the new one.
    """
    if not (waiting := list(requests)):
        return
    rows = [{"number": n, "request": pickle.dumps(asked)} for n, (_, asked) in enumerate(waiting)]
    with _explained():
        shape = _shape(whole_nodes)
        workers = min(shape.workers, len(rows))
        answered = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            Worker,
            fn_constructor_args=(recipe, bool(shape.num_gpus)),
            compute=ray.data.ActorPoolStrategy(size=workers),
            num_cpus=shape.num_cpus,
            num_gpus=shape.num_gpus,
        )
        for row in answered.iter_rows():
            answer, device = _unless_failed(pickle.loads(row["answer"]))
            yield waiting[row["number"]][0], answer, f"{counted(workers, 'Ray worker')} ({device})"


def _on_one_worker(task: Callable[[bool], T]) -> T:
    def attempt(gpu: bool) -> T | AffreviewError:
        try:
            return task(gpu and claim_gpu())
        except AffreviewError as error:
            return error

    with _explained():
        shape = _shape(whole_nodes=True)
        remote = ray.remote(num_cpus=shape.num_cpus, num_gpus=shape.num_gpus)(attempt)
        result: T = _unless_failed(ray.get(remote.remote(bool(shape.num_gpus))))
        return result


def _unless_failed(answer: Any) -> Any:
    """Raise an error that a worker returned. Raised in the worker, it would get a traceback."""
    if isinstance(answer, AffreviewError):
        raise answer
    return answer


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"On the cluster: {error}") from error
    except (ray.exceptions.RayError, ray.data.exceptions.ExecutionTimeoutError) as error:
        cause = str(error).strip().splitlines()[-1].rstrip(".")
        raise ModelError(
            f"The cluster failed: {cause}. What was read is saved. Each node needs the same "
            "affreview, Ray and Python as this computer."
        ) from error
