"""Conversations from logs of model calls and from traces, with each message once.

A conversation's calls can lie anywhere in a file and in any order, so they are all held until its
end. Each distinct text is held once, however often it was resent.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from affreview.importing.logs.calls import traces
from affreview.importing.logs.calls.call import (
    Call,
    Utterance,
    has,
    in_time_order,
    left_out,
    speech,
)
from affreview.importing.logs.calls.threads import Linker, Thread
from affreview.importing.logs.pieces import Piece
from affreview.records import Notice, Role
from affreview.wording import counted


def join(found: Iterable[Call | Piece | Notice]) -> Iterator[Piece | Notice]:
    """Join calls into conversations. Anything that is not a Call passes through."""
    held = _Held()
    for item in left_out(found):
        if isinstance(item, Call):
            held.add(item)
        else:
            yield item
    spoken = []
    for call in held.take():
        if call.sent or call.received:
            spoken.append(call)
        else:
            kind = "trace" if call.trace else "call"
            yield call.record.textless(
                f"No text was logged for the {kind}, or none in a known field. "
                "Check that the source records prompts and replies."
            )
    if unasked := next((call for call in spoken if call.trace and not call.sent), None):
        reason = "In some traces, the first of them here, only the reply was found."
        yield unasked.record.notice(reason, skipped=False)
    linker = Linker()
    threads = _threads(in_time_order(spoken), linker)
    if linker.undecided:
        yield linker.undecided[0].record.notice(
            f"{counted(len(linker.undecided), 'call')}, the first of them here, resent too little "
            "history to tell which of several conversations went on, and began a new one. "
            "Log a session id to keep them together.",
            skipped=False,
        )
    del spoken, linker
    threads.reverse()
    while threads:
        yield threads.pop().piece()


class _Held:
    def __init__(self) -> None:
        self._texts: dict[Utterance, Utterance] = {}
        self._traces: defaultdict[str, list[Call]] = defaultdict(list)
        self._requests: list[Call] = []
        self._by_id: dict[str | None, Call] = {}
        self._marks: set[Hashable] = set()

    def add(self, call: Call) -> None:
        """Add a call, and intern its utterances so that `is` compares them from here on."""
        for said in call.sent, call.received:
            said[:] = [self._texts.setdefault(_key(one), one) for one in said]
        if call.trace:
            self._traces[call.trace].append(call)
            return
        if (mark := _mark(call)) in self._marks:
            return  # logged twice
        if mark:
            self._marks.add(mark)
        earlier = self._by_id.get(call.id) if call.id else None
        if not earlier and self._requests and not self._requests[-1].id:
            earlier = self._requests[-1] if not call.sent else None
        if earlier and _are_halves(earlier, call):
            _join_halves(earlier, call)
        else:
            self._requests.append(call)
            self._by_id[call.id] = call

    def take(self) -> list[Call]:
        calls = self._requests + traces.distinct_turns(self._traces.values())
        for held in self._texts, self._traces, self._requests, self._by_id, self._marks:
            held.clear()
        return calls


def _key(said: Utterance) -> Utterance:
    text = said.text.strip()
    return said if len(text) == len(said.text) else Utterance(said.role, text)


def _mark(call: Call) -> Hashable:
    """Return a key that a duplicate record of the call would share, or None.

    Text and time are not enough, since two users may both say "hi" in the same second.
    """
    said = hash(tuple(map(id, (*call.sent, None, *call.received))))
    if call_id := call.response_id or call.id:
        return call_id, call.session, call.started if call.response_id else None, said
    owner = call.session or call.metadata.get("user_id")
    return (call.started, str(owner), said) if owner and call.started else None


def _are_halves(first: Call, second: Call) -> bool:
    """Return whether one is a request and the other its response, logged separately."""
    return not (first.sent and second.sent) and not (first.received and second.received)


def _join_halves(first: Call, second: Call) -> None:
    first.end_time = second.end_time or second.time
    first.fill_from(second, "response_id", "previous_response_id")


def _threads(calls: list[Call], linker: Linker) -> list[Thread]:
    resends = any(has(speech(call.sent)[1:], Role.ASSISTANT) for call in calls)
    uses = Counter(call.session for call in calls)
    threads: list[Thread] = []
    by_session: dict[str, Thread] = {}
    for call in calls:
        is_made_up = call.session_may_be_made_up and uses[call.session] == 1
        session = None if is_made_up else call.session
        thread = by_session.get(session) if session else linker.find(call)
        if thread is None:
            thread = Thread(call, call.session or call.id or call.response_id)
            threads.append(thread)
        thread.add(call, resends=resends)
        if session:
            by_session[session] = thread
        else:
            linker.remember(thread, call)
    return threads
