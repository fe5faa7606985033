"""Builds conversations from calls that resend their history, with or without a session id."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, Self

from msgspec import Struct

from affreview.importing.logs.calls.call import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    USER,
    Call,
    Utterance,
    has,
    last_index,
    speech,
)
from affreview.importing.logs.pieces import Piece, Record, Said, is_blank
from affreview.importing.logs.ratings import is_about_a_reply
from affreview.importing.logs.spilling import SpillingDict

# These describe the conversation, as does any word that all its calls share. The rest of a call's
# metadata describes its reply.
_LIFTED = ("user_id", "bot_version", "environment", "tags")
_ABOUT_CALL = re.compile("_id$|Id$|time|Time|status|reason|blocked")


@lru_cache(maxsize=1024)
def _may_describe_conversation(name: str) -> bool:
    return not (_ABOUT_CALL.search(name) or is_about_a_reply(name))


class _Line(Struct, array_like=True):
    said: Utterance
    time: Any = None
    is_live: bool = False  # logged as it was said, and not only as history or as an example
    source_id: str | None = None
    metadata: dict[str, Any] | None = None
    alternatives: list[str] = []


class Thread(Struct, array_like=True):
    number: int
    _record: Record
    _source_id: str | None
    _prompt: list[Utterance]
    _constant: dict[str, str]  # the metadata that all its calls have shared
    _fields: dict[str, Any] = {}
    _lines: list[_Line] = []
    _spoken: list[int] = []  # which of the lines are speech
    _ends: dict[str, int] = {}  # how much speech there was after each response
    speech: list[Utterance] = []
    # For the linker: a hash of what the last call received, its time, and the thread's keys.
    last_received: int | None = None
    last_started: float | None = None
    keys: set[int] = set()

    @classmethod
    def opened_by(cls, first: Call, number: int) -> Self:
        """Return a thread that is empty until the call is added to it."""
        prompt = list(takewhile(lambda one: one.role is SYSTEM, first.sent))
        constant = {
            name: value
            for name, value in first.metadata.items()
            if isinstance(value, str) and _may_describe_conversation(name)
        }
        source_id = first.session or first.id or first.response_id
        return cls(number, first.record, source_id, prompt, constant)

    def add(self, call: Call, spoken: list[Utterance], *, resends: bool) -> None:
        """Add a call's new messages, given the speech that it sent.

        `resends` says whether calls in this log carry their history.
        """
        sent = [one for one in call.sent if one.role is not SYSTEM]
        if call.previous_response_id in self._ends:
            known, kept = 0, min(self._ends[call.previous_response_id], len(self.speech))
        else:
            known, kept = self._align(spoken, resends)
        metadata = self._lift(call.metadata)
        received = call.received[1:] if call.received[:1] == sent[-1:] else call.received
        if known == len(spoken) and kept < len(self.speech) and not speech(received):
            return  # a retry that failed
        abandoned = self._rewind(kept) if kept < len(self.speech) else []
        news = self._unseen(sent, known) if len(sent) > len(spoken) else sent[known:]
        lines = list(map(_Line, news))
        if (asked := last_index(news, USER)) is not None:
            lines[asked].time, lines[asked].is_live = call.time, True
        reply = None
        for one in received:
            lines.append(line := _Line(one, call.end_time or call.time, True))
            reply = reply if one.role is TOOL else line
        self._append(lines, abandoned)
        if lines:
            described = reply or lines[-1]
            described.source_id, described.metadata = call.response_id or call.id, metadata
        if call.response_id:
            self._ends[call.response_id] = len(self.speech)

    def piece(self) -> Piece:
        said, shared = [Said(*one) for one in self._prompt], self._constant.keys() - {"model"}
        for line in self._lines:
            metadata = dict(line.metadata or ())
            for name in shared:
                metadata.pop(name, None)
            if others := [*metadata.pop("alternatives", ()), *line.alternatives]:
                metadata["alternatives"] = [t for t in dict.fromkeys(others) if t != line.said.text]
            said.append(Said(*line.said, line.time, line.source_id, metadata))
        return Piece(self._record, self._source_id, said, self._constant | self._fields)

    def _lift(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """Take in what a call's metadata says of the conversation, and return the rest."""
        if not self._constant.items() <= metadata.items():
            self._constant = {n: v for n, v in self._constant.items() if metadata.get(n) == v}
        rest = dict(metadata)
        for name in _LIFTED:
            if name in rest and not is_blank(value := rest.pop(name)):
                self._fields[name] = value
        if not is_blank(model := rest.get("model")):
            self._fields["model"] = model
        return rest

    def _align(self, spoken: list[Utterance], resends: bool) -> tuple[int, int]:
        """Return how many of a call's utterances are known, and how many stored ones to keep."""
        stored = self.speech
        if not stored or not spoken:
            return 0, len(stored)
        # The history ends with our last message: the usual case, however much was trimmed.
        for end in range(min(len(spoken), len(stored)), 0, -1):
            if spoken[end - 1] == stored[-1] and spoken[:end] == stored[-end:]:
                return end, len(stored)
        if not has(spoken, ASSISTANT):  # no history, and people do say "yes" twice
            is_retry = resends and len(stored) == len(spoken) + 1 and stored[:-1] == spoken
            known = _shared(stored, spoken if is_retry else spoken[:-1])
            return known, known if is_retry else len(stored)
        starts = [at for at, one in enumerate(stored) if one == spoken[0]]
        run, start = max(((_shared(stored[at:], spoken), at) for at in starts), default=(0, 0))
        ends = [at + 1 for at, one in enumerate(spoken) if one == stored[-1]]
        backward = {end: _shared(stored[::-1], spoken[end - 1 :: -1]) for end in ends}
        end = max(reversed(ends), key=backward.__getitem__, default=0)
        if end and run < len(spoken) and backward[end] >= min(run, 2):
            self._take_plain_question(spoken[:end])
            return end, len(stored)
        # A retry or an edit, unless all that is shared is a greeting or a worked example.
        is_branch = any(self._lines[at].is_live for at in self._spoken[start : start + run])
        return run, start + run if is_branch else len(stored)

    def _take_plain_question(self, history: list[Utterance]) -> None:
        """Replace a question that was wrapped in a template with the plain form that was resent."""
        if len(history) > 1 < len(self.speech) and is_wrapped(self.speech[-2], history[-2]):
            self.speech[-2] = self._lines[self._spoken[-2]].said = history[-2]

    def _rewind(self, kept: int) -> list[_Line]:
        """Drop the speech after the first `kept`, and return it."""
        abandoned = [self._lines[at] for at in self._spoken[kept:]]
        del self._lines[self._spoken[kept - 1] + 1 if kept else 0 :]
        del self._spoken[kept:], self.speech[kept:]
        return abandoned

    def _unseen(self, sent: list[Utterance], known: int) -> list[Utterance]:
        """Return what follows the known speech, without the tool messages already stored."""
        spoken = [at for at, one in enumerate(sent) if one.role is not TOOL]
        rest = sent[spoken[known - 1] + 1 :] if known else sent
        since = self._spoken[-1] + 1 if self._spoken else 0
        seen = sum(1 for _ in takewhile(lambda one: one.role is TOOL, rest)) if known else 0
        return rest[min(seen, len(self._lines) - since) :]

    def _append(self, lines: list[_Line], abandoned: list[_Line]) -> None:
        for line in lines:
            if line.said.role is not TOOL:
                if abandoned:
                    line.alternatives = [
                        text for old in abandoned for text in (*old.alternatives, old.said.text)
                    ]
                    if not line.is_live:  # the same reply, as the app went on to store it
                        line.time, line.metadata = abandoned[0].time, abandoned[0].metadata
                    abandoned = []
                self._spoken.append(len(self._lines))
                self.speech.append(line.said)
            self._lines.append(line)


