"""Builds conversations from calls that resend their history, with or without a session id."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

from affreview.importing.logs.calls.call import Call, Utterance, has, last_index, speech
from affreview.importing.logs.calls.spilling import SpillingDict
from affreview.importing.logs.pieces import Piece, Record, Said, filled
from affreview.importing.logs.ratings import is_about_a_reply
from affreview.records import Role

# These describe the conversation, as does any word that all its calls share. The rest of a call's
# metadata describes its reply.
_LIFTED = ("user_id", "bot_version", "environment", "tags")
_ABOUT_CALL = re.compile("_id$|Id$|time|Time|status|reason|blocked")


@dataclass
class _Line:
    said: Utterance
    time: Any = None
    source_id: str | None = None
    metadata: dict[str, Any] | None = None
    is_live: bool = False  # logged as it was said, and not only as history or as an example
    alternatives: list[str] = field(default_factory=list)


class Thread:
    def __init__(self, number: int, first: Call, source_id: str | None) -> None:
        self.number = number
        self._record, self._source_id = first.record, source_id
        self._prompt = list(takewhile(lambda one: one.role is Role.SYSTEM, first.sent))
        self._fields: dict[str, Any] = {}
        self._constant = {
            name: value
            for name, value in first.metadata.items()
            if isinstance(value, str) and not (_ABOUT_CALL.search(name) or is_about_a_reply(name))
        }
        self._lines: list[_Line] = []
        self._spoken: list[int] = []  # which of the lines are speech
        self._ends: dict[str, int] = {}  # how much speech there was after each response
        self.speech: list[Utterance] = []
        # For the linker: what the last call received and when, and the keys that find the thread.
        self.last_received: list[Utterance] = []
        self.last_started: float | None = None
        self.keys: set[int] = set()

    def add(self, call: Call, *, resends: bool) -> None:
        """Add a call's new messages. `resends` says whether calls in this log carry their
        history.
        """
        sent = [one for one in call.sent if one.role is not Role.SYSTEM]
        spoken = speech(sent)
        if call.previous_response_id in self._ends:
            known, kept = 0, min(self._ends[call.previous_response_id], len(self.speech))
        else:
            known, kept = self._align(spoken, resends)
        self._fields |= filled({name: call.metadata.get(name) for name in (*_LIFTED, "model")})
        self._constant = {
            name: value
            for name, value in self._constant.items()
            if call.metadata.get(name) == value
        }
        received = call.received[1:] if call.received[:1] == sent[-1:] else call.received
        if known == len(spoken) and kept < len(self.speech) and not speech(received):
            return  # a retry that failed
        abandoned = self._rewind(kept)
        news = self._unseen(sent, known)
        asked = last_index(news, Role.USER)
        lines = [_Line(one) for one in (*news, *received)]
        if asked is not None:
            lines[asked].time, lines[asked].is_live = call.time, True
        for line in lines[len(news) :]:
            line.time, line.is_live = call.end_time or call.time, True
        self._append(lines, abandoned)
        self._describe(lines, call, len(received))
        if call.response_id:
            self._ends[call.response_id] = len(self.speech)

    def piece(self) -> Piece:
        said = [Said(*one) for one in self._prompt]
        for line in self._lines:
            own = (line.metadata or {}).items()
            metadata = {name: v for name, v in own if name == "model" or name not in self._constant}
            others = [*metadata.pop("alternatives", []), *line.alternatives]
            metadata["alternatives"] = [t for t in dict.fromkeys(others) if t != line.said.text]
            said.append(Said(*line.said, line.time, line.source_id, metadata))
        return Piece(self._record, self._source_id, said, self._constant | self._fields)

    def _align(self, spoken: list[Utterance], resends: bool) -> tuple[int, int]:
        """Return how many of a call's utterances are known, and how many stored ones to keep."""
        stored = self.speech
        if not stored or not spoken:
            return 0, len(stored)
        # The history ends with our last message: the usual case, however much was trimmed.
        ends = [at + 1 for at, one in enumerate(spoken) if one == stored[-1]]
        backward = {end: _shared(stored[::-1], spoken[end - 1 :: -1]) for end in ends}
        if whole := [end for end in ends if backward[end] == end]:
            return whole[-1], len(stored)
        if not has(spoken, Role.ASSISTANT):  # no history, and people do say "yes" twice
            is_retry = resends and len(stored) == len(spoken) + 1 and stored[:-1] == spoken
            known = _shared(stored, spoken if is_retry else spoken[:-1])
            return known, known if is_retry else len(stored)
        starts = [at for at, one in enumerate(stored) if one == spoken[0]]
        run, start = max(((_shared(stored[at:], spoken), at) for at in starts), default=(0, 0))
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
        if abandoned:
            del self._lines[self._spoken[kept - 1] + 1 if kept else 0 :]
            del self._spoken[kept:], self.speech[kept:]
        return abandoned

    def _unseen(self, sent: list[Utterance], known: int) -> list[Utterance]:
        """Return what follows the known speech, without the tool messages already stored."""
        spoken = [at for at, one in enumerate(sent) if one.role is not Role.TOOL]
        rest = sent[spoken[known - 1] + 1 :] if known else sent
        since = self._spoken[-1] + 1 if self._spoken else 0
        seen = sum(1 for _ in takewhile(lambda one: one.role is Role.TOOL, rest)) if known else 0
        return rest[min(seen, len(self._lines) - since) :]

    def _append(self, lines: list[_Line], abandoned: list[_Line]) -> None:
        for line in lines:
            if line.said.role is not Role.TOOL:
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

    def _describe(self, lines: list[_Line], call: Call, received: int) -> None:
        """Put the call's id and metadata on its reply or, without one, on its last message."""
        replies = [
            line for line in lines[len(lines) - received :] if line.said.role is not Role.TOOL
        ]
        for line in (replies or lines)[-1:]:
            line.source_id = call.response_id or call.id
            line.metadata = {
                name: value for name, value in call.metadata.items() if name not in _LIFTED
            }


