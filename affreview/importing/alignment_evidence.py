"""How much an id, a time or a few words say about whose message it is."""

import json
import re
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
