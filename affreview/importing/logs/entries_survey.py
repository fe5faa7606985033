"""A first pass over a whole file, to learn what no single record can tell."""

from collections.abc import Iterable
from typing import Any

from affreview.importing.logs.columns import layout_of, plain
from affreview.importing.logs.content import listed_replies
from affreview.importing.logs.content_shapes import flat_message
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.pieces import Piece, Record, Said, is_blank
from affreview.importing.logs.speakers import Cast, GivenRoles, Side, name_key, side_of, speaker_of
from affreview.importing.logs.times import DateEvidence, parse_time, written_time
from affreview.records import Notice, Role

_MOST_NAMES = 200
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
        self.cast = Cast.of(self._sides, self._unknown_names(), self._system_follows_user)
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
            if len(self._names) < _MOST_NAMES:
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
