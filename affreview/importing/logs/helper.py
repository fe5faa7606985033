"""Shares the reading of a long log of calls with a second process, which runs this module.

Finding what a call said takes longer than all else that is done with it, and needs no other record.
"""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby, islice
from typing import Any

import msgspec

from affreview.importing.logs.calls.call import Call
from affreview.importing.logs.files import Item
from affreview.importing.logs.files.json_files import Lines
from affreview.inference.process import Child, Parent

Read = Callable[[Iterable[Item]], Iterator[Any]]

_SAMPLE = 1_000  # records that show whether a log is one of calls
_BATCH = 8  # blocks of lines
_HANDED_OVER, _IN_HAND = 3, 8  # the most batches that wait for the helper, and that wait in all
_SILENCE = 600  # seconds after which the helper is taken to have hung


def read_with_help(items: Iterator[Item], read: Read) -> Iterator[Any]:
    """Yield what `read(items)` does. `read` must be picklable, and read each record by itself."""
    calls = 0
    for found in read(islice(items, _SAMPLE)):
        calls += isinstance(found, Call)
        yield found
    for kind, run in groupby(items, type):
        if kind is Lines and 2 * calls > _SAMPLE:
            yield from _read_in_turns(run, read)
        else:
            yield from read(run)


def _read_in_turns(blocks: Iterator[Item], read: Read) -> Iterator[Any]:
    """Hand each batch to the helper if it has too little to do, and otherwise read it here."""
    in_hand: deque[tuple[list[Any], Future[bytes | None] | None]] = deque()

    def oldest() -> Iterable[Any]:
        batch, answer = in_hand.popleft()
        if answer is None:  # it has been read here
            return batch
        packed = answer.result()
        return msgspec.json.decode(packed, type=list[Call]) if packed else read(batch)

    with ExitStack() as stack:
        pipe = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback((helper := Child([__name__])).stop)
        greeting = pipe.submit(helper.answer, _SILENCE)
        while batch := list(islice(blocks, _BATCH)):
            waiting = sum(not answer.done() for _, answer in in_hand if answer)
            if greeting.done() and waiting < _HANDED_OVER:
                in_hand.append((batch, pipe.submit(helper.answer, _SILENCE, (read, batch))))
            else:
                in_hand.append((list(read(batch)), None))
            if len(in_hand) > _IN_HAND:
                yield from oldest()
        while in_hand:
            yield from oldest()


def _answer(request: tuple[Read, list[Item]]) -> bytes | None:
    """Return a batch's calls, or None to hand back a batch that holds anything else."""
    read, batch = request
    found = list(read(batch))
    return msgspec.json.encode(found) if all(isinstance(one, Call) for one in found) else None


if __name__ == "__main__":
    gc.set_threshold(100_000)  # a batch is many small objects, none of which is garbage yet
    Parent(niceness=0).serve("helper", _answer)
