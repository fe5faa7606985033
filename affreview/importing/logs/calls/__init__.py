"""Conversations from logs of model calls and from traces, with each message once.

A conversation's calls can lie anywhere in a file and in any order, so they are all held until its
end. Those of a long log of requests wait on disk.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from affreview.importing.logs.calls import traces
from affreview.importing.logs.calls.call import (
    ASSISTANT,
    Call,
    Utterance,
    has,
    left_out,
    speech,
    time_order,
)
from affreview.importing.logs.calls.threads import Linker, Thread
from affreview.importing.logs.pieces import Piece
from affreview.importing.logs.spilling import Spill, SpillingDict
from affreview.records import Notice
from affreview.wording import counted

_THREADS_IN_MEMORY, _KEYS_IN_MEMORY = 4_000, 30_000


def join(
    found: Iterable[Call | Piece | Notice], scratch: Path | None = None
) -> Iterator[Piece | Notice]:
    """Join calls into conversations. Anything that is not a Call passes through."""
    with Spill(scratch) as spill:
        held = _Held(spill)
        for item in left_out(found):
            if isinstance(item, Call):
                held.add(item)
            else:
                yield item
        yield from held.finish()
        threads = spill.new_dict(Thread, _THREADS_IN_MEMORY)
        by_key = spill.new_dict(dict[int, None], _KEYS_IN_MEMORY)
        linker = Linker(threads, by_key, spill.new_dict(int, _KEYS_IN_MEMORY))
        count = _build_threads(held, threads, linker, spill.new_dict(int, _KEYS_IN_MEMORY))
        if linker.first_undecided:
            yield linker.first_undecided.notice(
                f"{counted(linker.undecided, 'call')}, the first of them here, resent too little "
                "history to tell which of several conversations went on, and began a new one. "
                "Log a session id to keep them together.",
                skipped=False,
            )
        del held, linker
        for number in range(count):
            yield threads[number].piece()


class _Held:
    """A file's calls, numbered in its order. Only a few bytes of each have to stay in memory."""

    def __init__(self, spill: Spill) -> None:
        self._calls = spill.new_list(Call)
        self._padded_forms = spill.new_dict(str, _KEYS_IN_MEMORY)  # "" if first logged unpadded
        self._by_id = spill.new_dict(int, _KEYS_IN_MEMORY)
        self._marks = spill.new_dict(bool, _KEYS_IN_MEMORY)
        self._traces: defaultdict[str, list[Call]] = defaultdict(list)
        self._traced: dict[Utterance, Utterance] = {}
        self._times, self._sessions = array("d"), array("q")  # 0 for none; a hash
        self._textless: set[int] = set()
        self.resends = False  # whether the calls of this log carry their history

    def add(self, call: Call) -> None:
        said = self._to_first_forms(call.sent), self._to_first_forms(call.received)
        if call.trace:  # spans stay in memory, so they share their texts
            for side in call.sent, call.received:
                side[:] = map(self._traced.setdefault, side, side)
            self._traces[call.trace].append(call)
            return
        if mark := _mark(call, said):
            if self._marks.get(mark):
                return  # logged twice
            self._marks[mark] = True
        number = self._other_half(call)
        if number is not None:
            self._calls[number] = joined = _joined_halves(self._calls[number], call)
            self._note(number, joined)
            return
        if call.id:
            self._by_id[hash(call.id)] = len(self._times)
        self._append(call)

    def finish(self) -> Iterator[Notice]:
        """Reduce each trace to its turns, and yield notices about calls that lack text."""
        turns = traces.distinct_turns(self._traces.values())
        self._traces.clear()
        self._traced.clear()
        for turn in turns:
            self._append(turn)
        for call in map(self._calls.__getitem__, sorted(self._textless)):
            kind = "trace" if call.trace else "call"
            yield call.record.textless(
                f"No text was logged for the {kind}, or none in a known field. "
                "Check that the source records prompts and replies."
            )
        if unasked := next((turn for turn in turns if turn.received and not turn.sent), None):
            reason = "In some traces, the first of them here, only the reply was found."
            yield unasked.record.notice(reason, skipped=False)

    def in_time_order(self) -> Iterator[tuple[Call, bool]]:
        """Yield each call that has text, and whether it is the only one of its session."""
        numbers = array("q", (n for n in range(len(self._times)) if n not in self._textless))
        in_order = sorted(self._sessions[number] for number in numbers)
        shared = {first for first, second in pairwise(in_order) if first == second}
        del in_order
        for at in array("q", time_order(self._times[number] for number in numbers)):
            yield self._calls[numbers[at]], self._sessions[numbers[at]] not in shared

    def _to_first_forms(self, said: list[Utterance]) -> int:
        """Pad each text as it was first logged, since apps trim what they resend. Return a hash."""
        first_padding, keys = self._padded_forms.setdefault, []
        for at, (role, text) in enumerate(said):
            bare = text.strip()
            keys.append(key := hash((role, bare)))
            first = first_padding(key, "" if bare == text else text) or bare
            if first != text:
                said[at] = Utterance(role, first)
        return hash(tuple(keys))

    def _other_half(self, call: Call) -> int | None:
        """Return the number of this response's request, or the reverse, if logged apart."""
        number = self._by_id.get(hash(call.id)) if call.id else None
        if number is None and self._times and not call.sent:
            last = len(self._times) - 1
            number = None if self._calls[last].id else last
        return number if number is not None and _are_halves(self._calls[number], call) else None

    def _append(self, call: Call) -> None:
        self._times.append(0)
        self._sessions.append(0)
        self._note(len(self._calls), call)
        self._calls.append(call)

    def _note(self, number: int, call: Call) -> None:
        self._times[number], self._sessions[number] = call.started or 0, hash(call.session)
        self.resends = self.resends or has(speech(call.sent)[1:], ASSISTANT)
        if call.sent or call.received:
            self._textless.discard(number)
        else:
            self._textless.add(number)


def _mark(call: Call, said: tuple[int, int]) -> int | None:
    """Return a hash that a duplicate record of the call would share, or None.

    Text and time are not enough, since two users may both say "hi" in the same second.
    """
    if call_id := call.response_id or call.id:
        return hash((call_id, call.session, call.started if call.response_id else None, said))
    owner = call.session or call.metadata.get("user_id")
    return hash((call.started, str(owner), said)) if owner and call.started else None


def _are_halves(first: Call, second: Call) -> bool:
    """Return whether one is a request and the other its response, logged separately."""
    return not (first.sent and second.sent) and not (first.received and second.received)


def _joined_halves(first: Call, second: Call) -> Call:
    first.end_time = second.end_time or second.time
    first.fill_from(second, "response_id", "previous_response_id")
    return first


def _build_threads(
    held: _Held, threads: SpillingDict[Thread], linker: Linker, by_session: SpillingDict[int]
) -> int:
    """Add each call to its thread, and return the number of threads."""
    count = 0
    for call, is_alone in held.in_time_order():
        session = None if call.session_may_be_made_up and is_alone else call.session
        spoken = speech(call.sent)
        if session:
            number = by_session.get(hash(session))
            thread = None if number is None else threads[number]
        else:
            thread = linker.find(call, spoken)
        if thread is None:
            thread = Thread.opened_by(call, count)
            count += 1
        thread.add(call, spoken, resends=held.resends)
        if session:
            by_session[hash(session)] = thread.number
        else:
            linker.remember(thread, call, spoken)
        threads[thread.number] = thread
    return count
