"""The mappings that this computer's user has saved. They serve every workspace."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from dataclasses import fields as dataclass_fields
from itertools import permutations
from pathlib import Path
from typing import Any

from affreview.documents.files import write_whole
from affreview.importing.logs.inspection import Inspection, inspect_log
from affreview.importing.logs.mapping import Mapping, MappingError
from affreview.records import Role
from affreview.user import config_folder
from affreview.wording import numbered


@dataclass(frozen=True, slots=True)
class SavedMapping:
    name: str
    layout: str  # of the file it was made for, by which it is found for the next
    mapping: Mapping


def _file() -> Path:
    return config_folder() / "mappings.json"


def saved() -> list[SavedMapping]:
    """Load the saved mappings, newest first."""
    try:
        return [
            SavedMapping(
                each["name"], each["layout"], Mapping.from_json(json.dumps(each["mapping"]))
            )
            for each in json.loads(_file().read_bytes())
        ]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, LookupError, TypeError, MappingError) as error:
        raise MappingError(
            f"The saved mappings in {_file()} cannot be read. Mend that file, or delete it."
        ) from error


def for_layout(among: Sequence[SavedMapping], layout: str | None) -> SavedMapping | None:
    return next((each for each in among if each.layout == layout), None)


def named(name: str) -> SavedMapping:
    found = {each.name: each for each in saved()}
    if name not in found:
        known = f"There are: {', '.join(found)}." if found else "None has been saved."
        raise MappingError(f"No mapping is saved as {name!r}. {known}")
    return found[name]


def chosen(name_or_file: str) -> Mapping:
    """Return the saved mapping with this name, or else load one from a JSON file."""
    file = Path(name_or_file)
    if any(each.name == name_or_file for each in saved()) or not file.suffix:
        return named(name_or_file).mapping
    try:
        return Mapping.from_json(file.read_bytes())
    except OSError as error:
        raise MappingError(f"The mapping {file} cannot be read: {error.strerror}.") from error


def save(name: str, layout: str, mapping: Mapping) -> None:
    """Save a mapping, replacing an earlier one with the same name and layout."""
    name, earlier = name.strip(), saved()
    if not name:
        raise MappingError("Give the mapping a name.")
    if any(each.name == name and each.layout != layout for each in earlier):
        raise MappingError(
            f"{name!r} is the mapping for another kind of file. Choose another name."
        )
    _write([SavedMapping(name, layout, mapping), *(each for each in earlier if each.name != name)])


def forget(name: str) -> None:
    forgotten = named(name)
    _write([each for each in saved() if each != forgotten])


def _write(mappings: Sequence[SavedMapping]) -> None:
    records = [
        {"name": each.name, "layout": each.layout, "mapping": json.loads(each.mapping.to_json())}
        for each in mappings
    ]
    try:
        _file().parent.mkdir(parents=True, exist_ok=True)
        write_whole(_file(), json.dumps(records, indent=2).encode())
    except OSError as error:
        raise MappingError(
            f"The mapping cannot be saved in {_file()}: {error.strerror}."
        ) from error


def completed(
    inspection: Inspection, given: dict[str, str | None], roles: dict[str, Role | None]
) -> Mapping:
    """Build a mapping from the given fields, and guess the rest. An empty path means no field."""
    fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name, path in fields.items():
        if path and name != "date_order" and not inspection.has(path):
            known = ", ".join(inspection.values)
            raise MappingError(f"The file has no field {path!r}. It has: {known}.")
    guessed = inspection.guess
    guess = {field.name: getattr(guessed, field.name) for field in dataclass_fields(guessed)}
    if fields.get("speaker", guessed.speaker) != guessed.speaker or fields.get("user_text"):
        guess |= {"participant": None, "participant_role": None, "rules": ()}
    if "conversation" in fields:
        guess["reply_conversation"] = None
    if "time" in fields:
        guess["start"] = None
    for shape, other in permutations((("speaker", "text"), ("user_text", "reply_text"))):
        if any(map(fields.get, shape)):
            guess |= dict.fromkeys(other)
    guess.update((name, path or None) for name, path in fields.items())
    mapping = Mapping(**guess)
    if not roles and mapping.speaker == guessed.speaker:
        roles = dict(mapping.roles)
        users = [name for name, role in roles.items() if role is Role.USER]
        if (
            len(users) > 1 and not guessed.rules
        ):  # people's own names, which tomorrow's file will not have
            roles = {name: role for name, role in roles.items() if name not in users}
    return replace(mapping, roles=tuple(roles.items()))


@dataclass(frozen=True, slots=True)
class Start:
    """The initial values for choosing a file's fields."""

    path: Path
    inspection: Inspection
    name: str
    mapping: Mapping  # the saved one, or a guess
    is_saved: bool


def starting_point(path: Path) -> Start:
    inspection, earlier = inspect_log(path), saved()
    if found := for_layout(earlier, inspection.layout):
        return Start(path, inspection, found.name, found.mapping, is_saved=True)
    stem = path.name.partition(".")[0].rstrip("0123456789-_ ") or "mapping"
    name = next(name for name in numbered(stem) if all(each.name != name for each in earlier))
    return Start(path, inspection, name, completed(inspection, {}, {}), is_saved=False)
