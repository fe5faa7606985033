"""A bad rating that the source recorded beside the text."""

import re
from collections.abc import Mapping

from affreview.records import Role
from affreview.scanning.turn_context import NOTHING, Evidence, Moment

_RATING = re.compile(
    r"(?:user|customer|message)?(?:feedback|rating|vote|reaction|thumbs?|csat|stars|satisfaction)"
    r"(?:s|score|value|type|rating)?"
)
_APPROVAL = re.compile(r"(?:is|was)?(?:helpful|liked|thumbs?up|upvoted?)")
_DISAPPROVAL = re.compile(r"(?:is|was)?(?:unhelpful|disliked?|thumbs?down|downvoted?)")
_INSIDE = frozenset({"value", "score", "type", "sentiment"})
_DOWN = re.compile(
    r"(?:thumbs?)?down(?:voted?)?|disliked?|negative|bad|poor|(?:un|not)helpful|(?:un|dis)satisfied"
    r"|-1(?:\.0)?|👎.?"
)
_OUT_OF_FIVE = re.compile(r"csat|stars")
_DEEPEST = 4


def thumbs_down(moment: Moment) -> Evidence:
    for message in reversed(moment.turn.messages):
        if message.role in (Role.ASSISTANT, Role.USER) and is_rated_down(message.metadata):
            return Evidence(1, "The user rated this reply down", moment.in_reply(), enough=True)
    if is_rated_down(moment.rating):
        says = "The user rated the conversation down, and this is its last reply"
        return Evidence(0.5, says, moment.in_reply())
    return NOTHING


def is_rated_down(value: object, field: str = "", depth: int = 0) -> bool:
    """A bare 0 or 1 is left alone unless the field names its scale: sources differ on both."""
    if isinstance(value, Mapping):
        return depth < _DEEPEST and any(
            is_rated_down(inner, _field(str(key), field), depth + 1) for key, inner in value.items()
        )
    if isinstance(value, list):
        return depth < _DEEPEST and any(is_rated_down(one, field, depth + 1) for one in value)
    if _DISAPPROVAL.fullmatch(field):
        return _plain(value) in ("true", "yes", "1")
    if _APPROVAL.fullmatch(field):
        # Where there is only a button for liking, false means that nobody pressed it.
        return "helpful" in field and _plain(value) in ("false", "no", "0")
    if not _RATING.fullmatch(field):
        return False
    said = _plain(value)
    if _OUT_OF_FIVE.search(field):
        return said in ("1", "2", "1.0", "2.0")
    return bool(_DOWN.fullmatch(said)) or (said == "0" and "thumb" in field)


def _field(key: str, outer: str) -> str:
    """In {"feedback": {"value": -1}} it is the outer name that says what the value is."""
    name = _plain(key.rpartition(".")[2])
    return outer or _plain(key.rpartition(".")[0]) if name in _INSIDE else name


def _plain(value: object) -> str:
    return re.sub(r"[\s_]|(?<=\w)-", "", str(value)[:40].lower())
