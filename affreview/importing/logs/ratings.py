"""Normalises users' ratings of replies to the same metadata names for every source.

`feedback` is "up" or "down", `csat` runs from 1 to 5, and `feedback_comment` is the user's words.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from affreview.importing.logs.columns import plain
from affreview.importing.logs.pieces import is_blank

_FROM_USER = re.compile("feedback|thumb|vote|like|helpful$|userscore|rating|csat|stars|satisf")
_OUT_OF_FIVE = re.compile("csat|stars")
_UP = re.compile(r"1(\.0)?|true|yes|good|positive|liked?|helpful|👍|(thumbs?[ _-]?)?up(vote)?")
_DOWN = re.compile(
    r"(-1|0)(\.0)?|false|no|bad|negative|disliked?|(un|not[ _]?)helpful|👎"
    r"|(thumbs?[ _-]?)?down(vote)?"
)


@lru_cache(maxsize=1024)
def _is_from_user(name: str) -> bool:
    return _FROM_USER.search(plain(name)) is not None


def is_about_a_reply(name: str) -> bool:
    """Return whether a metadata field belongs on its message, even if it is the only exchange."""
    return name == "trace_id" or _is_from_user(name)


def thumb(value: Any) -> str | None:
    """Convert the value of a two-valued rating to "up" or "down", or return None."""
    said = str(value).strip().lower()
    return "up" if _UP.fullmatch(said) else "down" if _DOWN.fullmatch(said) else None


def from_scores(scores: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Convert (name, value) scores to metadata, leaving out those that are not a user's."""
    found: dict[str, Any] = {}
    for written_name, written in scores:
        if not _is_from_user(str(written_name)) or is_blank(value := _latest(written)):
            continue
        name = plain(str(written_name))
        is_scale = "rating" in name and str(value)[:1].isdigit()  # on which 1 may be the worst
        if _OUT_OF_FIVE.search(name):
            found["csat"] = value
        elif (said := thumb(value)) and not is_scale:
            found["feedback"] = said
        else:
            found[str(written_name)] = value
    return found


def _latest(value: Any) -> Any:
    """Return the last value of a repeated score, which a table may write as `[0, 1]`."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        return value[1:-1].rpartition(",")[2].strip(' "')
    return value[-1] if isinstance(value, list) and value else value
