"""Pairs the messages of two copies of a conversation, by their ids, times and words."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from affreview.importing.identity import MINUTE, Revision
from affreview.records import Role

SECOND, HOUR = MINUTE // 60, 60 * MINUTE
LONGEST_PAUSE = HOUR  # between two parts of a conversation that has a commonplace id

_PLEASANTRY_LENGTH = 20  # a message shorter than this could be anyone's
_ZONE_STEP = 15 * MINUTE  # two exports of one message may differ by any number of these
_SIMILAR = 0.6  # the share of their words that two wordings of one message have in common
_COMMONPLACE_ID = re.compile(r"\D*0*\d{0,7}\D*")
_RANDOM_PART = re.compile(r"(?=[^\W_]*\d)[^\W_]{8}")
_NUMBERED = re.compile(r"[^\W\d]\W*\d")  # as in "order 4471"
_PLACEHOLDER = re.compile(r"\[[^]]{1,30}]+|<[^>]{1,30}>|{[^}]{1,30}}+|[*#█•xX]{3,}|REDACTED")
_WORD = re.compile(r"\w+")


def is_commonplace(source_id: str) -> bool:
    """Whether any system might use this id, as it might 7 or chat-0042."""
    return _COMMONPLACE_ID.fullmatch(source_id) is not None


def is_unique(message_id: str | None) -> bool:
    """Whether no other message has this id. One such as m3 or 17-3 returns with a reused id."""
    return bool(message_id and not is_commonplace(message_id) and _RANDOM_PART.search(message_id))


def is_zone_shift(shift: int) -> bool:
    """Whether two times this far apart may be one. To the minute, as some exports round."""
    return (shift + MINUTE) % _ZONE_STEP < 2 * MINUTE


def is_exact(time: int | None) -> bool:
    """Some logs give only the minute or the day, which strangers share."""
    return bool(time and time % MINUTE)


def is_telling(message: Revision) -> bool:
    """Whether these are a user's own words. A bot says the same to everyone."""
    text = message.text
    is_particular = len(text) >= _PLEASANTRY_LENGTH or _NUMBERED.search(text) is not None
    return message.role is Role.USER and is_particular


def user_of(metadata: str) -> str:
    """The user's id in a conversation's metadata, or nothing."""
    return str(json.loads(metadata).get("user_id", "")) if "user_id" in metadata else ""


def are_two_users(first: str, second: str) -> bool:
    """Going by the metadata of two conversations."""
    return len({user_of(first), user_of(second)} - {""}) > 1


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def is_similar(first: str, second: str) -> bool:
    """It supports other evidence only: two strangers' messages may differ in a single word."""
    alike = SequenceMatcher(None, words_of(first), words_of(second)).ratio() >= _SIMILAR
    return alike or _is_masked(first, second) or _is_masked(second, first)


def is_rewording(old: Revision, new: Revision) -> bool:
    """Whether the words alone show one message: respaced, masked, added to, or unwrapped."""
    if words_of(old.text) == words_of(new.text) != []:
        return True
    if new.text in old.text and old.time and not new.time:
        return True  # a question that was sent inside a template, and is resent as typed
    if is_telling(old) and old.text in new.text:
        return True
    return any(
        _is_masked(masked, plain) and bool(words_of(_PLACEHOLDER.sub("", masked)))
        for masked, plain in ((new.text, old.text), (old.text, new.text))
    )


def _is_masked(masked: str, plain: str) -> bool:
    """Whether one text is the other, with placeholders for some or all of it."""
    first, *rest = _PLACEHOLDER.split(masked)
    if not rest or not plain.startswith(first):
        return False
    end = len(first)
    for part in rest:
        if (start := plain.find(part, end)) < 0:
            return False
        end = start + len(part)
    return plain.endswith(rest[-1])


