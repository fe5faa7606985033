"""Reading the files that a team edits: scenarios, personas and system prompts."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from affreview.errors import LabError
from affreview.user import expanded

LARGEST_FILE = 2_000_000  # bytes

Words = Annotated[str, msgspec.Meta(max_length=4_000)]

T = TypeVar("T")

_FORM = (
    'It is plain text: a [name] of its own with no spaces, then lines of key = "text". A text '
    "stays on one line, and texts in a [list] have commas between them. The quotes are straight, "
    'not curly, and a quote or backslash in a text is written \\" or \\\\.'
)


def read_text(path: Path) -> str:
    """Read a text file in UTF-8, or in UTF-16 as Windows saves it."""
    found = expanded(path)
    try:
        with found.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise LabError(f"{path.name} is larger than the limit of {LARGEST_FILE:,} bytes.")
        return re.sub(r"\r\r\n|\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise LabError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LabError(f"{path.name} is not in UTF-8. Save it in that encoding.") from error


def read_sections(path: Path, kind: type[T], noun: str) -> dict[str, T]:
    """Read the sections of a TOML file, by name. A key such as level0 may also be Level_0."""
    try:
        sections = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"{path.name} is not valid TOML: {error}. {_FORM}") from error
    except RecursionError:
        raise LabError(f"{path.name} is nested too deeply.") from None
    if not sections:
        raise LabError(f"{path.name} holds no {noun}.")
    found = {}
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise LabError(f"In {path.name}, “{name}” must come under the [name] of a {noun}.")
        fields = {re.sub("[ _-]", "", key.lower()): value for key, value in section.items()}
        if len(fields) < len(section):
            raise LabError(f"In {path.name}, the {noun} “{name}” has a key twice, spelt two ways.")
        try:
            found[name] = msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            raise LabError(f"In {path.name}, the {noun} “{name}” is wrong: {error}.") from error
    return found
