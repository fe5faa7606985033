"""Reads records of any shape by a Mapping, whether a user's or a built-in format's."""

from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from affreview.importing.logs.columns import Layout, layout_of, name_list, plain
from affreview.importing.logs.content import Content
from affreview.importing.logs.formats.sessions import Sessions
from affreview.importing.logs.labels import LabelledCells
from affreview.importing.logs.mapping import (
    LIST,
    Flat,
    Mapping,
    Rule,
    choices,
    find_path,
    flatten,
    last_name,
    list_of,
    path_key,
)
from affreview.importing.logs.pieces import (
    Piece,
    Record,
    Said,
    as_number,
    is_blank,
    peek,
    quoted_names,
)
from affreview.importing.logs.speakers import (
    GivenRoles,
    is_private,
    name_key,
    side_of,
    speaker_name,
)
from affreview.importing.logs.times import parse_time
from affreview.records import Notice, Role

_SAMPLE = 200  # rows
_LONGEST_CALL = 1_000_000  # seconds
_ATTACHED = frozenset(name_list("attachments files photo file mediatype"))


class Row(NamedTuple):
    record: Record
    values: Flat
    list_number: int  # the same for the items of one list; 0 outside any
    position: int  # in that list, from 1


def read(records: Iterator[Record | Notice], mapping: Mapping) -> Iterator[Piece | Notice]:
    reader = RowReader(mapping)
    found = (
        row
        for record in records
        for row in ([record] if isinstance(record, Notice) else reader.rows(record))
    )
    head, rows = peek(found, _SAMPLE)
    sample = [row for row in head if isinstance(row, Row)]
    missing = [
        path for path in mapping.paths if not any(find_path(row.values, path) for row in sample)
    ]
    if sample and not set(missing) <= {mapping.time, mapping.start, mapping.message_id}:
        yield sample[0].record.unrecognised(f"The records have no field {quoted_names(missing)}.")
        return
    if mapping.text and mapping.text == mapping.speaker:
        texts = [str(_value(row.values, mapping.text) or "") for row in sample]
        reader.cells = LabelledCells.of(texts, dict(mapping.roles))
    stands_alone = not mapping.text or bool(reader.cells and reader.cells.are_transcripts)
    ids = [_value(row.values, mapping.conversation) for row in sample]
    sessions = Sessions(ids if mapping.conversation else None)
    for row in rows:
        taken = row if isinstance(row, Notice) else reader.read(row)
        if isinstance(taken, Notice):
            yield taken
        elif taken and isinstance(row, Row):
            (written_id, said), record = taken, row.record
            if row.list_number and is_blank(written_id):
                record = replace(record, section=row.list_number)
            place = sessions.place(record, written_id, stands_alone=stands_alone)
            yield from sessions.take_notices()
            if place:
                yield Piece(record, place[0], said, {}, place[1], [record] * len(said))


