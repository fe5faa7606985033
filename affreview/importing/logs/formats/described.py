"""The formats that a Mapping can describe. They are listed in `resources/formats.json`.

Each has a `mapping`, as a user would write it, and says `when` it applies: each path there must be
in the record, with one of the listed values if there are any. `inside` names the fields in which
a webhook wraps the record.
"""

import json
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from msgspec import structs

from affreview.bundled import RESOURCES
from affreview.importing.logs.columns import layout_of, plain
from affreview.importing.logs.formats.mapped import RowReader
from affreview.importing.logs.lookup import get, objects, plain_keys
from affreview.importing.logs.mapping import LIST, Mapping, choices, find_path, list_of
from affreview.importing.logs.pieces import Fields, Piece, Record, Said, as_id
from affreview.importing.logs.speakers import GivenRoles, name_key, speaker_name
from affreview.importing.logs.trees import unnested
from affreview.records import Notice, Role

_LISTS = ("messages", "messagestree", "steps")  # whose items may each be a record of a format
_ITEMS_TRIED = 20
_LONGEST_KEPT = 200  # characters of a field that becomes metadata
_NOT_KEPT = re.compile("token$|secret|apikey|url$|transcript|input|processedmessage")


@dataclass(frozen=True, slots=True, eq=False)
class _Format:
    when: dict[str, frozenset[str]]  # an empty set allows any value
    inside: tuple[str, ...]
    mapping: Mapping
    reader: RowReader
    roles: GivenRoles

    def has_names(self, keys: Set[str]) -> bool:
        texts = choices(self.mapping.text) if self.mapping.text else []
        has_text = not texts or any(_top(path) in keys for path in texts)
        # Where a column names the conversation, the two parties' addresses are not needed for it.
        is_needed = not (self.mapping.reply_conversation and layout_of(tuple(keys)).session)
        return has_text and is_needed and all(_top(path) in keys for path in self.when)

    def matches(self, value: Fields) -> bool:
        for path, allowed in self.when.items():
            if holder := list_of(path):
                items = objects(value, holder.removesuffix(LIST))[:_ITEMS_TRIED]
                name = plain(path.removeprefix(holder))
                if not any(name in plain_keys(item) for item in items):
                    return False
            elif allowed and name_key(speaker_name(get(value, path))) not in allowed:
                return False
        return True


@cache
def _formats() -> list[_Format]:
    formats = []
    for entry in json.loads((RESOURCES / "formats.json").read_bytes()):
        when = {
            path: frozenset(() if values is True else values)
            for path, values in entry["when"].items()
        }
        mapping = Mapping.from_json(json.dumps(entry["mapping"]))
        inside = tuple(entry.get("inside", ()))
        formats.append(
            _Format(when, inside, mapping, RowReader(mapping), GivenRoles(mapping.roles))
        )
    return formats


def fits(keys: Set[str]) -> bool:
    return any(_places(tuple(keys)))


def read(record: Record) -> list[Piece | Notice] | None:
    value = record.value
    formats, wrappers, lists = _places(tuple(value))
    if formats and (found := _format_of(value)):
        return _pieces(found, record, [value], {})
    for key in wrappers:
        if (found := _format_of(value[key])) and plain(key) in found.inside:
            return _pieces(found, record, [value[key]], {})
    for key in lists:
        items = value[key]
        if type(items) is list and items and (found := _format_of(items[0])):
            return _pieces(found, record, unnested(items), _kept(value))
    return None


def mapping_for(values: dict[str, list[Any]]) -> Mapping | None:
    """Return the mapping of the format that has these paths and values, spelt as they are."""
    holders = dict.fromkeys(["", *(f"{holder}." for path in values if (holder := list_of(path)))])
    for one in _formats():
        for prefix in (*holders, *(f"{name}." for name in one.inside)):
            keys = [find_path(values, prefix + path) for path in (*one.when, *_texts(one))]
            if all(keys) and one.mapping.text and _are_allowed(one, keys, values):
                return _moved(one.mapping, prefix, values)
    return None


