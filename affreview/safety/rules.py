"""Escalation rules, as a workspace keeps them and as a file that teams share."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from affreview.bundled import RESOURCES
from affreview.errors import ReviewError
from affreview.records import SEVERITIES, STRESS_LEVELS, Flag
from affreview.safety.rules_conditions import Conditions, Pattern
from affreview.workspace import policies
from affreview.workspace.codebook import Codebook, tag_name
from affreview.workspace.database import Database

POLICY = "rules"
STARTER = RESOURCES / "rules.json"
LONGEST_DUE = 24 * 365  # hours

_FORMAT_FIELD, _FORMAT = "affreview_rules", 1
_LARGEST_FILE = 2**20  # bytes
_MOST_RULES = 200


class Priority(StrEnum):
    """An escalation's priority. The members are ordered most urgent first."""

    URGENT = "urgent"
    HIGH = "high"
    NORMAL = "normal"

    @property
    def rank(self) -> int:
        return list(Priority).index(self)


_FIXED_WORDS: dict[str, Sequence[str]] = {
    "flag": list(Flag),
    "priority": list(Priority),
    "patterns": list(Pattern),
}


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    when: Conditions
    priority: Priority = Priority.HIGH
    due_hours: int = 72
    owner: str = ""
    enabled: bool = True
    id: str = ""  # by which a turn is escalated only once, whatever the rule is renamed to

    @property
    def urgent(self) -> bool:
        return self.priority is Priority.URGENT


def load(database: Database) -> list[Rule]:
    """Load the workspace's rules, or the starter rules if it has none."""
    stored = policies.latest(database, POLICY)
    return msgspec.convert(stored.value, list[Rule]) if stored else _read(STARTER)


def save(database: Database, rules: Sequence[Rule]) -> None:
    policies.store(database, POLICY, [asdict(rule) for rule in _checked(rules)])


def from_file(path: Path, codebook: Codebook) -> list[Rule]:
    return [_with_tags(rule, lambda name: codebook.named(name).id) for rule in _read(path)]


def as_text(rules: Sequence[Rule], codebook: Codebook) -> str:
    """Format rules as a rules file. Tags go by name, as ids differ between workspaces."""
    named = (_with_tags(rule, lambda id_: codebook.get(id_).name) for rule in _checked(rules))
    listed = [asdict(rule) for rule in named]
    for rule in listed:
        rule["when"] = {name: value for name, value in rule["when"].items() if value}
    return (
        json.dumps({_FORMAT_FIELD: _FORMAT, "rules": listed}, indent=2, ensure_ascii=False) + "\n"
    )


def _with_tags(rule: Rule, renamed: Callable[[str], str]) -> Rule:
    return replace(rule, when=replace(rule.when, tags=[*map(renamed, rule.when.tags)]))


def _read(path: Path) -> list[Rule]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)  # a pipe has no size
        if len(content) > _LARGEST_FILE:
            raise ReviewError("It is over 1 MB.")
        found = _lowered(json.loads(content, object_pairs_hook=_once_each))
        if not isinstance(found, dict) or not isinstance(found.get("rules"), list):
            raise ReviewError('It has no list of "rules".')
        if found.get(_FORMAT_FIELD, _FORMAT) not in (_FORMAT, str(_FORMAT)):
            raise ReviewError("It is from a newer version of affreview.")
        json.dumps(found, ensure_ascii=False).encode()  # the workspace holds only UTF-8
        rules = msgspec.convert(found["rules"], list[Rule], strict=False)
        for given in found["rules"]:
            _refuse_unknown(given, Rule)
            _refuse_unknown(given["when"], Conditions)
        return _checked(rules)
    except OSError as error:
        raise ReviewError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ReviewError(f"{path.name} is not in UTF-8. Save it so, and try again.") from error
    except UnicodeEncodeError as error:
        raise ReviewError(f"A \\u escape in {path.name} is only half of a character.") from error
    except RecursionError as error:
        raise ReviewError(f"{path.name} is nested too deeply to be a rules file.") from error
    except (ValueError, msgspec.ValidationError, ReviewError) as error:
        raise ReviewError(f"{path.name} is not a usable rules file. {error}") from error


def _once_each(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict, and refuse duplicate keys, which would silently replace a condition."""
    if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise ReviewError(f"{twice[0]!r} is given twice in one place.")
    return dict(pairs)


def _lowered(value: Any, field: str = "") -> Any:
    """Lower-case field names and fixed words, so that they may be typed in any case."""
    if isinstance(value, dict) and field == "metadata":
        return {name: v if isinstance(v, str) else json.dumps(v) for name, v in value.items()}
    if isinstance(value, dict):
        return _once_each([(n.lower(), _lowered(each, n.lower())) for n, each in value.items()])
    if isinstance(value, list):
        return [_lowered(each, field) for each in value]
    if not (isinstance(value, str) and (words := _FIXED_WORDS.get(field))):
        return value
    if tag_name(value) not in words:
        raise ReviewError(
            f"{value[:60]!r} is unknown. The choices for {field} are {', '.join(words)}."
        )
    return tag_name(value)


def _refuse_unknown(given: dict[str, Any], kind: type[Rule | Conditions]) -> None:
    """Refuse unknown fields. A misspelt condition would leave a rule that matches too much."""
    known = [field.name for field in fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise ReviewError(f"{unknown[0]!r} is unknown. The fields there are {', '.join(known)}.")


def _checked(rules: Sequence[Rule]) -> list[Rule]:
    if len(rules) > _MOST_RULES:
        raise ReviewError(f"There can be {_MOST_RULES} rules at most.")
    checked: dict[str, Rule] = {}
    for rule in rules:
        name, when = " ".join(rule.name.split()), rule.when
        if not tag_name(name):
            raise ReviewError("Every rule needs a name.")
        if not when.given:
            raise ReviewError(f"“{name}” has no condition, so it would escalate everything.")
        if when.min_stress not in (None, *STRESS_LEVELS):
            raise ReviewError(f"In “{name}”, stress runs from 0 to 3.")
        if when.min_severity not in (None, *SEVERITIES):
            raise ReviewError(f"In “{name}”, severity runs from 1 to 3.")
        if not all(when.metadata.values()):
            raise ReviewError(f"In “{name}”, write each line of metadata as field = value.")
        if not 1 <= rule.due_hours <= LONGEST_DUE:
            raise ReviewError(f"“{name}” must fall due within 1 to {LONGEST_DUE:,} hours.")
        id_ = rule.id or tag_name(name)
        if id_ in checked or any(other.name == name for other in checked.values()):
            raise ReviewError(f"Two rules are called “{name}”, or have its id.")
        checked[id_] = replace(rule, name=name, id=id_)
    return list(checked.values())
