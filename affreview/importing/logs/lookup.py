"""Parses JSON values, and gets at a record's fields however they are spelled, typed or encoded."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from affreview.importing.logs.columns import plain
from affreview.importing.logs.pieces import (
    MAX_DEPTH,
    MAX_PARTS,
    MAX_RECORD,
    TOO_DEEP,
    TOO_LARGE,
    TOO_MANY_DIGITS,
    Fields,
    is_blank,
    quoted_names,
)

SYNTAX_HINT = "look for a missing or extra comma, quote or bracket."

_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)
_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b"{[\n"))
_strict = msgspec.json.Decoder()


class OverLimitError(ValueError):
    """The value is refused, and the message says why."""


def _finite(number: str) -> float | None:
    """Parse a float. NaN and infinity, which Python writes but JSON lacks, become None."""
    value = float(number)
    return value if math.isfinite(value) else None


_lenient = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def parse_json(text: str) -> Any:
    """Parse a JSON value. Raises JSONDecodeError or OverLimitError."""
    containers = _containers(text)
    try:
        value = _strict.decode(text)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        value, end = parse_from(text, len(text) - len(text.lstrip()))
        if text[end:].strip(", \n"):
            raise json.JSONDecodeError("Extra data", text, end) from None
        return value
    return _within_depth(value) if containers > MAX_DEPTH else value


def parse_lines(block: str) -> list[Any] | None:
    """Parse many lines at once. Return None unless all are objects, and surely within limits."""
    data = block.encode()
    *openings, rest = data.translate(None, _ALL_BUT_OPENINGS).split(b"\n")
    if len(block) > MAX_RECORD or rest or max(map(len, openings), default=0) > MAX_DEPTH:
        return None
    try:
        values: list[Any] = _strict.decode_lines(data)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None
    return values if len(values) == len(openings) and set(map(type, values)) == {dict} else None


def parse_from(text: str, start: int) -> tuple[Any, int]:
    """Parse the value at `start`, and return it with its end. Raises as `parse_json` does."""
    if len(text) - start > 2 * MAX_PARTS:
        _containers(text[start:])
    try:
        value, end = _lenient.raw_decode(text, start)
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise OverLimitError(TOO_MANY_DIGITS) from None
    except RecursionError:
        raise OverLimitError(TOO_DEEP) from None
    written = text[start:end]
    if _containers(written) > MAX_DEPTH:
        _within_depth(value)
    if ("\\ud" in written or "\\uD" in written) and (mended := _mend(written)) != written:
        value = _lenient.decode(mended)
    return value, end


def _mend(text: str) -> str:
    """Replace each escaped half of an emoji, which is left where a logger cut a text short."""
    return _SURROGATE.sub(lambda match: "\\ufffd" if match[1] else match[0], text)


def _containers(text: str) -> int:
    """Return an upper bound on the lists and objects, by counting brackets even in strings."""
    count = text.count("{") + text.count("[")
    if count > MAX_PARTS:
        raise OverLimitError(TOO_LARGE)
    return count


def _within_depth(value: Any) -> Any:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return value
    raise OverLimitError(TOO_DEEP)


_ENCODED = re.compile(r"""\s*(?:"\s*)?(?:\{\s*\\*["'}]|\[\s*\\*["'{\[\]])""")
_LONGEST_LITERAL = 1_000_000  # characters; Python's parser takes a hundred times that in memory
_CELL_LIMITS = (32_766, 32_767)
_ARRAY_GAP = re.compile(r"\}\n *\{")  # NumPy prints a list without commas


def _looks_encoded(value: Any) -> bool:
    return isinstance(value, str) and _ENCODED.match(value) is not None


def decoded(value: Any) -> Any:
    """Decode a string of JSON, even if encoded repeatedly, or of a Python literal.

    Returns the list or object in it, or else the value unchanged.
    """
    if not isinstance(value, str):
        return value
    inner: Any = value
    while _looks_encoded(inner):
        try:
            inner = parse_json(inner)
        except ValueError:
            inner = _literal(inner)
    return inner if isinstance(inner, (list, dict)) else value


def unquoted(value: Any) -> Any:
    """Like `decoded`, for a field in which even plain text may have been written as JSON."""
    value = decoded(value)
    while isinstance(value, str) and value.startswith('"') and value.endswith('"'):
        try:
            value = parse_json(value)
        except ValueError:
            break
    return None if value == "null" else value


def why_undecodable(name: str, value: Any) -> str | None:
    """Explain why a cell that starts like JSON cannot be parsed, or return None."""
    if not _looks_encoded(value) or decoded(value) is not value:
        return None
    if value.rstrip().endswith(("]", "}", '"')) and len(value) not in _CELL_LIMITS:
        return f"{quoted_names([name])} is not valid JSON."
    return (
        f"{quoted_names([name])} is cut short at {len(value):,} characters. Spreadsheets and "
        "Power BI cut long cells, so export the log without passing it through them."
    )


def get(value: Any, *paths: str) -> Any:
    """Return the first filled value at any of the dotted paths, ignoring case and punctuation."""
    if type(value) is str:
        value = decoded(value)
    if not isinstance(value, dict):
        return None
    for _, key, rest in _plan(tuple(value), paths):
        found = get(value[key], rest) if rest else value[key]
        if not is_blank(found):
            return found
    return None


def each(value: Any, paths: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Yield every path that has a filled value, with that value."""
    for path, key, rest in _plan(tuple(value), paths) if isinstance(value, dict) else ():
        if not is_blank(found := get(value[key], rest) if rest else value[key]):
            yield path, found