def _texts(one: _Format) -> list[str]:
    return [one.mapping.text] if one.mapping.text and " | " not in one.mapping.text else []


def _are_allowed(one: _Format, keys: list[Any], values: dict[str, list[Any]]) -> bool:
    pairs = zip(one.when.values(), keys, strict=False)
    return all(
        not allowed or name_key(speaker_name(values[key][0])) in allowed for allowed, key in pairs
    )


def _moved(mapping: Mapping, prefix: str, values: dict[str, list[Any]]) -> Mapping | None:
    def here(written: str) -> str | None:
        found = (find_path(values, prefix + path) for path in choices(written))
        return " | ".join(dict.fromkeys(filter(None, found))) or None

    paths: dict[str, Any] = {name: here(path) for name, path in mapping.named_paths.items()}
    rules = tuple(
        replace(rule, field=field, same_as=rule.same_as and prefix + rule.same_as)
        for rule in mapping.rules
        if (field := here(rule.field))
    )
    return replace(mapping, **paths, rules=rules) if paths["text"] and paths["speaker"] else None


@lru_cache(maxsize=256)
def _places(names: tuple[str, ...]) -> tuple[list[_Format], list[str], list[str]]:
    """Return the formats with these names, the possible wrapper fields, and the list fields."""
    keys = frozenset(map(plain, names))
    formats = [one for one in _formats() if one.has_names(keys)]
    if layout_of(names).has_text:
        return formats, [], []
    wrappers = {name for one in _formats() for name in one.inside}
    return (
        formats,
        [name for name in names if plain(name) in wrappers],
        [name for name in names if plain(name) in _LISTS],
    )


def _format_of(value: Any) -> _Format | None:
    if isinstance(value, dict):
        for one in _places(tuple(value))[0]:
            if one.matches(value):
                return one
    return None


def _top(path: str) -> str:
    return plain(re.split(r"[.\[]", path)[0])


def _pieces(
    found: _Format, record: Record, values: Iterable[Any], outer: dict[str, Any]
) -> list[Piece | Notice]:
    """Read values in a format. `outer` has the fields of the record that lists them."""
    if not found.mapping.paths:
        return []
    layout = layout_of(tuple(outer))
    outer_id = as_id(outer.pop(layout.session or layout.own_id or "", None))
    notices: list[Notice] = []
    pieces: dict[str | None, Piece] = {}
    for value in values:
        is_whole = value is not record.value
        for row in found.reader.rows(structs.replace(record, value=value)):
            taken = found.reader.read(row)
            if isinstance(taken, Notice):
                notices.append(taken)
            elif taken and (said := _settled(found, taken[1][0], row.position)):
                name = as_id(taken[0]) or outer_id
                # Use the same group as table rows, so that a row which does not fit the format
                # still joins.
                is_open = name or not (is_whole or row.position)
                group = (record.sheet, None, name) if is_open else None
                piece = Piece(row.record, name, [said], outer, group, [row.record])
                if (first := pieces.setdefault(name, piece)) is not piece:
                    first.extend(structs.replace(piece, fields={}))
    return [*notices, *pieces.values()]


def _settled(found: _Format, said: Said, position: int) -> Said | None:
    if said.speaker in found.roles and not isinstance(said.speaker, Role):
        if (role := found.roles[said.speaker]) is None:
            return None
        said.speaker = role
    said.metadata = _kept(said.metadata)
    said.order = said.order or position or None  # so that a webhook that came twice counts once
    return said


def _kept(fields: Fields) -> dict[str, Any]:
    return {
        name: value
        for name, value in fields.items()
        if not isinstance(value, dict | list) and len(str(value)) <= _LONGEST_KEPT
        if not _NOT_KEPT.search(plain(name))
    }
