"""Stores the conversations of one import, each at most once, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from affreview.importing import tombstones, transcripts
from affreview.importing.identity import Link, as_revisions, key_of
from affreview.importing.layout import Layout, Trace
from affreview.importing.matching import continuations
from affreview.importing.matching.continuations import KnownCalls, Placement
from affreview.importing.matching.likeness import Fit, Proof, fit
from affreview.importing.matching.matcher import MOST_NAMESAKES, Matcher, Occurrences
from affreview.importing.prepared import PreparedConversation
from affreview.importing.tombstones import Tombstones
from affreview.importing.transcripts import Transcript
from affreview.records import SIMULATED, LoggedConversation
from affreview.workspace import state
from affreview.workspace.changes import Topic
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

    def meet(self, row: int, arrival: PreparedConversation) -> None:
        """Record a conversation that is already stored in exactly this form."""
        self._met.append((row, arrival.copy))
        self.outcome.known += 1

    def add(self, arrival: PreparedConversation) -> None:
        """Add a conversation that matches nothing stored or in the batch. This is the fast path."""
        new, occurrence = self._number(arrival)
        trace = self._layout.add(new.row, new.key, arrival)
        self._register(new, arrival.identity, occurrence, trace)
        self.note_copy(new.row, arrival, list(range(arrival.size)))
        self.outcome.messages += arrival.size

    def begin(self, arrival: PreparedConversation) -> Transcript:
        """Start a new conversation, into which later ones in the batch may be merged."""
        self.fold(new := self.begin_empty(arrival), arrival, slice(None))
        return new

    def begin_empty(self, arrival: PreparedConversation) -> Transcript:
        """Start an empty conversation with the arrival's identity, for the caller to fill."""
        new, occurrence = self._number(arrival)
        self._unwritten.append((new, arrival.identity, occurrence))
        return new

    def fold(self, transcript: Transcript, arrival: PreparedConversation, window: slice) -> None:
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

    def note_copy(self, row: int, arrival: PreparedConversation, serials: list[int]) -> None:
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

    def _number(self, arrival: PreparedConversation) -> tuple[Transcript, int]:
        self._last_row += 1
        self.outcome.new += 1
        occurrence = self.occurrences.take(arrival)
        key = key_of(arrival.identity, occurrence)
        return Transcript(self._last_row, key, arrival.source_id, arrival.metadata), occurrence

    def _register(self, new: Transcript, identity: int, occurrence: int, trace: Trace) -> None:
        source, time = self._origin
        origin = source, new.source_id, new.metadata, time
        self._conversations.append((new.row, new.key, identity, occurrence, *trace, *origin))


@dataclass
class Tally:
    new: int = 0  # conversations
    changed: int = 0  # earlier conversations that grew or were edited
    known: int = 0  # conversations that were all there already
    messages: int = 0  # messages added, revisions included
    kept_out: int = 0  # conversations that were erased

    @property
    def conversations(self) -> int:
        return self.new + self.changed + self.known