class RowReader:
    def __init__(self, mapping: Mapping) -> None:
        self.cells: LabelledCells | None = None  # set where the speakers are labels in the text
        self._mapping = mapping
        self._given = GivenRoles(mapping.roles)
        ruled = [path for rule in mapping.rules for path in (rule.field, rule.same_as) if path]
        self._paths = [path for written in (*mapping.paths, *ruled) for path in choices(written)]
        texts = filter(None, (mapping.text, mapping.user_text, mapping.reply_text))
        self._text_keys = [path_key(path) for written in texts for path in choices(written)]
        ways = {path[:at] for path in self._paths for at, mark in enumerate(path) if mark in ".["}
        to_open = set(map(path_key, ways)).difference(map(path_key, self._paths))
        self._opens = lru_cache(maxsize=1024)(lambda path: path_key(path) in to_open)
        self._taken = lru_cache(maxsize=256)(self._named_among)
        self._lists_read = 0

    def rows(self, record: Record) -> Iterator[Row]:
        """Yield a row for each item of the list that holds the text, with the enclosing fields."""
        return self._walk(Row(record, {}, 0, 0), record.value, "")

    def read(self, row: Row) -> tuple[Any, list[Said]] | Notice | None:
        """Return a row's raw conversation id and its messages, or None if a rule drops it."""
        mapping, values = self._mapping, row.values
        rule = next((rule for rule in mapping.rules if _applies(rule, values)), None)
        if rule and rule.role is None:
            return None
        said = self._said(values, rule)
        path = mapping.conversation
        if mapping.reply_conversation and self._is_reply(said[0].speaker):
            path = mapping.reply_conversation
        written_id = _value(values, path)
        time = self._time(row)
        for one in said[: 1 if self.cells else 2]:
            one.time = one.time or time
        said[-1].source_id = _value(values, mapping.message_id)
        layout = _layout_of_paths(tuple(values))
        if layout.is_private or layout.is_public or layout.kinds:
            fields = {last_name(path): value for path, value in values.items()}
            if is_private(fields, layout):
                return row.record.textless("The row is an internal note, which the user never saw.")
        self._describe(said, values)
        return written_id, said

    def _walk(self, outer: Row, value: Any, prefix: str) -> Iterator[Row]:
        values = outer.values | flatten(value, prefix, self._opens)
        lists = [path for path in values if path.endswith(LIST) and isinstance(values[path], list)]
        inner = next(filter(self._holds_text, lists), None)
        for path in lists:
            if path != inner:
                values |= self._side_list(path, values.pop(path))
        if inner is None:
            yield Row(outer.record.place(), values, outer.list_number, outer.position)
            return
        self._lists_read = number = self._lists_read + 1
        for position, item in enumerate(values.pop(inner), 1):
            yield from self._walk(Row(outer.record, values, number, position), item, f"{inner}.")

    def _named_among(self, names: tuple[str, ...]) -> set[str | None]:
        paths = (path for written in self._mapping.paths for path in choices(written))
        return {find_path(dict.fromkeys(names), path) for path in paths}

    def _holds_text(self, path: str) -> bool:
        return any(text.startswith(path_key(path)) for text in self._text_keys)

    def _side_list(self, path: str, items: list[Any]) -> Flat:
        """Return the first value of each wanted path in a list that does not hold the messages.

        The participants' roles are taken all together, by their ids.
        """
        who, role = self._mapping.participant, self._mapping.participant_role
        is_cast = who and path_key(list_of(who)) == path_key(path)
        flats = [flatten(item, f"{path}.", lambda _: True) for item in items[:1000]]
        found = {
            key: flat[key]
            for flat in reversed(flats)
            for wanted in self._paths
            if (key := find_path(flat, wanted))
        }
        if is_cast and role:
            found[role] = {speaker_name(_value(flat, who)): _value(flat, role) for flat in flats}
        return found

    def _said(self, values: Flat, rule: Rule | None) -> list[Said]:
        mapping = self._mapping
        text = _value(values, mapping.text)
        if self.cells:
            return self.cells.said(str(text or ""))
        if mapping.speaker:
            name = speaker_name(_value(values, mapping.speaker))
            if isinstance(cast := values.get(mapping.participant_role or ""), dict):
                name = speaker_name(cast.get(name)) or name
            return [Said(rule.role if rule and rule.role else name, text)]
        sides = (Role.USER, mapping.user_text), (Role.ASSISTANT, mapping.reply_text)
        said = [Said(role, _value(values, path)) for role, path in sides]
        return [one for one in said if not is_blank(one.content)] or said[:1]

    def _is_reply(self, name: str) -> bool:
        return (self._given[name] if name in self._given else side_of(name)) not in (
            None,
            Role.USER,
        )

    def _time(self, row: Row) -> Any:
        time = _value(row.values, self._mapping.time)
        if not self._mapping.start:
            return time
        start, seconds = parse_time(_value(row.values, self._mapping.start), None), as_number(time)
        if seconds is None and row.position <= 1:
            seconds = 0
        if start is None or seconds is None or not 0 <= seconds < _LONGEST_CALL:
            return None
        return (start + timedelta(seconds=seconds)).isoformat()

    def _describe(self, said: list[Said], values: Flat) -> None:
        """Read the unmapped fields by their usual names, and keep the rest as metadata."""
        mapping, last = self._mapping, said[-1]
        taken = self._taken(tuple(values))
        is_a_name = not (self.cells or side_of(last.speaker) or last.speaker in self._given)
        if mapping.speaker and is_a_name:  # which tells one user from another
            taken = taken - {find_path(values, mapping.speaker)}
        # An item's own field comes later than the record's of the same name, and so replaces it.
        metadata = {last_name(path): value for path, value in values.items() if path not in taken}
        layout = layout_of(tuple(metadata))
        last.order = metadata[layout.order] if layout.order and len(said) == 1 else None
        if layout.message_id and layout.message_id != layout.own_id and not last.source_id:
            last.source_id = metadata.pop(layout.message_id)
        if layout.calls:
            calls = Content()
            for key in layout.calls:
                calls.add_calls(metadata.pop(key))
            last.tool_calls = calls.tools_after
        if is_blank(last.content) and any(
            metadata[key] for key in metadata if plain(key) in _ATTACHED
        ):
            last.content = {"type": "file"}
        last.metadata = metadata


@lru_cache(maxsize=256)
def _layout_of_paths(paths: tuple[str, ...]) -> Layout:
    return layout_of(tuple(dict.fromkeys(map(last_name, paths))))


def _value(values: Flat, path: str | None) -> Any:
    return values[key] if path and (key := find_path(values, path)) else None


def _applies(rule: Rule, values: Flat) -> bool:
    value = _value(values, rule.field)
    if is_blank(value):
        return False
    if rule.same_as:
        return bool(value == _value(values, rule.same_as))
    return not rule.values or name_key(speaker_name(value)) in rule.values
