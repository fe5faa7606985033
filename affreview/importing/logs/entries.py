"""Turns a conversation's entries into messages, with a survey of the whole file where needed."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from affreview.importing.logs.columns import Layout, layout_of, plain, with_usual_names
from affreview.importing.logs.content import Content, flat_message, listed_replies, tool_text
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.pieces import (
    Piece,
    Record,
    Said,
    as_id,
    as_number,
    filled,
    first_filled,
    is_blank,
)
from affreview.importing.logs.speakers import (
    GivenRoles,
    Side,
    SpeakerRoles,
    is_note,
    is_private,
    may_be_a_person,
    name_key,
    side_of,
    speaker_of,
)
from affreview.importing.logs.times import (
    DateEvidence,
    needs_order,
    parse_time,
    quick_time,
    written_time,
)
from affreview.records import LoggedMessage, Notice, NoticeKind, Role

_MOST_SPEAKERS = 200
_TIMES_KEPT = 200
_CUSTOMERS = frozenset({"contact", "customer", "client", "visitor", "lead", "enduser"})


class Survey:
    """A file's speakers, date order and conversation ends.

    Raises NeedsMappingError or AmbiguousDatesError if the file leaves too much open.
    """

    def __init__(self, pieces: Iterable[Piece | Notice], mapping: Mapping) -> None:
        self.replies_are_lists = True
        self._first_times: list[Any] = []  # as written
        self._given = GivenRoles(mapping.roles)
        self._dates = DateEvidence()
        self._sides: set[Side] = set()
        self._names: dict[str, Side | None] = {}
        self._user_names: set[str] = set()  # that no mapping has given a role
        self._last_side: Side | None = None
        self._system_follows_user = False

        last_pieces: dict[int, int] = {}  # by the group's hash, which takes far less memory
        count, last_group = 0, None
        for piece in pieces:
            if isinstance(piece, Piece):
                if piece.group:
                    last_pieces[hash(piece.group)] = count
                if not piece.group or piece.group != last_group:
                    self._last_side, last_group = None, piece.group
                self._add(piece)
                count += 1
        self._is_last = bytearray(count)
        for index in last_pieces.values():
            self._is_last[index] = True
        self.cast = SpeakerRoles.of(self._sides, self._unknown_names(), self._system_follows_user)
        self.date_order = self._dates.settle(mapping.date_order)

    def ends_group(self, index: int) -> bool:
        """Return whether the piece at this index in the file is the last of its conversation."""
        return index < len(self._is_last) and bool(self._is_last[index])

    def runs_backwards(self) -> bool:
        """Return whether the file starts with its newest messages."""
        read = (parse_time(written, self.date_order) for written in self._first_times)
        times = [time for time in read if time]
        return len(set(times)) > 1 and times == sorted(times, reverse=True)

    def _unknown_names(self) -> list[str]:
        unknown = (name for name, side in self._names.items() if name and not side)
        return list({name_key(name): name for name in unknown if name not in self._given}.values())

    def _add(self, piece: Piece) -> None:
        if piece.fields:
            layout = layout_of(tuple(piece.fields))
            self._dates.add(written_time(piece.fields, layout), piece.record)
        for at, entry in enumerate(piece.entries):
            record = piece.rows[at] if piece.rows else piece.record
            if isinstance(entry, dict):
                self._add_fields(entry, record)
            elif isinstance(entry, Said):
                self._dates.add(entry.time, record)
                self._add_speaker(entry.speaker)
        if len(self._first_times) < _TIMES_KEPT:
            self._first_times += map(_written_time, piece.entries[:_TIMES_KEPT])
        if len(self._user_names) > 1:
            self._check_users(piece)

    def _check_users(self, piece: Piece) -> None:
        """Raise if both "user" and a customer speak, since some helpdesks call their
        staff users.
        """
        names = {
            plain(name): name for name in map(_speaker, piece.entries) if name in self._user_names
        }
        if "user" in names and (customers := sorted(names.keys() & _CUSTOMERS)):
            staff, customer = names["user"], names[customers[0]]
            raise NeedsMappingError(
                f"Both “{staff}” and “{customer}” speak in the conversation on line "
                f"{piece.record.line}, so “{staff}” may be a member of staff. Say which it is: "
                f"`affreview mappings make` takes --agent {staff} or --user {staff}."
            )

    def _add_fields(self, entry: dict[str, Any], record: Record) -> None:
        layout = layout_of(tuple(entry))
        if not layout.has_text:
            entry = flat_message(entry)
            layout = layout_of(tuple(entry))
        if layout.date:
            self._dates.add(written_time(entry, layout), record)
        elif layout.time:
            self._dates.add(entry[layout.time], record)
        if layout.reply_time:
            self._dates.add(entry[layout.reply_time], record)
        if layout.reply:
            self._add_speaker(Role.USER)
            self._add_speaker(layout.reply_speaker)
            if self.replies_are_lists and not is_blank(entry[layout.reply]):
                self.replies_are_lists = listed_replies(entry[layout.reply]) is not None
            return
        name = entry[layout.speakers[0]] if layout.is_simple else None
        side = self._names.get(name) if type(name) is str else None
        if side and side is not Role.SYSTEM:
            self._last_side = side
        else:
            self._add_speaker(speaker_of(entry, layout)[1])

    def _add_speaker(self, name: str) -> None:
        side: Side | None
        if isinstance(name, Role):
            self._sides.add(side := name)
        elif not (side := self._names.get(name)):
            side = self._given[name] if name in self._given else side_of(name)
            if side:
                self._sides.add(side)
            if len(self._names) < _MOST_SPEAKERS:
                self._names[name] = side
                if side is Role.USER and name not in self._given:
                    self._user_names.add(name)
        if side is Role.SYSTEM and self._last_side is Role.USER and not isinstance(name, Role):
            self._system_follows_user = True
        self._last_side = side


def _written_time(entry: Any) -> Any:
    if isinstance(entry, dict):
        return written_time(entry, layout_of(tuple(entry)))
    return entry.time if isinstance(entry, Said) else None


def _speaker(entry: Any) -> str:
    if isinstance(entry, dict):
        return speaker_of(entry, layout_of(tuple(entry)))[1]
    return entry.speaker if isinstance(entry, Said) and not isinstance(entry.speaker, Role) else ""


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
                if type(entry := entries[at]) is not dict:
                    break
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
        except (TypeError, KeyError, AttributeError):  # not a known name, or not a string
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
        if isinstance(text := said.content, str) and not (said.tool_calls or is_blank(text)):
            own = with_usual_names(filled(metadata))  # plain text has nothing to take apart
            return [LoggedMessage(role, text, time, as_id(said.source_id), own)]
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
