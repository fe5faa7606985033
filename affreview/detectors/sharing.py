"""What makes a detector usable, and the file in which teams share them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from affreview.errors import ReviewError
from affreview.masking.masker import Masker
from affreview.records import Side
from affreview.workspace import team_files
from affreview.workspace.codebook import Codebook, tag_name
from affreview.workspace.detectors import LONGEST_NAME, LONGEST_PHRASE, LONGEST_SENTENCE, Detector

_FORMAT_FIELD, _FORMAT = "affreview_detectors", 1
_FIELDS = ("name", "side", "phrases", "examples", "question", "tag")
_MOST_DETECTORS, _MOST_LINES = 100, 200


class Loaded(NamedTuple):
    detectors: list[Detector]
    notices: list[str]


def tidied(detector: Detector) -> Detector:
    """Drop extra spaces, blank lines and repeats, and refuse what is too large to be meant."""
    name = _one_line(detector.name)
    phrases = _lines(each for each in detector.phrases if each.replace("*", "").strip())
    examples, question = _lines(detector.examples), _one_line(detector.question)
    for what, lines, longest in (
        ("phrase", phrases, LONGEST_PHRASE),
        ("example", examples, LONGEST_SENTENCE),
        ("question", (question,), LONGEST_SENTENCE),
    ):
        if len(lines) > _MOST_LINES:
            raise ReviewError(f"“{name}” can have {_MOST_LINES} {what}s at most.")
        if any(len(line) > longest for line in lines):
            raise ReviewError(f"In “{name}”, keep each {what} to {longest:,} characters.")
    return replace(detector, name=name, phrases=phrases, examples=examples, question=question)


def checked(detector: Detector) -> Detector:
    name = (detector := tidied(detector)).name
    if not tag_name(name) or len(name) > LONGEST_NAME:
        raise ReviewError(f"Every detector needs a name of up to {LONGEST_NAME} characters.")
    if not name.isprintable():
        raise ReviewError(f"The name {name!a} has a character that cannot be shown.")
    if detector.is_blank:
        raise ReviewError(f"“{name}” needs a phrase, an example, a question or a tag.")
    return detector


def check_together(detectors: Sequence[Detector]) -> None:
    if len(detectors) > _MOST_DETECTORS:
        raise ReviewError(f"There can be {_MOST_DETECTORS} detectors at most.")
    by_name: dict[str, Detector] = {}
    for detector in detectors:
        if by_name.setdefault(tag_name(detector.name), detector) is not detector:
            raise ReviewError(f"Two detectors are called “{detector.name}”.")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _lines(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_one_line, texts))))


def as_text(detectors: Sequence[Detector], codebook: Codebook, masker: Masker) -> str:
    """Format detectors as a file. Tags go by name, as ids differ between workspaces."""

    def fields(detector: Detector) -> dict[str, object]:
        values = (
            detector.name,
            detector.side,
            [masker.text(phrase) for phrase in detector.phrases],
            [masker.text(example) for example in detector.examples],
            masker.text(detector.question),
            detector.tag and codebook.get(detector.tag).name,
        )
        return {name: value for name, value in zip(_FIELDS, values, strict=True) if value}

    content = {_FORMAT_FIELD: _FORMAT, "detectors": [fields(each) for each in detectors]}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def from_file(path: Path, codebook: Codebook) -> Loaded:
    notices: list[str] = []
    with team_files.reading(path, "detectors") as content:
        listed = team_files.entries(_lowered(content), "detectors", _FORMAT)
        detectors = [checked(_detector(_lowered(given), codebook, notices)) for given in listed]
        check_together(detectors)
        return Loaded(detectors, list(dict.fromkeys(notices)))


def _lowered(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return team_files.once_each([(name.strip().lower(), value) for name, value in given.items()])


def _detector(given: Any, codebook: Codebook, notices: list[str]) -> Detector:
    if not isinstance(given, dict):
        raise ReviewError('Write each detector as {"name": …, "side": …}.')
    for name in sorted(given.keys() - set(_FIELDS)):
        # A misspelt field would leave a detector that silently finds less.
        if meant := get_close_matches(name, _FIELDS, 1, cutoff=0.75):
            raise ReviewError(f"{name!r} is unknown. Did you mean {meant[0]!r}?")
        notices.append(f"The field {name!r} is not used.")
    known = {name: given[name] for name in _FIELDS if given.get(name) is not None}
    side = str(known.get("side", "")).strip().lower()
    if side not in list(Side):
        raise ReviewError(f'The side of “{known.get("name", "")}” must be "reply" or "user".')
    detector = msgspec.convert(known | {"side": side}, Detector)
    try:
        return replace(detector, tag=codebook.named(detector.tag).id if detector.tag else None)
    except ReviewError:
        if not (detector.phrases or detector.examples or detector.question):
            raise
        notices.append(f"The codebook has no tag {detector.tag!r} to teach “{detector.name}”.")
        return replace(detector, tag=None)
