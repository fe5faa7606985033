"""Collects the rows that a batch of imported conversations adds or changes, and writes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from affreview.importing import transcripts
from affreview.importing.identity import key_of
from affreview.importing.layout import Layout, Trace
from affreview.importing.matching.matcher_occurrences import Occurrences
from affreview.importing.prepared import Arrival
from affreview.importing.transcripts import Transcript
from affreview.workspace.database import Database, Row, now


class Doubt(StrEnum):
    """A kind of warning about an imported conversation."""

    REUSED = "reused"  # a different conversation has its id
    GUESSED = "guessed"  # it was joined to a stored one on slight evidence
    UNJOINED = "unjoined"  # it may be part of several stored ones
    EDITED = "edited"  # a user's message has a new wording
    KEPT_BOTH = "kept both"  # a user's message may be an edit, and went in beside the stored one
    CORRECTED = "corrected"  # 0.1.0 had read it differently
    SHORTENED = "shortened"  # 0.1.0 had stored something as a turn that is not one


class Remark(NamedTuple):
    doubt: Doubt
    label: str  # the conversation's id, or else its key


@dataclass
class Outcome:
    new: int = 0  # conversations
    known: int = 0  # conversations that were all there already
    messages: int = 0
    grown: set[int] = field(default_factory=set)  # rows
    remarks: list[Remark] = field(default_factory=list)


class BatchWriter:
    def __init__(self, database: Database, source: str, identities: Sequence[int]) -> None:
        self.outcome = Outcome()
        self.occurrences = Occurrences(database, identities)
        self._database = database
        self._origin = source, now()
        self._last_row = database.last_row()
        self._layout = Layout()
        self._stored: dict[int, Transcript] = {}
        self._conversations: list[Row] = []
        self._copies: dict[tuple[int, int], Row] = {}  # by conversation and copy
        self._met: list[tuple[int, int]] = []  # the copies that are stored already
        self._unwritten: list[tuple[Transcript, int, int]] = []  # with identity and occurrence

    def load(self, rows: Iterable[int]) -> Mapping[int, Transcript]:
        """Load stored conversations. Any change made to them is saved by `write`."""
        self._stored |= transcripts.load(self._database, list(set(rows) - self._stored.keys()))
        return self._stored

    def meet(self, row: int, arrival: Arrival) -> None:
        """Record a conversation that is already stored in exactly this form."""
        self._met.append((row, arrival.copy))
        self.outcome.known += 1

    def add(self, arrival: Arrival) -> None:
        """Add a conversation that matches nothing stored or in the batch. This is the fast path."""
        new, occurrence = self._number(arrival)
        trace = self._layout.add(new.row, new.key, arrival)
        self._register(new, arrival.identity, occurrence, trace)
        self.note_copy(new.row, arrival, list(range(arrival.size)))
        self.outcome.messages += arrival.size

    def begin(self, arrival: Arrival) -> Transcript:
        """Start a new conversation, into which later ones in the batch may be merged."""
        self.fold(new := self.begin_empty(arrival), arrival, slice(None))
        return new

    def begin_empty(self, arrival: Arrival) -> Transcript:
        """Start an empty conversation with the arrival's identity, for the caller to fill."""
        new, occurrence = self._number(arrival)
        self._unwritten.append((new, arrival.identity, occurrence))
        return new

    def fold(self, transcript: Transcript, arrival: Arrival, window: slice) -> None:
        before = transcript.size
        taken = transcript.take(arrival, window)
        self.note_copy(transcript.row, arrival, taken.serials)
        self.outcome.messages += transcript.size - before
        if transcript.size > before:
            self.outcome.grown.add(transcript.row)
        else:
            self.outcome.known += 1
        if taken.is_edited:
            self.remark(Doubt.EDITED, transcript)
        if taken.keeps_both:
            self.remark(Doubt.KEPT_BOTH, transcript)

    def remark(self, doubt: Doubt, transcript: Transcript) -> None:
        self.outcome.remarks.append(Remark(doubt, transcript.source_id or transcript.key))

    def note_copy(self, row: int, arrival: Arrival, serials: list[int]) -> None:
        self._copies[row, arrival.copy] = serials, arrival.metadata, *arrival.link_columns

    def write(self, import_id: int) -> None:
        database = self._database
        for transcript in self._stored.values():
            if transcript.altered:
                self._layout.replace(transcript)
        for transcript, identity, occurrence in self._unwritten:
            self._register(
                transcript, identity, occurrence, self._layout.add_transcript(transcript)
            )
        self._layout.write(database)
        database.append("conversations", self._conversations)
        database.append("copies", [(*copy, *held) for copy, held in self._copies.items()])
        database.append("sightings", [(import_id, *copy) for copy in (*self._met, *self._copies)])

    def _number(self, arrival: Arrival) -> tuple[Transcript, int]:
        self._last_row += 1
        self.outcome.new += 1
        occurrence = self.occurrences.take(arrival)
        key = key_of(arrival.identity, occurrence)
        return Transcript(self._last_row, key, arrival.source_id, arrival.metadata), occurrence

    def _register(self, new: Transcript, identity: int, occurrence: int, trace: Trace) -> None:
        source, time = self._origin
        origin = source, new.source_id, new.metadata, time
        self._conversations.append((new.row, new.key, identity, occurrence, *trace, *origin))
