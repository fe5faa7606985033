"""Links a call without a session id to its conversation, by the history that it resends.

Different users do open with the same words. So a call without history starts a conversation, and
each conversation is continued only from its current end.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate, islice

from affreview.importing.logs.calls.call_call import Call, Utterance, has, last_index, speech
from affreview.importing.logs.calls.threads import Thread, is_wrapped
from affreview.records import Role

_MOST_TRIED = 200  # conversations that stand at the same last message
_LONGEST_RETRY = 600  # seconds between a call and one that takes its place


class Linker:
    def __init__(self) -> None:
        self._threads: defaultdict[Hashable, dict[int, Thread]] = defaultdict(dict)
        self._keys: dict[int, list[Hashable]] = {}  # those that each thread is under now
        self._by_response: dict[str | None, Thread] = {}
        self._last_calls: dict[int, Call] = {}
        self.undecided: list[Call] = []  # those that several conversations could have sent

    def find(self, call: Call) -> Thread | None:
        if call.previous_response_id:
            return self._by_response.get(call.previous_response_id)
        return next(self._candidates(call), None)

    def remember(self, thread: Thread, call: Call) -> None:
        if call.response_id:
            self._by_response[call.response_id] = thread
        self._last_calls[id(thread)] = call
        for key in self._keys.pop(id(thread), []):
            del self._threads[key][id(thread)]
            if not self._threads[key]:
                del self._threads[key]
        asked = _trails(speech(call.sent))
        marks = {("stands", _trails(thread.speech)[-1]), ("asked", asked[-1])}
        marks |= {("before", trail) for trail in asked[-2:-1]}
        marks |= {("ends", id(last)) for last in thread.speech[-1:]}
        user = _user(call)
        self._keys[id(thread)] = [(user, *mark) for mark in marks]
        for key in self._keys[id(thread)]:
            self._threads[key][id(thread)] = thread

    def _candidates(self, call: Call) -> Iterator[Thread]:
        """Yield the conversations that the call may continue, from most to least certain."""
        spoken, user = speech(call.sent), _user(call)
        trails = _trails(spoken)

        def marked(*mark: Hashable) -> Iterator[Thread]:
            return islice(reversed(self._threads.get((user, *mark), {}).values()), _MOST_TRIED)

        if not spoken:
            return
        replied = last_index(spoken, Role.ASSISTANT)
        if call.sent[-1].role is Role.TOOL:
            yield from marked("stands", trails[-1])
        if replied is None:
            # it was answered, so an unanswered call with the same opening had failed
            if call.received:
                yield from marked("stands", trails[-1])
            for length in range(len(spoken) - 1, 0, -1):
                yield from marked("stands", trails[length])
            return
        asked = last_index(spoken[:replied], Role.USER)
        earlier = 0 if asked is None else asked + 1  # the length of the previous call's history
        for length in range(len(spoken) - 1, max(earlier, 1) - 1, -1):
            if asked is not None or length > replied + 1:  # a shared greeting is no evidence
                yield from marked("stands", trails[length])
        if asked is None:
            threads = marked("ends", id(spoken[replied]))
            yield from self._sole(call, [one for one in threads if _is_window(one, spoken)])
            return
        yield from (one for one in marked("asked", trails[-1]) if self._is_retry(one, call))
        for length in replied + 1, earlier:  # trimmed history
            threads = marked("ends", id(spoken[length - 1]))
            fitting = [one for one in threads if _overlaps(one.speech, spoken[:length])]
            yield from self._sole(call, fitting)
        # One shared exchange may be chance, but two are not.
        is_long = has(spoken[:asked], Role.USER)
        for thread in marked("asked", trails[earlier]):  # the reply is resent in another form
            if is_long or thread.speech[-1].text[:20] == spoken[earlier].text[:20]:
                yield thread
        if user:  # an edit; without a user id it could be someone else who followed the same script
            yield from (one for one in marked("before", trails[-2]) if self._is_soon(one, call))
        for length in range(earlier - 1, 3, -1):  # calls are missing from the log
            yield from marked("stands", trails[length])

    def _sole(self, call: Call, threads: list[Thread]) -> list[Thread]:
        """Return the threads if their speech is the same. Otherwise record the call as
        undecided.
        """
        if any(one.speech != threads[0].speech for one in threads):
            self.undecided.append(call)
            return []
        return threads

    def _is_retry(self, thread: Thread, call: Call) -> bool:
        """Return whether the call retries the thread's last one.

        An identical reply suggests a scripted bot answering the next user, and not a retry.
        """
        earlier = self._last_calls[id(thread)]
        if not earlier.received:
            return True
        return earlier.received != call.received and self._is_soon(thread, call)

    def _is_soon(self, thread: Thread, call: Call) -> bool:
        before = self._last_calls[id(thread)].started
        return not (before and call.started) or call.started - before <= _LONGEST_RETRY


def _user(call: Call) -> str:
    return str(call.metadata.get("user_id") or "")


def _trails(spoken: list[Utterance]) -> list[int]:
    """Return a hash of each prefix of the utterances, starting with the empty one."""
    return list(accumulate(spoken, lambda trail, one: hash((trail, id(one))), initial=0))


def _overlaps(stored: list[Utterance], history: list[Utterance]) -> bool:
    """Return whether the history matches the conversation's end, allowing a pinned first
    message.
    """
    if len(history) > 2 and history[0] is stored[0]:
        history = history[1:]
    pairs = zip(reversed(stored), reversed(history), strict=False)
    is_within = len(history) <= len(stored) > 1
    return is_within and all(old is new or is_wrapped(old, new) for old, new in pairs)


def _is_window(thread: Thread, spoken: list[Utterance]) -> bool:
    """Return whether a call that opens with a reply has trimmed history, and not a greeting."""
    return thread.speech[0] is not spoken[0] and len(thread.speech) > 1