class Picker:
    """Does several look-ups at once, and spends no time on those that an object has no key for."""

    def __init__(self, **paths: tuple[str, ...]) -> None:
        self._paths = paths
        self._steps = lru_cache(maxsize=256)(self._steps_for)

    def pick(self, value: Any, is_wanted: Callable[[Any], Any] | None = None) -> dict[str, Any]:
        """Return, under each name, the first filled and wanted value at any of its paths."""
        picked = {}
        for name, key, rest in self._steps(tuple(value)) if isinstance(value, dict) else ():
            if name not in picked:
                found = get(value[key], rest) if rest else value[key]
                if not is_blank(found) and (not is_wanted or is_wanted(found)):
                    picked[name] = found
        return picked

    def _steps_for(self, names: tuple[str, ...]) -> list[tuple[str, str, str]]:
        plans = ((name, _plan(names, paths)) for name, paths in self._paths.items())
        return [(name, key, rest) for name, plan in plans for _, key, rest in plan]


def objects(value: Any, *paths: str) -> list[dict[str, Any]]:
    """Return the objects in the list at a path."""
    found = decoded(get(value, *paths))
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def word(value: Any, *paths: str) -> str:
    """Return a short value such as a type or a role, normalised, or "" if there is none."""
    found = get(value, *paths)
    return plain(str(found)) if isinstance(found, (str, int)) else ""


def plain_keys(value: Fields) -> dict[str, str]:
    """Map the normalised forms of an object's keys to the keys as written."""
    return _keys(tuple(value))


@lru_cache(maxsize=4096)
def _plan(names: tuple[str, ...], paths: tuple[str, ...]) -> tuple[tuple[str, str, str], ...]:
    """Return (path, first key as written, rest) for each path that starts at one of `names`."""
    keys = _keys(names)
    steps = ((path, *path.partition(".")[::2]) for path in paths)
    return tuple((path, keys[plain(top)], rest) for path, top, rest in steps if plain(top) in keys)


@lru_cache(maxsize=1024)
def _keys(names: tuple[str, ...]) -> dict[str, str]:
    return {plain(name): name for name in reversed(names)}


def _literal(text: str) -> Any:
    if len(text) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_ARRAY_GAP.sub("}, {", text.strip()))
        return parse_json(json.dumps(value))  # so that it meets the same limits and mending
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
