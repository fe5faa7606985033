"""What a person says about a log whose fields or speakers cannot be told from their names."""

import json
from dataclasses import dataclass, fields
from typing import Any, get_args

from affreview.errors import LogError
from affreview.importers.times import DateOrder
from affreview.records import Role

_PATHS = ("conversation", "speaker", "text", "user_text", "reply_text", "time")


class MappingError(LogError):
    """A mapping is incomplete or malformed."""


class NeedsMappingError(LogError):
    """A file has records, but its fields or speakers cannot be told without a Mapping."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Mapping:
    """Which field holds what, each by a path from `Inspection.fields`.

    A path is a column's name, or names joined by dots where they nest: `author.name`. `[]` steps
    into a list, so `turns[].text` is the text of each item of `turns`. A path also reaches into a
    cell that holds JSON.

    A mapping takes one of three forms, and anything else raises MappingError:

    - `speaker` and `text`, for a message each. Give both the same path where the speakers are
      labels inside the text, as in `Kim: Hello`.
    - `user_text` and `reply_text`, for an exchange each.
    - No path at all. The format is then recognised as usual, with `roles` and `date_order` applied.

    Without `conversation`, each list is a conversation. Where there is no list, each exchange is
    one, or else all the messages together.

    `roles` pairs a speaker's value with its role, or with None to leave its messages out. A value
    that is not listed is read as it would be without a mapping.
    """

    conversation: str | None = None
    speaker: str | None = None
    text: str | None = None
    user_text: str | None = None
    reply_text: str | None = None
    time: str | None = None
    roles: tuple[tuple[str, Role | None], ...] = ()
    date_order: DateOrder | None = None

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
        if self.date_order not in (None, *get_args(DateOrder)):
            raise MappingError("The date order must be “dmy” or “mdy”.")
        # In a fixed form, so that equal mappings compare equal. A dict is taken too.
        roles = {name: _role(name, role) for name, role in dict(self.roles).items()}
        object.__setattr__(self, "roles", tuple(sorted(roles.items())))

    @property
    def paths(self) -> list[str]:
        return [path for name in _PATHS if (path := getattr(self, name))]

    def to_json(self) -> str:
        chosen = {field.name: getattr(self, field.name) for field in fields(self)}
        chosen["roles"] = dict(self.roles)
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
        return cls(**given)


def _role(speaker: str, role: Any) -> Role | None:
    try:
        return None if role is None else Role(role)
    except ValueError:
        raise MappingError(
            f"The role of “{speaker}” must be {', '.join(Role)}, or null to leave it out."
        ) from None
