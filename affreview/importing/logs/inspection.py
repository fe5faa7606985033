"""Guesses a Mapping from the fields' names and then their values, for a person to correct."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import Any

from affreview.importing.logs.columns import layout_of, plain
from affreview.importing.logs.content_prose import are_names, are_sentences
from affreview.importing.logs.labels import LabelledCells, holds_labels
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.mapping_paths import last_name, list_of
from affreview.importing.logs.pieces import as_id, is_blank
from affreview.importing.logs.speakers import SERVICE, side_of, speaker_name
from affreview.importing.logs.times import parse_time
from affreview.records import Role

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
