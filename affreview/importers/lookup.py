"""Getting at the fields of a record that may be spelled, typed or encoded in any way."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any

from affreview.importers.columns import plain
from affreview.importers.json_values import parse
from affreview.importers.pieces import Fields, is_blank, quoted_names

_ENCODED = re.compile(r"""\s*(?:"\s*)?(?:\{\s*\\*["'}]|\[\s*\\*["'{\[\]])""")
_LONGEST_LITERAL = 1_000_000  # characters; Python's parser takes a hundred times that in memory
_CELL_LIMITS = (32_766, 32_767)
_ARRAY_GAP = re.compile(r"\}\s*\n\s*\{")  # NumPy prints a list without commas


def _looks_encoded(value: Any) -> bool:
    return isinstance(value, str) and _ENCODED.match(value) is not None


def decoded(value: Any) -> Any:
    """The list or object in a string of JSON, however often encoded, or of Python; else as is."""
    inner = value
    while _looks_encoded(inner):
        try:
            inner = parse(inner)
        except ValueError:
            inner = _literal(inner)
    return inner if isinstance(inner, (list, dict)) else value


def unquoted(value: Any) -> Any:
    """As `decoded`, for a field in which even plain text may have been written as JSON."""
    value = decoded(value)
    while isinstance(value, str) and value.startswith('"') and value.endswith('"'):
        try:
            value = parse(value)
        except ValueError:
            break
    return None if value == "null" else value


def why_undecodable(name: str, value: Any) -> str | None:
    """For a cell that opens as JSON and is not."""
    if not _looks_encoded(value) or decoded(value) is not value:
        return None
    if value.rstrip().endswith(("]", "}", '"')) and len(value) not in _CELL_LIMITS:
        return f"{quoted_names([name])} is not valid JSON."
    return (
        f"{quoted_names([name])} is cut short at {len(value):,} characters. Spreadsheets and "
        "Power BI cut long cells, so export the log without passing it through them."
    )


def get(value: Any, *paths: str) -> Any:
    """The first filled value at any dotted path. Case and punctuation in names do not matter."""
    for path in paths:
        found = value
        for name in _steps(path):
            found = decoded(found) if isinstance(found, str) else found
            key = plain_keys(found).get(name) if isinstance(found, dict) else None
            found = None if key is None else found[key]
        if not is_blank(found):
            return found
    return None


def objects(value: Any, *paths: str) -> list[dict[str, Any]]:
    """The objects in the list at a path."""
    found = decoded(get(value, *paths))
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def word(value: Any, *paths: str) -> str:
    """A short value such as a type or a role, in plain form; empty if there is none."""
    found = get(value, *paths)
    return plain(str(found)) if isinstance(found, (str, int)) else ""


def plain_keys(value: Fields) -> dict[str, str]:
    """An object's names as written, by their plain forms."""
    return _keys(tuple(value))


@lru_cache(maxsize=1024)
def _steps(path: str) -> tuple[str, ...]:
    return tuple(map(plain, path.split(".")))


@lru_cache(maxsize=1024)
def _keys(names: tuple[str, ...]) -> dict[str, str]:
    return {plain(name): name for name in reversed(names)}


def _literal(text: str) -> Any:
    if len(text) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_ARRAY_GAP.sub("}, {", text.strip()))
        return parse(json.dumps(value))  # so that it meets the same limits and mending
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
