"""Looks at a log's first records, and guesses a Mapping for a person to correct."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from affreview.errors import LogError
from affreview.importing.logs import files, formats
from affreview.importing.logs.columns import layout_of, plain
from affreview.importing.logs.content import are_names, are_sentences, readable
from affreview.importing.logs.files.archives import Source, in_member, sources
from affreview.importing.logs.formats import described
from affreview.importing.logs.labels import LabelledCells, holds_labels
from affreview.importing.logs.mapping import Mapping, find_path, last_name, leaves, list_of
from affreview.importing.logs.pieces import Record, as_id, is_blank, peek
from affreview.importing.logs.speakers import SERVICE, side_of, speaker_name
from affreview.importing.logs.times import parse_time
from affreview.records import Notice, Role

_MOST_SPEAKERS = 50

Values = dict[str, list[Any]]


def speakers_in(values: list[Any]) -> list[str]:
    if holds_labels(values, known=False):
        texts = [value for value in values if isinstance(value, str)]
        cells = LabelledCells.of(texts)
        values = [said.speaker for text in texts for said in cells.said(text)]
    names = Counter(name for name in map(speaker_name, values) if name)
    return [name for name, _ in names.most_common(_MOST_SPEAKERS)]


def guess_mapping(values: Values) -> Mapping:
    by_words = sorted(values, key=lambda path: -_words(values[path]) * _name_weight(path))
    if not by_words or not any(isinstance(value, str) for value in values[by_words[0]]):
        return Mapping()
    level = list_of(by_words[0])
    own = [path for path in by_words if list_of(path) == level]
    around = [path for path in values if path not in own and level.startswith(list_of(path))]
    mapping = _message_fields(own, values)
    if not mapping.paths:
        return mapping
    free = [path for path in values if path in own and path not in mapping.paths]
    time = _first([*free, *around], values, _are_times)
    free = [path for path in free if path != time]
    named = _by_name([*free, *around])
    conversation = named.get(layout_of(tuple(named)).session or "")
    if not conversation and level:
        outer = [path for path in around if list_of(path) == list_of(level) and path != time]
        conversation = _first(outer, values, _are_unique)
    conversation = conversation or _first(
        _in_every_row(free, own[0], values), values, _come_in_runs
    )
    if mapping.speaker:
        mapping = _with_participants(mapping, values)
    names = mapping.participant_role or mapping.speaker
    roles = _roles(values[names]) if names else {}
    if mapping.text and mapping.text != mapping.speaker:
        mapping = replace(mapping, text=" | ".join(_with_stand_ins(mapping.text, own, values)))
    return replace(mapping, conversation=conversation, time=time, roles=tuple(roles.items()))


def _message_fields(by_words: list[str], values: Values) -> Mapping:
    named = _by_name(by_words)
    layout = layout_of(tuple(named))
    if layout.reply:
        sides = named[layout.questions[0]], named[layout.reply]
        spare = (path for path in values if path in by_words and path not in sides)
        spare = (path for path in spare if are_sentences(values[path]))
        asked, answered = (next(spare, one) if are_names(values[one]) else one for one in sides)
        return Mapping(user_text=asked, reply_text=answered)
    text, *others = by_words
    others = [path for path in others if path != named.get(layout.session or "")]
    if holds_labels(values[text], known=False):
        return Mapping(speaker=text, text=text)
    # A field that few messages have, such as an annotation, does not say who speaks.
    usual = [named[name] for name in layout.speakers]
    others_by_name = sorted(_in_every_row(others, text, values), key=lambda path: path not in usual)
    speaker = _first(others_by_name, values, _are_known_speakers)
    speaker = speaker or _first(others_by_name, values, _take_turns)
    if speaker:
        return Mapping(speaker=speaker, text=text)
    if others and _words(values[others[0]]) >= 1:
        first, second = (path for path in values if path in (text, others[0]))
        return Mapping(user_text=first, reply_text=second)
    return Mapping()


def _in_every_row(paths: list[str], text: str, values: Values) -> list[str]:
    rows = sum(not is_blank(value) for value in values[text])
    return [path for path in paths if sum(not is_blank(one) for one in values[path]) >= 0.8 * rows]


def _with_stand_ins(text: str, paths: list[str], values: Values) -> list[str]:
    """Return the text's field, and other text fields that are filled where it is empty."""
    gaps = [at for at, value in enumerate(values[text]) if is_blank(value)]
    return [text] + [
        path
        for path in paths
        if path != text and _name_weight(path) > 1 and len(values[path]) == len(values[text])
        if any(not is_blank(values[path][at]) for at in gaps)
    ]


