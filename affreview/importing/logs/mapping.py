"""Mappings: a user's description of a log whose fields or speakers have unknown names."""

import json
from dataclasses import dataclass, fields
from typing import Any, get_args

from affreview.errors import LogError
from affreview.importing.logs.times import DateOrder
from affreview.records import Role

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
