"""A quick look at a log's first records, for a person who is choosing a Mapping."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affreview.errors import LogError
from affreview.importing.logs import files, formats
from affreview.importing.logs.content import readable
from affreview.importing.logs.files.archives import Source, in_member, sources
from affreview.importing.logs.formats import described
from affreview.importing.logs.inspection import guess_mapping, speakers_in
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.mapping_paths import find, leaves, list_of
from affreview.importing.logs.pieces import Record, is_blank, peek
from affreview.records import Notice

_RECORDS = 500
_MEMBERS = 20
_FIELDS = 300
_EXAMPLES = 3
_EXAMPLE_LENGTH = 80
_COMMON = 0.8  # the share of its neighbours' records that a field needs, to count in the layout
_GENERATED_KEY = re.compile(r"[^.]*\d{3}|[0-9a-f-]{30}")


@dataclass(frozen=True, slots=True)
class Inspection:
    """What the first records of a file, or of the largest log in an archive, look like."""

    layout: str
    """The same for files with the same usual fields, whatever their values, order or container."""

    values: dict[str, list[Any]]
    """What each path held, blanks included, in the file's order."""

    member: str | None = None
    """The file that was looked at, if the path is a zip."""

    @property
    def fields(self) -> dict[str, list[str]]:
        """Each path that a Mapping can name, with a few short examples of its values."""
        return {path: _examples(values) for path, values in self.values.items()}

    @property
    def guess(self) -> Mapping:
        """A guessed mapping, which has no paths if no fields look like messages."""
        return described.mapping_for(self.values) or guess_mapping(self.values)

    def speakers(self, path: str) -> list[str]:
        """List a speaker field's names, most frequent first, as keys for `Mapping.roles`.

        For a field of labelled text, these are its labels.
        """
        return speakers_in(self.values.get(find(self.values, path) or path, []))

    def has(self, path: str) -> bool:
        return find(self.values, path) is not None

    def fits(self, mapping: Mapping) -> bool:
        """Return whether the file has all of a mapping's fields, even if its layout differs."""
        return all(map(self.has, mapping.paths))


def inspect_log(path: Path) -> Inspection:
    """Inspect a log's first records. Raises LogError if it has none."""
    best: tuple[int, Inspection] | None = None
    failure = None
    try:
        for number, source in enumerate(sources(path)):
            if isinstance(source, Notice):
                failure = failure or source.reason
            elif best is None or source.size > best[0]:
                try:
                    best = source.size, inspect_source(source)
                except LogError as error:
                    failure = in_member(source.member, str(error))
            if best and number >= _MEMBERS:
                break
    except OSError as error:
        raise LogError(f"The file cannot be read: {error.strerror or error}.") from error
    if best is None:
        raise LogError(failure)
    return best[1]


def inspect_source(source: Source) -> Inspection:
    values: defaultdict[str, list[Any]] = defaultdict(list)
    found = list(first_records(files.records(source, formats.never_listed)))
    records = [record for record in found if isinstance(record, Record)]
    for record in records:
        for path, value in leaves(record.value):
            if len(values) < _FIELDS or path in values:
                values[path].append(value)
    if not values:
        cause = next((notice.reason for notice in found if isinstance(notice, Notice)), None)
        raise LogError(cause or "The file holds no records. Check that the export finished.")
    return Inspection(_layout(records), dict(values), source.member)


def first_records(records: Iterator[Record | Notice]) -> Iterator[Record | Notice]:
    return iter(peek(records, _RECORDS)[0])


def _layout(records: list[Record]) -> str:
    """Hash the field names that most records, and most items of their lists, have.

    What is nested in a field does not count, since it comes and goes with the field's value.
    """
    counts: Counter[str] = Counter()
    totals: Counter[str] = Counter()

    def count(value: Any, prefix: str) -> None:
        if isinstance(value, list):
            for item in value[:_RECORDS]:
                count(item, f"{prefix}[].")
        elif isinstance(value, dict):
            totals[prefix] += 1
            for name, inner in value.items():
                counts[prefix + name] += 1
                if isinstance(inner, list) and prefix.count("[]") < 2:
                    count(inner, prefix + name)

    for record in records:
        count(record.value, "")

    def is_usual(path: str) -> bool:
        holder = list_of(path)
        prefix = f"{holder}." if holder else ""
        is_in_most = not holder or totals[prefix] >= totals[""] * _COMMON
        return is_in_most and counts[path] >= totals[prefix] * _COMMON

    names = sorted(path for path in counts if is_usual(path) and not _GENERATED_KEY.match(path))
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


def _examples(values: list[Any]) -> list[str]:
    texts = (" ".join(readable(value)[:400].split()) for value in values if not is_blank(value))
    return [text[:_EXAMPLE_LENGTH] for text in dict.fromkeys(texts)][:_EXAMPLES]