def is_wrapped(sent: Utterance, resent: Utterance) -> bool:
    return sent.role is resent.role is USER and resent.text in sent.text


def _shared(first: list[Utterance], second: list[Utterance]) -> int:
    """Return the length of their common prefix."""
    count = min(len(first), len(second))
    if first[:count] == second[:count]:
        return count
    return next(at for at in range(count) if first[at] != second[at])


# Links a call without a session id to its conversation, by the history that it resends.
#
# Different users do open with the same words. So a call without history starts a conversation, and
# each conversation is continued only from its current end.

_MOST_TRIED = 200  # conversations that stand at the same last message
_LONGEST_RETRY = 600  # seconds between a call and one that takes its place


class Linker:
    def __init__(
        self,
        threads: SpillingDict[Thread],
        by_key: SpillingDict[dict[int, None]],
        by_response: SpillingDict[int],
    ) -> None:
        self._threads, self._by_key, self._by_response = threads, by_key, by_response
        self.undecided = 0  # calls that several conversations could have sent
        self.first_undecided: Record | None = None

    def find(self, call: Call, spoken: list[Utterance]) -> Thread | None:
        if call.previous_response_id:
            number = self._by_response.get(hash(call.previous_response_id))
            return None if number is None else self._threads[number]
        return next(self._candidates(call, spoken), None)

    def remember(self, thread: Thread, call: Call, asked: list[Utterance]) -> None:
        by_key, user = self._by_key, _user(call)
        if call.response_id:
            self._by_response[hash(call.response_id)] = thread.number
        thread.last_received, thread.last_started = _received(call), call.started
        for key in thread.keys:
            del (numbers := by_key[key])[thread.number]
            if numbers:
                by_key[key] = numbers
            else:
                del by_key[key]
        thread.keys = {_key(user, "stands", thread.speech), _key(user, "asked", asked)}
        if asked and user:
            thread.keys.add(_key(user, "before", asked[:-1]))
        if thread.speech:
            thread.keys.add(_key(user, "ends", thread.speech[-1:]))
        for key in thread.keys:
            (numbers := by_key.get(key) or {})[thread.number] = None
            by_key[key] = numbers

    def _candidates(self, call: Call, spoken: list[Utterance]) -> Iterator[Thread]:
        """Yield the conversations that the call may continue, from most to least certain."""
        user = _user(call)

        def marked(mark: str, said: list[Utterance]) -> Iterator[Thread]:
            numbers = self._by_key.get(_key(user, mark, said)) or ()
            return map(self._threads.__getitem__, islice(reversed(numbers), _MOST_TRIED))

        if not spoken:
            return
        replied = last_index(spoken, ASSISTANT)
        if call.sent[-1].role is TOOL:
            yield from marked("stands", spoken)
        if replied is None:
            # it was answered, so an unanswered call with the same opening had failed
            if call.received:
                yield from marked("stands", spoken)
            for length in range(len(spoken) - 1, 0, -1):
                yield from marked("stands", spoken[:length])
            return
        asked = last_index(spoken[:replied], USER)
        earlier = 0 if asked is None else asked + 1  # the length of the previous call's history
        for length in range(len(spoken) - 1, max(earlier, 1) - 1, -1):
            if asked is not None or length > replied + 1:  # a shared greeting is no evidence
                yield from marked("stands", spoken[:length])
        if asked is None:
            threads = marked("ends", [spoken[replied]])
            yield from self._sole(call, [one for one in threads if _is_window(one, spoken)])
            return
        yield from (one for one in marked("asked", spoken) if self._is_retry(one, call))
        for length in replied + 1, earlier:  # trimmed history
            threads = marked("ends", [spoken[length - 1]])
            fitting = [one for one in threads if _overlaps(one.speech, spoken[:length])]
            yield from self._sole(call, fitting)
        # One shared exchange may be chance, but two are not.
        is_long = has(spoken[:asked], USER)
        for thread in marked("asked", spoken[:earlier]):  # the reply is resent in another form
            if is_long or thread.speech[-1].text[:20] == spoken[earlier].text[:20]:
                yield thread
        if user:  # an edit; without a user id it could be someone else who followed the same script
            yield from (one for one in marked("before", spoken[:-1]) if self._is_soon(one, call))
        for length in range(earlier - 1, 3, -1):  # calls are missing from the log
            yield from marked("stands", spoken[:length])

    def _sole(self, call: Call, threads: list[Thread]) -> list[Thread]:
        """Return the threads if their speech is the same. Otherwise record the call as
        undecided.
        """
        if any(one.speech != threads[0].speech for one in threads):
            self.undecided += 1
            self.first_undecided = self.first_undecided or call.record
            return []
        return threads

    def _is_retry(self, thread: Thread, call: Call) -> bool:
        """Return whether the call retries the thread's last one.

        An identical reply suggests a scripted bot answering the next user, and not a retry.
        """
        if thread.last_received is None:
            return True
        return thread.last_received != _received(call) and self._is_soon(thread, call)

    def _is_soon(self, thread: Thread, call: Call) -> bool:
        before = thread.last_started
        return not (before and call.started) or call.started - before <= _LONGEST_RETRY


def _user(call: Call) -> str:
    return str(call.metadata.get("user_id") or "")


def _received(call: Call) -> int | None:
    return hash(tuple(call.received)) if call.received else None


def _key(user: str, mark: str, said: list[Utterance]) -> int:
    return hash((user, mark, *said))


def _overlaps(stored: list[Utterance], history: list[Utterance]) -> bool:
    """Return whether the history matches the conversation's end, allowing a pinned first
    message.
    """
    if len(history) > 2 and history[0] == stored[0]:
        history = history[1:]
    pairs = zip(reversed(stored), reversed(history), strict=False)
    is_within = len(history) <= len(stored) > 1
    return is_within and all(old == new or is_wrapped(old, new) for old, new in pairs)


def _is_window(thread: Thread, spoken: list[Utterance]) -> bool:
    """Return whether a call that opens with a reply has trimmed history, and not a greeting."""
    return thread.speech[0] != spoken[0] and len(thread.speech) > 1
