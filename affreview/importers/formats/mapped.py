"""Records of any shape, read as a Mapping says."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from affreview.importers.columns import layout_of
from affreview.importers.formats.sessions import Sessions
from affreview.importers.labels import LabelledCells
from affreview.importers.mapping import Mapping
from affreview.importers.paths import LIST, Flat, flatten, last_name
from affreview.importers.pieces import Piece, Record, Said, is_blank, peek, quoted_names
from affreview.importers.speakers import speaker_name
from affreview.records import Notice, Role

_SAMPLE = 200  # rows


class _Row(NamedTuple):
    record: Record
    values: Flat
    list_number: int  # the same for the items of one list; 0 outside any


def read(records: Iterator[Record | Notice], mapping: Mapping) -> Iterator[Piece | Notice]:
    head, rows = peek(_rows(records, mapping), _SAMPLE)
    sample = [row.values for row in head if isinstance(row, _Row)]
    if missing := [path for path in mapping.paths if not any(path in row for row in sample)]:
        first = next((row.record for row in head if isinstance(row, _Row)), None)
        if first and not set(missing) <= {mapping.time}:
            yield first.unrecognised(f"The records have no field {quoted_names(missing)}.")
            return
    cells = None
    if mapping.text and mapping.text == mapping.speaker:
        texts = [str(row.get(mapping.text) or "") for row in sample]
        cells = LabelledCells.of(texts, dict(mapping.roles))
    stands_alone = not mapping.text or bool(cells and cells.are_transcripts)
    ids = [row.get(mapping.conversation) for row in sample] if mapping.conversation else None
    sessions = Sessions(ids)
    for row in rows:
        if isinstance(row, Notice):
            yield row
            continue
        written_id = row.values.pop(mapping.conversation, None) if mapping.conversation else None
        record = row.record
        if row.list_number and is_blank(written_id):
            record = replace(record, section=row.list_number)
        place = sessions.place(record, written_id, stands_alone=stands_alone)
        yield from sessions.take_notices()
        if place:
            said = _said(row.values, mapping, cells)
            source_id, group = place
            yield Piece(record, source_id, said, {}, group, [record] * len(said))


def _text_paths(mapping: Mapping) -> list[str]:
    return [path for path in (mapping.text, mapping.user_text, mapping.reply_text) if path]


def _rows(records: Iterator[Record | Notice], mapping: Mapping) -> Iterator[_Row | Notice]:
    paths, texts = mapping.paths, _text_paths(mapping)
    on_the_way = {path[:at] for path in paths for at, mark in enumerate(path) if mark in ".["}
    opens = on_the_way.difference(paths).__contains__
    lists_read = 0

    def walk(value: Any, prefix: str, outer: Flat, number: int) -> Iterator[tuple[Flat, int]]:
        nonlocal lists_read
        values = outer | flatten(value, prefix, opens)
        lists = [path for path in values if path.endswith(LIST)]
        inner = next((path for path in lists if any(t.startswith(path) for t in texts)), None)
        for path in lists:
            if path != inner and isinstance(values[path], list):
                values |= _side_list(path, values.pop(path), paths)
        if inner is None or not isinstance(values[inner], list):
            yield values, number
            return
        lists_read = number = lists_read + 1
        for item in values.pop(inner):
            yield from walk(item, f"{inner}.", values, number)

    for record in records:
        if isinstance(record, Notice):
            yield record
        else:
            for values, number in walk(record.value, "", {}, 0):
                yield _Row(record.place(), values, number)


def _side_list(path: str, items: list[Any], wanted: list[str]) -> Flat:
    """Of a list that does not hold the messages, each wanted path takes its first value."""
    flats = [flatten(item, f"{path}.", lambda _: True) for item in items]
    return {name: flat[name] for flat in reversed(flats) for name in wanted if name in flat}


def _said(values: Flat, mapping: Mapping, cells: LabelledCells | None) -> list[Said]:
    taken = {path: values.pop(path, None) for path in dict.fromkeys(mapping.paths)}
    text, time = taken.get(mapping.text or ""), taken.get(mapping.time or "")
    if cells:
        said = cells.said(str(text or ""))
    elif mapping.speaker:
        said = [Said(speaker_name(taken[mapping.speaker]), text)]
    else:
        sides = (Role.USER, mapping.user_text), (Role.ASSISTANT, mapping.reply_text)
        said = [Said(role, taken[path or ""]) for role, path in sides]
        said = [one for one in said if not is_blank(one.content)] or said[:1]
    for one in said[: 1 if cells else 2]:
        one.time = one.time or time
    names = {path: last_name(path) for path in values}
    # An item's own field comes later than the record's of the same name, and so replaces it.
    metadata = {names[path]: value for path, value in values.items()}
    layout = layout_of(tuple(metadata))
    said[-1].order = metadata[layout.order] if layout.order and len(said) == 1 else None
    if layout.message_id and layout.message_id != layout.own_id:
        said[-1].source_id = metadata.pop(layout.message_id)
    said[-1].metadata = metadata
    return said
