"""Converts one entry of a conversation, a message or an exchange, to messages."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from affreview.importing.logs.columns import Layout, layout_of, plain, with_usual_names
from affreview.importing.logs.content import Content, listed_replies, tool_text
from affreview.importing.logs.content_shapes import flat_message
from affreview.importing.logs.entries_survey import Survey
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.pieces import Said, as_id, as_number, filled, first_filled, is_blank
from affreview.importing.logs.speakers import (
    GivenRoles,
    is_note,
    is_private,
    may_be_a_person,
    side_of,
    speaker_of,
)
from affreview.importing.logs.times import needs_order, parse_time, quick_time, written_time
from affreview.records import LoggedMessage, NoticeKind, Role

_ONE_WORD = re.compile(r"[\w-]{1,24}")
_MOST_NAMES = 1000

_Spoken = list[tuple[Role, str, datetime | None]]


class BadEntryError(Exception):
    """The entry is skipped, and the message says why."""

    def __init__(self, reason: str, kind: NoticeKind = NoticeKind.OTHER) -> None:
        super().__init__(reason)
        self.kind = kind


class EntryReader:
    """Reads entries. It asks for the survey only when the whole file is needed to decide."""

    def __init__(
        self, mapping: Mapping, survey: Callable[[], Survey], tell: Callable[[str], None]
    ) -> None:
        self._given = GivenRoles(mapping.roles)
        self._survey = survey
        self._tell = tell  # hears of whatever was assumed
        self._roles: dict[str, Role] = {}  # of names that mean the same wherever they stand

    def read_simple(
        self, entries: list[Any], start: int, *, after_user: bool
    ) -> list[LoggedMessage]:
        """Read entries from `start`, for as long as each is plain text from a known speaker.

        Nearly all are, so this loop is written for speed, and `read` takes the rest.
        """
        messages: list[LoggedMessage] = []
        roles, system, names = self._roles, Role.SYSTEM, None
        try:
            for at in range(start, len(entries)):
                entry = entries[at]
                if (keys := tuple(entry)) != names:
                    names, layout = keys, layout_of(keys)
                    if not layout.is_simple:
                        break
                    who, what, when = layout.speakers[0], layout.text, layout.time
                    own_id, kinds, others = layout.message_id, layout.kinds, layout.others
                role, text = roles[entry[who]], entry[what]
                time = quick_time(entry[when]) if when else None
                if not text or text.isspace() or (when and not time):
                    break
                if role is system and (after_user or messages):  # which may be the bot
                    break
                if kinds and is_note(entry[kinds[0]]):
                    break
                metadata = {}
                for key, usual in others:
                    if not is_blank(value := entry[key]):
                        metadata[usual] = value
                source_id = as_id(entry[own_id]) if own_id else None
                messages.append(LoggedMessage(role, text, time, source_id, metadata))
        except (TypeError, KeyError, AttributeError):  # not an object, a name or a string
            pass
        return messages

    def read(self, entry: Any, after_user: bool) -> list[LoggedMessage]:
        """Read any entry. An empty system prompt, which is common, gives no message and
        no error.
        """
        if isinstance(entry, Said):
            return self._said(entry, after_user)
        if not isinstance(entry, dict):
            raise BadEntryError("is not a JSON object")
        return self._fields(dict(flat_message(entry)), after_user)

    def time_of(self, fields: dict[str, Any], layout: Layout) -> datetime | None:
        """Remove and return the time in `fields`. An unreadable one stays, to become metadata."""
        time = self._time(written_time(fields, layout), layout.time or layout.date)
        if time:
            fields.pop(layout.time or "", None)
            fields.pop(layout.date or "", None)
        return time

    def _time(self, written: Any, key: str | None) -> datetime | None:
        if is_blank(written):
            return None
        time = quick_time(written) or parse_time(
            written, self._survey().date_order if needs_order(written) else None
        )
        if time is None:
            self._tell(
                f"A value of “{key}”, the first of them here, is not a full date in a known time "
                "zone. It is kept as metadata, and the message has no time."
            )
        return time

    def _said(self, said: Said, after_user: bool) -> list[LoggedMessage]:
        role = self._role(said.speaker, after_user)
        if role is None:
            return []
        time = self._time(said.time, "time")
        metadata = said.metadata if time else {"time": said.time, **said.metadata}
        content = Content().add(tool_text(said.content) if role is Role.TOOL else said.content)
        content.tools_after += said.tool_calls
        spoken = _spoken(role, content, time)
        if not spoken and role in (Role.SYSTEM, Role.TOOL):
            return []
        return _messages(spoken, as_id(said.source_id), metadata | content.metadata)

    def _fields(self, rest: dict[str, Any], after_user: bool) -> list[LoggedMessage]:
        layout = layout_of(tuple(rest))
        if layout.is_exchange:
            spoken = self._exchange(rest, layout)
        else:
            if is_private(rest, layout):
                raise BadEntryError(
                    "is an internal note, which the user never saw", NoticeKind.TEXTLESS
                )
            key, name = speaker_of(rest, layout)
            role = self._role(name, after_user)
            if role is None:
                return []
            if key and isinstance(rest[key], str):
                del rest[key]
                if key in layout.speakers[:1] and not may_be_a_person(name):
                    self._remember(name, role)
            spoken = _spoken(role, _content(role, rest, layout), self.time_of(rest, layout))
            if not spoken and (role is Role.SYSTEM or "reasoning" in rest):
                return []
        source_id = as_id(rest.pop(layout.message_id, None)) if layout.message_id else None
        return _messages(spoken, source_id, rest)

    def _exchange(self, rest: dict[str, Any], layout: Layout) -> _Spoken:
        time = reply_time = self.time_of(rest, layout)
        if layout.reply_time and (own := self._reply_time(rest, layout.reply_time)):
            del rest[layout.reply_time]
            time, reply_time = time or own, own
        question = Content().add([rest.pop(key) for key in layout.questions])
        written = rest.pop(first_filled(rest, (layout.reply or "", *layout.spare_replies)) or "")
        if (listed := listed_replies(written)) is not None and self._survey().replies_are_lists:
            written = listed
        role = self._role(layout.reply_speaker, after_user=True)
        replies = _spoken(role, Content().add(written), reply_time) if role else []
        return _spoken(Role.USER, question, time) + replies

    def _reply_time(self, rest: dict[str, Any], key: str) -> datetime | None:
        """Parse a reply's time, or return None if a column like `response_time` holds a
        duration.
        """
        written = rest[key]
        if plain(key).endswith("time"):
            number = as_number(written)
            if (number is not None and number < 1e9) or len(str(written)) < 10:
                return None
        return self._time(written, key)

    def _role(self, name: str, after_user: bool) -> Role | None:
        """Return a speaker's role, or None if the mapping leaves them out."""
        if isinstance(name, Role):
            return name
        if name in self._given:
            if self._given[name] is None:
                self._tell(f"The messages of “{name}” are left out, as the mapping says.")
            return self._given[name]
        if not name:
            raise BadEntryError("names no speaker", NoticeKind.UNRECOGNISED)
        side = side_of(name)
        if isinstance(side, Role) and not (side is Role.SYSTEM and after_user):
            return side
        role, assumed = self._survey().cast.role_of(name, after_user=after_user)
        if role is None:
            # Where columns have slipped, the speaker's cell holds somebody's words.
            shown = f" “{name}”" if _ONE_WORD.fullmatch(name) else ""
            reason = f"has an unknown speaker{shown}, who needs a role"
            raise BadEntryError(reason, NoticeKind.NEEDS_ROLE)
        if assumed:
            self._tell(assumed)
        return role

    def _remember(self, name: str, role: Role) -> None:
        is_fixed = role is Role.SYSTEM or side_of(name) is not Role.SYSTEM
        if is_fixed and len(self._roles) < _MOST_NAMES:
            self._roles[name] = role


def _content(role: Role, rest: dict[str, Any], layout: Layout) -> Content:
    written = rest.pop(key) if (key := first_filled(rest, layout.texts)) else None
    content = Content().add(tool_text(written) if role is Role.TOOL else written)
    if layout.refusal and isinstance(rest[layout.refusal], str) and not content.speech:
        content.add(rest.pop(layout.refusal))
    for key in layout.calls:
        content.add_calls(rest.pop(key))
    rest |= content.metadata
    return content


def _spoken(role: Role, content: Content, time: datetime | None) -> _Spoken:
    return [(who, text, time) for who, text in content.as_said_by(role)]


def _messages(
    spoken: _Spoken, source_id: str | None, metadata: dict[str, Any]
) -> list[LoggedMessage]:
    """Build an entry's messages. Its id and metadata go to the last spoken one, if any."""
    if not spoken:
        raise BadEntryError("has no text", NoticeKind.TEXTLESS)
    main = max((at for at, (role, _, _) in enumerate(spoken) if role is not Role.TOOL), default=0)
    metadata = with_usual_names(filled(metadata))
    return [
        LoggedMessage(*said, source_id, metadata) if at == main else LoggedMessage(*said)
        for at, said in enumerate(spoken)
    ]
