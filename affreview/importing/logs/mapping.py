"""A Mapping says which field of a log holds what, by paths such as `turns[].author.name`."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, get_args

from affreview.errors import LogError
from affreview.importing.logs.columns import plain
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.pieces import is_blank
from affreview.importing.logs.times import DateOrder
from affreview.importing.logs.trees import unnested
from affreview.records import Role

LIST = "[]"

Flat = dict[str, Any]


def flatten(value: Any, prefix: str, opens: Callable[[str], bool]) -> Flat:
    """Flatten an object by path, descending where `opens` says to.

    A list of objects stays whole, under its path and `[]`.
    """
    if isinstance(value, list) and not prefix:
        return {LIST: value}
    if not isinstance(value, dict):
        return {}
    flat: Flat = {}
    for name, written in value.items():
        path = prefix + name
        inner = decoded(written) if opens(path) else None
        if isinstance(inner, dict):
            flat |= flatten(inner, f"{path}.", opens)
        elif isinstance(inner, list) and any(isinstance(item, dict) for item in inner):
            flat[path + LIST] = unnested(inner)
        else:
            flat[path] = written
    return flat


def leaves(value: Any, prefix: str = "", most_items: int = 50) -> Iterator[tuple[str, Any]]:
    """Yield every path in a record with its value, for each of the first items of a list."""
    for path, inner in flatten(value, prefix, lambda path: path.count(".") < 8).items():
        if path.endswith(LIST) and isinstance(inner, list):
            for item in inner[:most_items]:
                yield from leaves(item, f"{path}.", most_items)
        else:
            yield path, inner


def choices(path: str) -> list[str]:
    """Split alternatives such as `content | text`, of which the first that is filled counts."""
    return path.split(" | ")


def find_path(values: Flat, path: str) -> str | None:
    """Return the key of `values` that matches a path in any spelling, preferring a filled one."""
    if path in values:
        return path
    names = _names_by_key(tuple(values))
    found = [one if one in values else names.get(path_key(one)) for one in choices(path)]
    filled = (name for name in found if name and not is_blank(values[name]))
    return next(filled, None) or next(filter(None, found), None)


@lru_cache(maxsize=4096)
def path_key(path: str) -> str:
    """Normalise a path, so that `sender.type`, `sender_type` and `SenderType` are equal."""
    return LIST.join(map(plain, path.split(LIST)))


@lru_cache(maxsize=256)
def _names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    return {key: name for name in reversed(names) if (key := path_key(name))}


def list_of(path: str) -> str:
    """Return the path of the innermost list that a path is in, or an empty string."""
    return path[: path.rfind(f"{LIST}.") + len(LIST)] if f"{LIST}." in path else ""


def last_name(path: str) -> str:
    """Return the part of a path that is inside its innermost list."""
    return path.removeprefix(f"{list_of(path)}.")


_PATHS = (
    *("conversation", "speaker", "text", "user_text", "reply_text", "time", "start"),
    *("reply_conversation", "message_id", "participant", "participant_role"),
)
_RULE_FORM = (
    'Each of the mapping\'s “rules” must be like {"field": "kind", "is": ["event"], "role": null}.'
)


class MappingError(LogError):
    """A mapping is incomplete or malformed."""


class NeedsMappingError(LogError):
    """A file has records, but its fields or speakers cannot be told without a Mapping."""


@dataclass(frozen=True, slots=True)
class Rule:
    """Gives a role to the messages in which a field is filled, or leaves them out."""

    field: str
    role: Role | None
    values: tuple[str, ...] = ()  # in lower case; if there are any, the field must have one
    same_as: str | None = None  # or else the value of this field

    def as_json(self) -> dict[str, Any]:
        conditions = {"is": list(self.values), "same_as": self.same_as}
        given = {name: value for name, value in conditions.items() if value}
        return {"field": self.field, **given, "role": self.role}

    @classmethod
    def from_json(cls, given: Any) -> "Rule":
        match given:
            case {"field": str(field), "role": role, **rest} if rest.keys() <= {"is", "same_as"}:
                values, same_as = rest.get("is", []), rest.get("same_as")
                if isinstance(values, list) and isinstance(same_as, str | None):
                    allowed = tuple(str(value).strip().casefold() for value in values)
                    return cls(field, _role(field, role), allowed, same_as)
        raise MappingError(_RULE_FORM)


@dataclass(frozen=True, slots=True, kw_only=True)
class Mapping:
    """Which field holds what, each by a path from `Inspection.fields`.

    A path is a column's name, or names joined by dots where they nest: `author.name`. `[]` steps
    into a list, so `turns[].text` is the text of each item of `turns`. A path also reaches into a
    cell that holds JSON. Of paths joined by ` | `, the first that is filled counts.

    A mapping takes one of three forms, and anything else raises MappingError:

    - `speaker` and `text`, for a message each. Give both the same path where the speakers are
      labels inside the text, as in `Kim: Hello`.
    - `user_text` and `reply_text`, for an exchange each.
    - No path at all. The format is then recognised as usual, with `roles` and `date_order` applied.

    Without `conversation`, each list is a conversation. Where there is no list, each exchange is
    one, or else all the messages together.

    `roles` pairs a speaker's value with its role, or with None to leave its messages out. A value
    that is not listed is read as it would be without a mapping. `rules` come before `roles`.
    """

    conversation: str | None = None
    speaker: str | None = None
    text: str | None = None
    user_text: str | None = None
    reply_text: str | None = None
    time: str | None = None
    start: str | None = None  # of the conversation; `time` is then in seconds after it
    reply_conversation: str | None = None  # where replies have the conversation's id elsewhere
    message_id: str | None = None
    participant: str | None = None  # in a list of those who take part, the id that `speaker` has
    participant_role: str | None = None  # and what stands in for it as the speaker
    roles: tuple[tuple[str, Role | None], ...] = ()
    rules: tuple[Rule, ...] = ()
    date_order: DateOrder | None = None
    accepted: bool = False  # a person has seen the reading, so a doubt about it stops nothing

    def __post_init__(self) -> None:
        message, exchange = (self.speaker, self.text), (self.user_text, self.reply_text)
        if any(message) and any(exchange):
            raise MappingError(
                "Choose a speaker and a text, or a user's text and a reply, not both."
            )
        if any(exchange) and (not all(exchange) or self.user_text == self.reply_text):
            raise MappingError("Choose one field for the user's text and another for the reply.")
        if self.paths and not any(exchange) and not all(message):
            raise MappingError("Choose a field for the speaker and a field for the text.")
        if bool(self.participant) != bool(self.participant_role):
            raise MappingError("Choose a field for a participant's id and another for their role.")
        if not isinstance(self.accepted, bool):
            raise MappingError("The mapping's “accepted” must be true or false.")
        if self.date_order not in (None, *get_args(DateOrder)):
            raise MappingError("The date order must be “dmy” or “mdy”.")
        # In a fixed form, so that equal mappings compare equal. A dict is taken too.
        roles = {name: _role(name, role) for name, role in dict(self.roles).items()}
        object.__setattr__(self, "roles", tuple(sorted(roles.items())))

    @property
    def paths(self) -> list[str]:
        return list(self.named_paths.values())

    @property
    def named_paths(self) -> dict[str, str]:
        return {name: path for name in _PATHS if (path := getattr(self, name))}

    def to_json(self) -> str:
        chosen = {field.name: getattr(self, field.name) for field in fields(self)}
        chosen["roles"] = dict(self.roles)
        chosen["rules"] = [rule.as_json() for rule in self.rules]
        given = {name: value for name, value in chosen.items() if value}
        return json.dumps(given, ensure_ascii=False, indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Mapping":
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            raise MappingError("The mapping is not valid JSON.") from None
        if not isinstance(given, dict):
            raise MappingError(
                'A mapping is a JSON object, like {"speaker": "who", "text": "said"}.'
            )
        names = [field.name for field in fields(cls)]
        for name, value in given.items():
            if name not in names:
                raise MappingError(f"A mapping has no “{name}”. It takes {', '.join(names)}.")
            if name in _PATHS and not isinstance(value, str | None):
                raise MappingError(f"The mapping's “{name}” must be the path of a field, as text.")
        if not isinstance(given.get("roles", {}), dict):
            raise MappingError(
                'The mapping\'s “roles” must be an object, like {"Ava": "assistant"}.'
            )
        if not isinstance(rules := given.pop("rules", []), list):
            raise MappingError(_RULE_FORM)
        return cls(**given, rules=tuple(map(Rule.from_json, rules)))


def _role(speaker: str, role: Any) -> Role | None:
    try:
        return None if role is None else Role(role)
    except ValueError:
        raise MappingError(
            f"The role of “{speaker}” must be {', '.join(Role)}, or null to leave it out."
        ) from None
