"""A model in a child process: on a GPU while that gives right answers, and otherwise on the CPU.

A GPU can fail to load a model, crash or hang under it, or quietly return noise. So it reads some
probes, whose answers are known, before any real work and again before that work's answers are used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from affreview.errors import ModelError
from affreview.inference import devices
from affreview.inference.process import Child

CPU, ALL_LAYERS = 0, -1
"""How many layers to offload to the GPU."""

Report = Callable[[float], object]
T = TypeVar("T")


class ModelProcess:
    """It starts when needed, and afresh after a crash, hang or Ctrl+C. Use it from one thread.

    The child greets with the name of its device, or with an error. It then answers each request,
    and may first send any number of floats, each the share of the work that is done.
    """

    device = "CPU"  # for the user to read; after a GPU has failed, it says how

    _recheck_probes: int | None = 1  # how many are read again after work on a GPU; None for all

    def __init__(self, steps: Sequence[int] = (ALL_LAYERS, CPU)) -> None:
        """`steps` are the numbers of layers to try offloading, in order, and end with `CPU`."""
        devices.chosen_gpu()  # a mistyped setting is not a GPU's failure
        self._steps = [CPU] if devices.switched_off_by() else list(steps)
        self._child: Child | None = None
        self._on_gpu = False
        self._gpu_failure = ""
        self._abandoned = False
        self._unchecked: set[Child | None] | None = None  # whose answers await a shared check
        self._expected: Sequence[Any] = ()  # an answer for each probe
        self._expected_is_exact = False  # if not, a GPU that differs is compared with the CPU

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.stop()

    def abandon(self) -> None:
        """End the request under way, and any later one, with an error. Any thread may call it."""
        self._abandoned = True
        if child := self._child:
            child.stop()

    @property
    def on_gpu(self) -> bool:
        return self._on_gpu

    def checked_once(self, work: Callable[[], T]) -> T:
        """Run `work`, and check the GPU at its end instead of after each of its requests.

        If the check fails, or a process that answered has died, `work` is run again with the usual
        checks. So it must not store anything itself.
        """
        if self._unchecked is not None:
            return work()
        answered: set[Child | None] = set()
        self._unchecked = answered
        try:
            result = work()
        finally:
            self._unchecked = None
        if not answered or (answered == {self._child} and self._is_still_sound()):
            return result
        return work()

    # What a subclass provides.

    def _load(self, layers: int) -> object:
        """`_spawn` the process, and return its greeting."""
        raise NotImplementedError

    def _cannot_start(self, cause: str) -> ModelError:
        raise NotImplementedError

    def _read_probes(self, count: int | None) -> Sequence[Any] | None:
        """`_ask` the child about the first `count` probes."""
        raise NotImplementedError

    def _agree(self, expected: Any, found: Any) -> bool:
        """Whether two answers to a probe differ by no more than rounding."""
        raise NotImplementedError

    # What a subclass calls.

    def _spawn(self, layers: int, *arguments: object) -> Child:
        hidden = devices.WITHOUT_GPUS if layers == CPU else {}
        self._child = child = Child([*map(str, arguments)], hidden)
        if self._abandoned:
            self.close()
            raise self._cannot_start("it was stopped")
        return child

    def _ask(self, request: object, seconds: float, report: Report = lambda _: None) -> Any:
        """The running child's answer. If there is none, the child is stopped."""
        assert self._child
        child, answer = self._child, None
        try:
            heard = child.answer(seconds, request)
            while isinstance(heard, float):
                report(heard)
                heard = child.answer(seconds)
            answer = heard
        finally:
            # Also after Ctrl+C, or the next request would be given this one's answer.
            if answer is None:
                self.close()
        return answer

    def _call(self, request: object, seconds: float, report: Report = lambda _: None) -> Any:
        """An answer from the best device that works, or None if the request crashes them all.

        The model counts as hung after `seconds` of silence. `report` may raise, to give up.
        """
        self._start()
        crashed: list[int] = []
        device = self.device
        while True:
            self._start()
            answer = self._ask(request, seconds, report)
            if answer is not None:
                if self._is_still_sound():
                    return answer
                crashed.clear()
            elif len(self._steps) > 1:
                crashed.append(self._steps[0])
                self._step_down("crashed or hung", self._steps[1:])
            else:
                # The CPU fails too, so the request is at fault, and the others can have the GPU.
                if crashed:
                    self._steps[:0], self.device = crashed, device
                return None

    def _start(self) -> None:
        """Have a child running that has passed its check."""
        while not self._child:
            try:
                self._try_next_device()
            except BaseException:
                self.close()
                raise

    def _try_next_device(self) -> None:
        self._on_gpu = self._steps[0] != CPU  # until the child says that it found none
        greeting = self._load(self._steps[0])
        if not isinstance(greeting, str):
            if len(self._steps) == 1:
                raise self._cannot_start(_cause(greeting))
            self._step_down("could not load the model", self._steps[1:])
            return
        self._on_gpu = self._steps[0] != CPU and greeting != "CPU"
        if (self._on_gpu or self._expected_is_exact) and not self._check(None):
            return
        fell_back = self._gpu_failure and self._steps == [CPU]
        self.device = f"{greeting} (the GPU {self._gpu_failure})" if fell_back else greeting

    def _is_still_sound(self) -> bool:
        if self._on_gpu and self._unchecked is not None:
            self._unchecked.add(self._child)
            return True
        return not self._on_gpu or self._check(self._recheck_probes)

    def _check(self, count: int | None) -> bool:
        """Read some probes. If that goes wrong, stop the child and give up its device."""
        found = self._read_probes(count)
        if found is not None and not self._matches(found) and not self._expected_is_exact:
            self._expected, self._expected_is_exact = self._read_probes_on_cpu(), True
        if found is not None and self._matches(found):
            return True
        if len(self._steps) == 1:
            wrong = "its readings on the CPU are not the reference readings"
            raise self._cannot_start(_cause(None) if found is None else wrong)
        if found is None:
            self._step_down("crashed or hung", self._steps[1:])  # with fewer layers it may not
        else:
            self._step_down("gave wrong results", [CPU])
        return False

    def _matches(self, found: Sequence[Any]) -> bool:
        return bool(self._expected) and all(map(self._agree, self._expected, found))

    def _read_probes_on_cpu(self) -> Sequence[Any]:
        """In a second process, so that the GPU need not load the model again."""
        on_gpu, self._child = self._child, None
        try:
            if not isinstance(greeting := self._load(CPU), str):
                raise self._cannot_start(_cause(greeting))
            if (answers := self._read_probes(None)) is None:
                raise self._cannot_start(_cause(None))
            return answers
        except BaseException:
            if on_gpu:
                on_gpu.stop()
            on_gpu = None
            raise
        finally:
            self.close()
            self._child = on_gpu

    def _step_down(self, failure: str, steps: list[int]) -> None:
        self.close()
        self._steps = steps
        if self._on_gpu:
            self._gpu_failure = failure


def _cause(greeting: object) -> str:
    return str(greeting or "its process stopped").rstrip(".")