def is_wrapped(sent: Utterance, resent: Utterance) -> bool:
    return sent.role is resent.role is Role.USER and resent.text in sent.text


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

    def find(self, call: Call) -> Thread | None:
        if call.previous_response_id:
            number = self._by_response.get(call.previous_response_id)
            return None if number is None else self._threads[number]
        return next(self._candidates(call), None)

    def remember(self, thread: Thread, call: Call) -> None:
        if call.response_id:
            self._by_response[call.response_id] = thread.number
        thread.last_received, thread.last_started = call.received, call.started
        for key in thread.keys:
            del (numbers := self._by_key[key])[thread.number]
            if numbers:
                self._by_key[key] = numbers
            else:
                del self._by_key[key]
        asked, user = speech(call.sent), _user(call)
        thread.keys = {_key(user, "stands", thread.speech), _key(user, "asked", asked)}
        if asked and user:
            thread.keys.add(_key(user, "before", asked[:-1]))
        if thread.speech:
            thread.keys.add(_key(user, "ends", thread.speech[-1:]))
        for key in thread.keys:
            (numbers := self._by_key.get(key) or {})[thread.number] = None
            self._by_key[key] = numbers

    def _candidates(self, call: Call) -> Iterator[Thread]:
        """Yield the conversations that the call may continue, from most to least certain."""
        spoken, user = speech(call.sent), _user(call)

        def marked(mark: str, said: list[Utterance]) -> Iterator[Thread]:
            numbers = self._by_key.get(_key(user, mark, said)) or {}
            return map(self._threads.__getitem__, islice(reversed(numbers), _MOST_TRIED))

        if not spoken:
            return
        replied = last_index(spoken, Role.ASSISTANT)
        if call.sent[-1].role is Role.TOOL:
            yield from marked("stands", spoken)
        if replied is None:
            # it was answered, so an unanswered call with the same opening had failed
            if call.received:
                yield from marked("stands", spoken)
            for length in range(len(spoken) - 1, 0, -1):
                yield from marked("stands", spoken[:length])
            return
        asked = last_index(spoken[:replied], Role.USER)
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
        is_long = has(spoken[:asked], Role.USER)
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
        if not thread.last_received:
            return True
        return thread.last_received != call.received and self._is_soon(thread, call)

    def _is_soon(self, thread: Thread, call: Call) -> bool:
        before = thread.last_started
        return not (before and call.started) or call.started - before <= _LONGEST_RETRY


def _user(call: Call) -> str:
    return str(call.metadata.get("user_id") or "")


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