class ImportWriter:
    """Matches and stores imported conversations, a batch at a time."""

    def __init__(self, database: Database, source: str, tally: Tally) -> None:
        self._database = database
        self._source = source
        self._tally = tally
        self._last_earlier_row = database.last_row()
        self._changed: set[int] = set()
        self._erased = None if source.startswith(SIMULATED) else Tombstones.load(database)
        self.begin_file()

    def begin_file(self, claimed: Iterable[int] = ()) -> None:
        """Start a new file. `claimed` has the rows of its conversations that are already stored."""
        self._matcher = Matcher(self._database, self._source)
        self._matcher.claimed.update(claimed)

    def store(self, batch: Iterable[LoggedConversation]) -> list[Remark]:
        """Commit conversations that belong to no import."""
        arrivals = self.admit(
            [PreparedConversation.of(self._source, c) for c in batch if c.messages], set()
        )
        with self._database.numbering, self._database.writing(Topic.TURNS):
            remarks = self.take(arrivals, 0)
            state.refresh(self._database)
        return remarks

    def admit(
        self, arrivals: Sequence[PreparedConversation], met: set[str]
    ) -> Sequence[PreparedConversation]:
        """Filter out erased conversations. Pass the same `met`, initially empty, for a
        whole file.
        """
        if not (erased := self._erased):
            return arrivals
        admitted = [
            arrival
            for arrival in arrivals
            if not erased.keep_out(
                tombstones.fingerprint_prepared(self._database, self._source, arrival),
                arrival.source_id,
                met,
            )
        ]
        self._tally.kept_out += len(arrivals) - len(admitted)
        return admitted

    def take(self, arrivals: Sequence[PreparedConversation], import_id: int) -> list[Remark]:
        """Match and store a batch. Call within a transaction."""
        writer = BatchWriter(self._database, self._source, [each.identity for each in arrivals])
        _Sorter(self._source, self._matcher, writer).sort(arrivals)
        writer.write(import_id)
        return self.count(writer.outcome)

    def count(self, outcome: Outcome) -> list[Remark]:
        self._changed |= (changed := self._first_changes(outcome.grown))
        self._tally.new += outcome.new
        self._tally.changed += len(changed)
        self._tally.known += outcome.known
        self._tally.messages += outcome.messages
        return outcome.remarks

    def _first_changes(self, rows: set[int]) -> set[int]:
        """Return the rows to count as changed: those from earlier imports, not yet counted."""
        return {row for row in rows if row <= self._last_earlier_row} - self._changed


