"""A first reading of a file, for what no single record can tell."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from affreview.importers.columns import layout_of
from affreview.importers.content import listed_replies
from affreview.importers.pieces import Piece, is_blank
from affreview.importers.speakers import Cast, Side, side_of, speaker_of
from affreview.importers.times import DateEvidence, written_time
from affreview.records import Notice, Role


@dataclass(slots=True)
class Survey:
    length: int = 0  # in pieces and notices
    last_rows: dict[Hashable, int] = field(default_factory=dict)  # by Piece.group
    dates: DateEvidence = field(default_factory=DateEvidence)
    replies_are_lists: bool = True
    _sides: set[Side] = field(default_factory=set)
    _unknown_names: set[str] = field(default_factory=set)  # two are as good as many
    _last_side: Side | None = None
    _last_group: Hashable = None
    _system_follows_user: bool = False

    @classmethod
    def of(cls, pieces: Iterable[Piece | Notice]) -> "Survey":
        survey = cls()
        for piece in pieces:
            if isinstance(piece, Piece):
                survey._add(piece)
            survey.length += 1
        return survey

    @property
    def cast(self) -> Cast:
        return Cast.of(self._sides, len(self._unknown_names), self._system_follows_user)

    def _add(self, piece: Piece) -> None:
        if piece.group:
            self.last_rows[piece.group] = self.length
        if not piece.group or piece.group != self._last_group:
            self._last_side, self._last_group = None, piece.group
        if piece.fields:
            self.dates.add(written_time(piece.fields, layout_of(tuple(piece.fields))), piece.record)
        for entry in piece.entries:
            if not isinstance(entry, dict):
                continue
            layout = layout_of(tuple(entry))
            if layout.time or layout.date:
                self.dates.add(written_time(entry, layout), piece.record)
            if layout.reply_time:
                self.dates.add(entry[layout.reply_time], piece.record)
            if layout.reply:
                self._add_speaker("user")
                self._add_speaker(layout.reply_speaker)
                if self.replies_are_lists and not is_blank(entry[layout.reply]):
                    self.replies_are_lists = listed_replies(entry[layout.reply]) is not None
            else:
                self._add_speaker(speaker_of(entry, layout)[1])

    def _add_speaker(self, name: str) -> None:
        side = side_of(name)
        if side:
            self._sides.add(side)
        elif name and len(self._unknown_names) < 2:
            self._unknown_names.add(name.casefold())
        if side is Role.SYSTEM and self._last_side is Role.USER:
            self._system_follows_user = True
        self._last_side = side
