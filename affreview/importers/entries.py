"""One entry of a conversation, a message or an exchange, as the messages it holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from affreview.importers.columns import Layout, layout_of, plain
from affreview.importers.content import Content, listed_replies, tool_text
from affreview.importers.pieces import Fields, as_id, is_blank
from affreview.importers.speakers import Cast, speaker_of
from affreview.importers.times import DateOrder, parse_time, written_time
from affreview.records import Role

_NOTES = frozenset({"note", "internalnote", "privatenote"})
_ONE_WORD = re.compile(r"[\w-]{1,24}")


class BadEntryError(Exception):
    """The entry is skipped, and the message says why."""


@dataclass(slots=True)
class Entry:
    said: list[tuple[Role, str, datetime | None]]
    source_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    order: float | None = None  # from a column that numbers the turns

    @property
    def role(self) -> Role:
        return self.said[0][0]

    @property
    def time(self) -> datetime | None:
        return self.said[0][2]


@dataclass(frozen=True, slots=True)
class EntryReader:
    cast: Cast
    date_order: DateOrder | None
    replies_are_lists: bool
    tell: Callable[[str], None]  # hears of whatever was assumed

    def read(self, fields: Any, *, after_user: bool) -> Entry | None:
        """None for an empty system prompt, which is common and no loss."""
        if not isinstance(fields, dict):
            raise BadEntryError("is not a JSON object")
        layout = layout_of(tuple(fields))
        rest = dict(fields)
        time = self.time_of(rest, layout) if layout.time or layout.date else None
        if layout.reply_time and (reply_time := self._parse(rest, layout.reply_time)):
            time = time or reply_time
        else:
            reply_time = time
        if layout.is_exchange:
            entry = Entry(self._exchange(rest, layout, time, reply_time))
        else:
            role = self._role(fields, rest, layout, after_user)
            entry = Entry([(who, text, time) for who, text in _message(role, rest, layout)])
            if role is Role.SYSTEM and not entry.said:
                return None
        if not entry.said:
            raise BadEntryError("has no text")
        if rest:
            if layout.message_id and (source_id := as_id(rest[layout.message_id])):
                entry.source_id = source_id
                del rest[layout.message_id]
            entry.order = _number(rest[layout.order]) if layout.order else None
            entry.metadata = filled(rest)
        return entry

    def time_of(self, fields: dict[str, Any], layout: Layout) -> datetime | None:
        """Takes the time out of `fields`. One that cannot be read stays, to become metadata."""
        written = written_time(fields, layout)
        if written is None:
            return None
        time = parse_time(written, self.date_order)
        if time is None:
            self.tell(_unreadable(layout.time or layout.date))
        else:
            fields.pop(layout.time or "", None)
            fields.pop(layout.date or "", None)
        return time

    def _parse(self, fields: dict[str, Any], key: str) -> datetime | None:
        if time := parse_time(fields[key], self.date_order):
            del fields[key]
        elif not is_blank(fields[key]):
            self.tell(_unreadable(key))
        return time

    def _role(self, fields: Fields, rest: dict[str, Any], layout: Layout, after_user: bool) -> Role:
        if layout.kind and plain(str(fields[layout.kind])) in _NOTES:
            raise BadEntryError("is an internal note, which the user never saw")
        key, name = speaker_of(fields, layout)
        role, assumed = self.cast.role_of(name, after_user=after_user)
        if role is None:
            if not name:
                raise BadEntryError("names no speaker")
            # Where columns have slipped, the speaker's cell holds somebody's words.
            shown = f" “{name}”" if _ONE_WORD.fullmatch(name) else ""
            raise BadEntryError(
                f"has an unknown speaker{shown}. Use user, assistant, agent, system or tool"
            )
        if assumed:
            self.tell(assumed)
        if key:
            del rest[key]
        return role

    def _exchange(
        self,
        rest: dict[str, Any],
        layout: Layout,
        time: datetime | None,
        reply_time: datetime | None,
    ) -> list[tuple[Role, str, datetime | None]]:
        question = Content().add([rest.pop(key) for key in layout.questions])
        written = rest.pop(layout.reply or "")
        reply = Content().add(listed_replies(written) if self.replies_are_lists else written)
        role, assumed = self.cast.role_of(layout.reply_speaker, after_user=True)
        if assumed:
            self.tell(assumed)
        return [
            *((who, text, time) for who, text in _spoken(Role.USER, question)),
            *((who, text, reply_time) for who, text in _spoken(role or Role.ASSISTANT, reply)),
        ]


def filled(fields: Fields) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if not is_blank(value)}


def _message(role: Role, rest: dict[str, Any], layout: Layout) -> list[tuple[Role, str]]:
    written = rest.pop(layout.text) if layout.text else None
    if isinstance(written, str) and not layout.calls and not layout.refusal:
        return [] if is_blank(written) else [(role, written)]
    content = Content().add(tool_text(written) if role is Role.TOOL else written)
    if layout.refusal and isinstance(rest[layout.refusal], str) and not content.speech:
        content.add(rest.pop(layout.refusal))
    for key in layout.calls:
        content.add_calls(rest.pop(key))
    rest |= filled({"reasoning": content.reasoning, "attached": content.attachments})
    return _spoken(role, content)


def _spoken(role: Role, content: Content) -> list[tuple[Role, str]]:
    said = [
        *((Role.TOOL, result) for result in content.tool_results),
        (role, content.text),
        *((Role.TOOL, call) for call in content.tool_calls),
    ]
    return [(who, text) for who, text in said if not is_blank(text)]


def _number(value: Any) -> float | None:
    text = as_id(value) or ""
    return float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else None


def _unreadable(key: str | None) -> str:
    return (
        f"A value of “{key}”, the first of them here, is not a full date in a known time zone. "
        "It is kept as metadata, and the message has no time."
    )