class _Sorter:
    """Matches each arrival of a batch to a conversation, trying the surest evidence first."""

    def __init__(self, source: str, matcher: Matcher, writer: BatchWriter) -> None:
        self._source, self._matcher, self._writer = source, matcher, writer
        self._is_cut = False  # calls have been parted from the ones that their file gave them

    def sort(self, arrivals: Sequence[PreparedConversation]) -> None:
        batch, known = dict(enumerate(arrivals)), self._writer.occurrences
        self._logged = {arrival.copy for arrival in arrivals}
        familiar = {index: a for index, a in batch.items() if a.links or a.identity in known}
        for index, row in self._matcher.met_before(familiar).items():
            self._writer.meet(row, batch.pop(index))
        left = self._by_calls(batch)
        left = self._by_content(left)
        left = self._by_links(left)
        self._by_id(self._rejoin(left) if self._is_cut else left)

    def _by_calls(self, batch: Mapping[int, PreparedConversation]) -> list[PreparedConversation]:
        """Match arrivals by their logged calls. Like each later step, return the unmatched ones."""
        rows = self._matcher.by_messages(batch)
        if not rows:
            return list(batch.values())
        logged = (as_revisions(a.messages) for a in batch.values() if a.links)
        marks = map(continuations.mark_of, chain.from_iterable(logged))
        stored = self._writer.load(row for mark in marks for row in rows.get(mark, ()))
        calls, left = KnownCalls(rows, stored), []
        for arrival in batch.values():
            placement, known = calls.place(arrival) if arrival.links else (None, set())
            if placement:
                self._fold(placement.transcript, arrival, placement.fit)
            elif known:
                self._is_cut = True
                left += (parts := continuations.without_calls(self._source, arrival, known))
                self._writer.outcome.known += not parts
            else:
                left.append(arrival)
        return left

    def _by_content(self, arrivals: list[PreparedConversation]) -> list[PreparedConversation]:
        paired = self._matcher.by_content(dict(enumerate(arrivals)))
        stored, left = self._writer.load(paired.values()), []
        for index, arrival in enumerate(arrivals):
            if index in paired and continuations.is_same_opening(stored[paired[index]], arrival):
                self._writer.fold(stored[paired[index]], arrival, slice(None))
            else:
                left.append(arrival)
        return left

    def _by_links(self, arrivals: list[PreparedConversation]) -> list[PreparedConversation]:
        linked = self._matcher.by_links(dict(enumerate(arrivals)))
        stored = self._writer.load({link.row for links in linked.values() for link in links})
        left, displaced = [], []
        for index, arrival in enumerate(arrivals):
            links = dict.fromkeys(linked.get(index, ()))
            fits = (continuations.linked_fit(stored[link.row], arrival, link) for link in links)
            if not (best := self._choose(list(filter(None, fits)))):
                left.append(arrival)
                continue
            if best.displaced:
                self._is_cut = True
                head, arrival = continuations.cut(self._source, arrival, best.displaced)
                displaced.append(head)
            self._fold(best.transcript, arrival, best.fit)
        return left + (self._by_links(displaced) if displaced else [])

    def _choose(self, placements: list[Placement]) -> Placement | None:
        """Choose the placement that shares the most, unless different conversations tie."""
        if not placements:
            return None
        best = max(placements, key=lambda each: (each.shared, not each.displaced))
        others = [each for each in placements if each.transcript is not best.transcript]
        is_whole = best.fit.window == slice(0, None) and best.fit.proof is Proof.WORDS
        rivals = [each for each in others if each.shared == best.shared and not is_whole]
        if rivals or any(each.fit.window != best.fit.window for each in others):
            self._writer.remark(Doubt.UNJOINED, best.transcript)
        return None if rivals and best.fit.proof is not Proof.MESSAGE else best

    def _rejoin(self, arrivals: list[PreparedConversation]) -> list[PreparedConversation]:
        """Join calls that were split from their chain to later calls in the batch that
        resend them.
        """
        self._writer.occurrences.include([arrival.identity for arrival in arrivals])
        by_history: defaultdict[int | None, list[Transcript]] = defaultdict(list)
        for arrival in sorted(arrivals, key=lambda each: -each.size):
            if not (links := arrival.links):
                continue
            later = (each for end in links.ends[:1] for each in by_history[end])
            fits = (continuations.linked_fit(t, arrival, Link(t.row, False, False)) for t in later)
            if found := next((each for each in fits if each and not each.displaced), None):
                self._fold(found.transcript, arrival, found.fit)
            transcript = found.transcript if found else self._writer.begin(arrival)
            if not found and arrival.copy not in self._logged:  # no call is known to follow it
                self._writer.remark(Doubt.UNJOINED, transcript)
            for exchange in links.resumes, *links.history:
                by_history[exchange].append(transcript)
        return [arrival for arrival in arrivals if not arrival.links]

    def _by_id(self, arrivals: list[PreparedConversation]) -> None:
        self._named = [arrival for arrival in arrivals if arrival.source_id is not None]
        mentions = Counter(arrival.identity for arrival in self._named)
        known = [each for each in mentions if each in self._writer.occurrences]
        namesakes = self._matcher.namesakes(known)
        stored = self._writer.load(chain.from_iterable(namesakes.values()))
        self._stored_namesakes = {i: [stored[row] for row in rows] for i, rows in namesakes.items()}
        self._namesakes = dict(self._stored_namesakes)  # which gains those that this batch adds
        for arrival in arrivals:
            if arrival.identity in self._namesakes or mentions[arrival.identity] > 1:
                self._place(arrival)
            else:
                self._writer.add(arrival)

    def _place(self, arrival: PreparedConversation) -> None:
        namesakes = self._namesakes.get(arrival.identity, [])
        fits = [(found, each) for each in namesakes if (found := fit(each, arrival))]
        if fits:
            found, transcript = max(fits, key=lambda pair: pair[0].proof)
            is_tied = sum(each.proof is found.proof for each, _ in fits) > 1
            if found.proof > Proof.GUESS or not (is_tied or self._is_renumbered):
                self._fold(transcript, arrival, found)
                return
        new = self._writer.begin(arrival)
        if namesakes:
            self._writer.remark(Doubt.REUSED, new)
        self._namesakes[arrival.identity] = [new, *namesakes][:MOST_NAMESAKES]

    @cached_property
    def _is_renumbered(self) -> bool:
        """Whether the log mostly reuses known ids for other conversations.

        If it does, a matching id and a nearby time may be a coincidence.
        """
        strangers = [
            not any(fit(each, arrival) for each in earlier)
            for arrival in self._named
            if (earlier := self._stored_namesakes.get(arrival.identity))
        ]
        return 2 * sum(strangers) > len(strangers)

    def _fold(self, transcript: Transcript, arrival: PreparedConversation, found: Fit) -> None:
        self._matcher.claimed.add(transcript.row)
        self._writer.fold(transcript, arrival, found.window)
        if found.proof is Proof.GUESS:
            self._writer.remark(Doubt.GUESSED, transcript)