class Alignment:
    """`contents` are those of the logged messages, with outdated wordings brought up to date."""

    def __init__(
        self, stored: Sequence[Revision], logged: Sequence[Revision], contents: Sequence[str]
    ) -> None:
        self.pairs: dict[int, int] = {}  # the stored message's index, by the logged one's
        self.displaced = False  # a user's new words stand where other words of theirs are stored
        self._stored, self._logged = stored, logged
        self._old, self._new = [message.content for message in stored], contents
        self._free = dict.fromkeys(range(len(stored)))  # the stored ones that may yet be paired

        self._pair_by(lambda m: m.source_id and m.time and (m.source_id, m.time))
        self._pair_by(lambda message: message.time)
        self._shares_clock = bool(self.pairs)
        self._pair_by(lambda m: None if self._shares_clock and m.time else m.source_id)
        if len(self.pairs) < len(logged) and self._free:
            self._pair_by_id_and_wording()
            self._leave_out_other_times()
            self._pair_in_order()
            self._pair_moved()
            self._pair_edits()

    def order(self) -> Iterator[tuple[int | None, int | None]]:
        """Every message as a stored index and a logged one. The stored ones keep their order."""
        partners = {old: new for new, old in self.pairs.items()}
        done = 0
        for new, gap in self._gaps():
            time = self._logged[new].time
            later = (old for old in gap if time and (self._stored[old].time or 0) > time)
            place = max(done, next(later, gap.stop))
            yield from ((old, partners.get(old)) for old in range(done, place))
            yield None, new
            done = place
        yield from ((old, partners.get(old)) for old in range(done, len(self._stored)))

    def _unpaired(self) -> list[int]:
        return [new for new in range(len(self._logged)) if new not in self.pairs]

    def _pair(self, new: int, old: int) -> None:
        self.pairs[new] = old
        del self._free[old]

    def _pair_by(self, mark: Callable[[Revision], Hashable]) -> None:
        """Pair those with the same words and the same mark, in whatever order they come."""
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for old in self._free:
            if found := mark(self._stored[old]):
                waiting[found, self._old[old]].append(old)
        for new in self._unpaired() if waiting else ():
            if same := waiting.get((mark(self._logged[new]), self._new[new])):
                self._pair(new, same.popleft())

    def _pair_by_id_and_wording(self) -> None:
        """An edit may change a message's time, so its id finds it anywhere."""
        by_id = {self._stored[old].source_id: old for old in self._free}
        by_id.pop(None, None)
        for new in self._unpaired() if by_id else ():
            old = by_id.get(self._logged[new].source_id)
            if old is not None and old in self._free and self._is_edit(old, new):
                self._pair(new, old)

    def _leave_out_other_times(self) -> None:
        """A "yes" from before or after all that is logged is another "yes"."""
        times = [message.time for message in self._logged]
        known = [time for time in times if time]
        if self._shares_clock:
            first, last = min(known) if times[0] else 0, max(known)
            stored = self._stored
            self._free = {o: None for o in self._free if first <= (stored[o].time or last) <= last}

    def _pair_in_order(self) -> None:
        olds, news = list(self._free), self._unpaired()
        same = 0
        for old, new in zip(olds, news, strict=False):
            if self._old[old] != self._new[new]:
                break
            self._pair(new, old)
            same += 1
        olds, news = olds[same:], news[same:]
        contents = [self._old[old] for old in olds], [self._new[new] for new in news]
        for old, new, size in SequenceMatcher(None, *contents, False).get_matching_blocks():
            for step in range(size):
                self._pair(news[new + step], olds[old + step])

    def _pair_moved(self) -> None:
        """Two exports may order messages differently where their times tie."""
        first = min(self.pairs.values(), default=0)
        free = {self._old[old]: old for old in reversed(self._free) if old >= first - 1}
        for new in self._unpaired():
            if (old := free.pop(self._new[new], None)) is not None:
                self._pair(new, old)

    def _pair_edits(self) -> None:
        stopped_at = None  # after one new message in a gap, the rest in it are new too
        for new, gap in self._gaps():
            rivals = [old for old in gap if old in self._free]
            is_open = gap.stop != stopped_at
            edited = (old for old in rivals if is_open or self._logged[new].time)
            if (old := next((o for o in edited if self._is_edit(o, new)), None)) is not None:
                self._pair(new, old)
            elif self._logged[new].role is not Role.SYSTEM:
                stopped_at = gap.stop
                self.displaced |= any(self._may_replace(rival, new) for rival in rivals)

    def _gaps(self) -> Iterator[tuple[int, range]]:
        """Each unpaired logged message, and the stored ones between its paired neighbours."""
        stops, stop = {}, len(self._stored)
        for new in reversed(range(len(self._logged))):
            stops[new] = stop = min(stop, self.pairs.get(new, stop))
        start = 0
        for new in range(len(self._logged)):
            if new not in self.pairs:
                yield new, range(start, max(start, stops[new]))
            start = max(start, self.pairs.get(new, -1) + 1)

    def _may_replace(self, old: int, new: int) -> bool:
        first, second = self._stored[old], self._logged[new]
        return first.role is second.role is Role.USER and not _are_two(first, second)

    def _is_edit(self, old: int, new: int) -> bool:
        """A reply is revised unless something says that it is another. A user's needs proof."""
        first, second = self._stored[old], self._logged[new]
        if first.role is not second.role:
            return False
        if first.source_id and first.source_id == second.source_id:
            is_sure = is_unique(first.source_id) or self._is_only_one_then(first, second)
            is_reply = first.role is not Role.USER and not _are_two(first, second)
            if is_sure or is_reply or is_similar(first.text, second.text):
                return True
        if _are_two(first, second):
            return False
        if first.role is not Role.USER:  # where only the minute is logged, a bot may speak twice
            is_timed = first.time and second.time
            return not is_timed or is_exact(first.time) or is_similar(first.text, second.text)
        is_same_moment = is_exact(first.time) and self._is_only_one_then(first, second)
        return is_same_moment or is_rewording(first, second)

    def _is_only_one_then(self, first: Revision, second: Revision) -> bool:
        """Whether they have one time, which is not one that the log gives to every message."""
        if not first.time or first.time != second.time:
            return False
        times = Counter(m.time for m in (*self._stored, *self._logged) if m.role is first.role)
        return times[first.time] == 2


def _are_two(first: Revision, second: Revision) -> bool:
    """Whether their ids or times differ."""
    marks = (first.source_id, second.source_id), (first.time, second.time)
    return any(ours and theirs and ours != theirs for ours, theirs in marks)