def _with_participants(mapping: Mapping, values: Values) -> Mapping:
    """If speakers are only ids, map them through another list that gives each one's role."""
    speaker = mapping.speaker or ""
    names = set(map(speaker_name, values[speaker]))
    if not list_of(speaker) or any(map(side_of, names)):
        return mapping
    for path in values:
        is_elsewhere = list_of(path) and not list_of(speaker).startswith(list_of(path))
        if is_elsewhere and names <= set(map(speaker_name, values[path])):
            beside = [other for other in values if list_of(other) == list_of(path)]
            if role := _first(beside, values, _are_known_speakers):
                return replace(mapping, participant=path, participant_role=role)
    return mapping


def _roles(values: list[Any]) -> dict[str, Role]:
    speakers = speakers_in(values)
    sides = {name: side_of(name) for name in speakers}
    service = Role.AGENT if Role.ASSISTANT in sides.values() else Role.ASSISTANT
    roles = {
        name: service if side == SERVICE else Role(side) for name, side in sides.items() if side
    }
    unknown = [name for name in speakers if name not in roles]
    if unknown and Role.ASSISTANT not in roles.values():
        # Of two speakers, the user is the one who opens. Of many, the bot is the most frequent.
        is_pair = len(unknown) == 2 and speaker_name(values[0]) != unknown[1]
        roles[unknown.pop(1 if is_pair else 0)] = Role.ASSISTANT
    return roles | (dict.fromkeys(unknown, Role.USER) if Role.USER not in roles.values() else {})


def _by_name(paths: Iterable[str]) -> dict[str, str]:
    """Index paths by their plain names. `session.id` is listed as `sessionid` and as `id`."""
    named: dict[str, str] = {}
    for path in paths:
        named.setdefault(plain(last_name(path)), path)
        named.setdefault(plain(path.rpartition(".")[2]), path)
    return named


def _first(paths: list[str], values: Values, test: Callable[[list[Any]], bool]) -> str | None:
    filled = {path: [value for value in values[path] if not is_blank(value)] for path in paths}
    return next((path for path in paths if filled[path] and test(filled[path])), None)


def _words(values: list[Any]) -> float:
    """Score how much of the values reads like speech. A repeated text counts once."""
    texts = {value for value in values if isinstance(value, str) and not value[:4].isdigit()}
    return sum(
        min(text.count(" "), 30) + 0.01 * text.isalpha() for text in texts if not side_of(text)
    )


def _name_weight(path: str) -> int:
    return 5 if layout_of((path.rpartition(".")[2],)).text else 1


def _are_times(values: list[Any]) -> bool:
    return all(len(str(value)) > 7 and parse_time(value, "dmy") for value in values[:5])


def _are_unique(values: list[Any]) -> bool:
    ids = {found for found in map(as_id, values) if found and " " not in found}
    return len(ids) == len(values) > 1


def _come_in_runs(values: list[Any]) -> bool:
    repeats = sum(a == b for a, b in pairwise(values))
    return all(map(as_id, values)) and len(values) / 4 <= repeats < len(values) - 1


def _are_known_speakers(values: list[Any]) -> bool:
    sides = [side_of(speaker_name(value)) for value in values]
    return len(set(sides)) > 1 and fmean(map(bool, sides)) >= 0.4


def _take_turns(values: list[Any]) -> bool:
    if _are_times(values):
        return False
    names = list(map(speaker_name, values))
    (commonest, count), *others = Counter(names).most_common()
    changes = sum(a != b for a, b in pairwise(names))
    is_shared = count >= len(names) / 4 and (count > 1 or len(names) == 2)
    return bool(commonest and others) and is_shared and changes >= (len(names) - 1) * 0.5


_RECORDS = 500
_MEMBERS = 20
_FIELDS = 300
_EXAMPLES = 3
_EXAMPLE_LENGTH = 80
_COMMON = 0.8  # the share of its neighbours' records that a field needs, to count in the layout
_GENERATED_KEY = re.compile(r"[^.]*\d{3}|[0-9a-f-]{30}")


@dataclass(frozen=True)
class Inspection:
    """What the first records of a file, or of the largest log in an archive, look like."""

    records: list[Record]

    member: str | None = None
    """The file that was looked at, if the path is a zip."""

    @cached_property
    def layout(self) -> str:
        """The same for files with the same usual fields, whatever their values, order or kind."""
        return _layout(self.records)

    @cached_property
    def values(self) -> Values:
        """What each path held, blanks included, in the file's order."""
        values: defaultdict[str, list[Any]] = defaultdict(list)
        for record in self.records:
            for path, value in leaves(record.value):
                if len(values) < _FIELDS or path in values:
                    values[path].append(value)
        return dict(values)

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
        return speakers_in(self.values.get(find_path(self.values, path) or path, []))

    def has(self, path: str) -> bool:
        return find_path(self.values, path) is not None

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
    found = list(first_records(files.records(source, formats.never_listed)))
    records = [record for record in found if isinstance(record, Record)]
    if not any(chain.from_iterable(leaves(record.value) for record in records)):
        cause = next((notice.reason for notice in found if isinstance(notice, Notice)), None)
        raise LogError(cause or "The file holds no records. Check that the export finished.")
    return Inspection(records, source.member)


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
