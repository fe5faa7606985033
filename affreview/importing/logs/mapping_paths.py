"""A record's values by the paths that a Mapping uses, such as `turns[].author.name`."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from affreview.importing.logs.columns import plain
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.pieces import is_blank
from affreview.importing.logs.trees import unnested

LIST = "[]"

Flat = dict[str, Any]


def flatten(value: Any, prefix: str, opens: Callable[[str], bool]) -> Flat:
    """Flatten an object by path, descending where `opens` says to.

    A list of objects stays whole, under its path and `[]`.
    """
    if isinstance(value, list) and not prefix:
        return {LIST: value}
    if not isinstance(value, dict):
        return {}
    flat: Flat = {}
    for name, written in value.items():
        path = prefix + name
        inner = decoded(written) if opens(path) else None
        if isinstance(inner, dict):
            flat |= flatten(inner, f"{path}.", opens)
        elif isinstance(inner, list) and any(isinstance(item, dict) for item in inner):
            flat[path + LIST] = unnested(inner)
        else:
            flat[path] = written
    return flat


def leaves(value: Any, prefix: str = "", most_items: int = 50) -> Iterator[tuple[str, Any]]:
    """Yield every path in a record with its value, for each of the first items of a list."""
    for path, inner in flatten(value, prefix, lambda path: path.count(".") < 8).items():
        if path.endswith(LIST) and isinstance(inner, list):
            for item in inner[:most_items]:
                yield from leaves(item, f"{path}.", most_items)
        else:
            yield path, inner


def choices(path: str) -> list[str]:
    """Split alternatives such as `content | text`, of which the first that is filled counts."""
    return path.split(" | ")


def find(values: Flat, path: str) -> str | None:
    """Return the key of `values` that matches a path in any spelling, preferring a filled one."""
    if path in values:
        return path
    names = _names_by_key(tuple(values))
    found = [one if one in values else names.get(path_key(one)) for one in choices(path)]
    filled = (name for name in found if name and not is_blank(values[name]))
    return next(filled, None) or next(filter(None, found), None)


@lru_cache(maxsize=4096)
def path_key(path: str) -> str:
    """Normalise a path, so that `sender.type`, `sender_type` and `SenderType` are equal."""
    return LIST.join(map(plain, path.split(LIST)))


@lru_cache(maxsize=256)
def _names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    return {key: name for name in reversed(names) if (key := path_key(name))}


def list_of(path: str) -> str:
    """Return the path of the innermost list that a path is in, or an empty string."""
    return path[: path.rfind(f"{LIST}.") + len(LIST)] if f"{LIST}." in path else ""


def last_name(path: str) -> str:
    """Return the part of a path that is inside its innermost list."""
    return path.removeprefix(f"{list_of(path)}.")
