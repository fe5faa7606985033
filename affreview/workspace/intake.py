"""Storing the conversations of one import, each at most once."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from affreview.records import SIMULATED, LoggedConversation
from affreview.workspace import fingerprints, transcripts
from affreview.workspace.arrivals import Arrival
from affreview.workspace.database import Database, Row, now
from affreview.workspace.identity import key_of
from affreview.workspace.layout import Layout, Trace
from affreview.workspace.matching.likeness import fit, linked_fit
from affreview.workspace.matching.links import Link
from affreview.workspace.matching.matcher import MOST_NAMESAKES, Matcher
from affreview.workspace.matching.occurrences import Occurrences
from affreview.workspace.tombstones import Tombstones
from affreview.workspace.transcripts import Transcript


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


class Intake:
    """Takes conversations a batch at a time."""

    def __init__(self, database: Database, source: str, tally: Tally) -> None:
        self._database = database
        self._source = source
        self._tally = tally
        self._last_earlier_row = database.last_row()
        self._changed: set[int] = set()
        self._erased = None if source.startswith(SIMULATED) else Tombstones.load(database)
        self.begin_file()

    def begin_file(self) -> None:
        self._matcher = Matcher(self._database, self._source)

    def store(self, batch: Iterable[LoggedConversation]) -> list[str]:
        """Commit conversations that belong to no import."""
        arrivals = self.admit([Arrival.of(self._source, c) for c in batch if c.messages], set())
        with self._database.numbering, self._database.writing():
            return self.take(arrivals, 0)

    def admit(self, arrivals: Sequence[Arrival], met: set[str]) -> Sequence[Arrival]:
        """Those that were not erased. `met` is empty as a file begins, and is kept to its end."""
        if not (erased := self._erased):
            return arrivals
        admitted = [
            arrival
            for arrival in arrivals
            if not erased.keep_out(
                fingerprints.of_arrival(self._database, self._source, arrival),
                arrival.source_id,
                met,
            )
        ]
        self._tally.kept_out += len(arrivals) - len(admitted)
        return admitted

    def take(self, arrivals: Sequence[Arrival], import_id: int) -> list[str]:
        """Within a transaction. Returns the ids that a different conversation had already."""
        plan = _Plan(self._database, self._source, self._matcher, arrivals)
        plan.write(import_id)
        self._changed |= (changed := self._first_changes(plan.grown))
        self._tally.new += plan.tally.new
        self._tally.changed += len(changed)
        self._tally.known += plan.tally.known
        self._tally.messages += plan.tally.messages
        return plan.reused

    def _first_changes(self, rows: set[int]) -> set[int]:
        """A conversation spread over several files counts once, and as new if it is."""
        return {row for row in rows if row <= self._last_earlier_row} - self._changed


class _Plan:
    """What a batch will write."""

    def __init__(
        self, database: Database, source: str, matcher: Matcher, arrivals: Sequence[Arrival]
    ) -> None:
        self.tally = Tally()
        self.grown: set[int] = set()
        self.reused: list[str] = []
        self._database = database
        self._origin = source, now()
        self._last_row = database.last_row()
        self._layout = Layout()
        self._conversations: list[Row] = []
        self._copies: dict[tuple[int, int], Row] = {}  # by conversation and copy
        self._unwritten: list[tuple[Transcript, int, int]] = []  # with identity and occurrence
        self._occurrences = Occurrences(database, [arrival.identity for arrival in arrivals])

        batch = dict(enumerate(arrivals))
        familiar = {
            index: a for index, a in batch.items() if a.links or a.identity in self._occurrences
        }
        self._met = [(row, batch.pop(i).copy) for i, row in matcher.met_before(familiar).items()]
        self.tally.known = len(self._met)
        self._settle(batch, matcher)

    def _settle(self, batch: dict[int, Arrival], matcher: Matcher) -> None:
        self._named = [arrival for arrival in batch.values() if arrival.source_id is not None]
        mentions = Counter(arrival.identity for arrival in self._named)
        namesakes = matcher.namesakes([each for each in mentions if each in self._occurrences])
        paired = matcher.by_content(batch)
        linked = matcher.by_links(
            {i: a for i, a in batch.items() if i not in paired and a.identity not in namesakes}
        )
        wanted = [*paired.values(), *(row for rows in namesakes.values() for row in rows)]
        wanted += {link.row for links in linked.values() for link in links}
        stored = transcripts.load(self._database, wanted)
        self._stored_namesakes = {i: [stored[row] for row in rows] for i, rows in namesakes.items()}
        self._namesakes = dict(self._stored_namesakes)  # which gains those that this batch adds
        for index, arrival in batch.items():
            if index in paired:
                self._fold(stored[paired[index]], arrival, slice(None))
            elif best := _best_link(stored, arrival, linked.get(index, ()), matcher.claimed):
                matcher.claimed.add(best[0].row)
                self._fold(best[0], arrival, best[1])
            elif arrival.identity in self._namesakes or mentions[arrival.identity] > 1:
                self._place(arrival)
            else:
                self._add(arrival)
        for transcript in stored.values():
            if transcript.altered:
                self._layout.replace(transcript)
        for transcript, *numbers in self._unwritten:
            trace = self._layout.add_transcript(transcript)
            self._register(transcript, *numbers, trace=trace)

    def _add(self, arrival: Arrival) -> None:
        """The usual case, and the quick one: nothing stored or in the batch is like it."""
        new, occurrence = self._begin(arrival)
        trace = self._layout.add(new.row, new.key, arrival)
        self._register(new, arrival.identity, occurrence, trace=trace)
        self._note_copy(new.row, arrival, list(range(arrival.size)))
        self.tally.messages += arrival.size

    def _place(self, arrival: Arrival) -> None:
        namesakes = self._namesakes.get(arrival.identity, [])
        fits = [(found, each) for each in namesakes if (found := fit(each, arrival))]
        # One that shares messages with it goes before one that it only follows on from.
        for found, transcript in sorted(fits, key=lambda pair: pair[0].window.stop is not None):
            if found.certain or not self._is_renumbered:
                self._fold(transcript, arrival, found.window)
                return
        if namesakes:
            self.reused.append(str(arrival.source_id))
        new, occurrence = self._begin(arrival)
        self._unwritten.append((new, arrival.identity, occurrence))
        self._fold(new, arrival, slice(None))
        self._namesakes[arrival.identity] = [new, *namesakes][:MOST_NAMESAKES]

    @cached_property
    def _is_renumbered(self) -> bool:
        """Whether the log mostly gives known ids to strangers, so that a near time is a chance."""
        strangers = [
            not any(fit(each, arrival) for each in earlier)
            for arrival in self._named
            if (earlier := self._stored_namesakes.get(arrival.identity))
        ]
        return 2 * sum(strangers) > len(strangers)

    def _begin(self, arrival: Arrival) -> tuple[Transcript, int]:
        self._last_row += 1
        self.tally.new += 1
        occurrence = self._occurrences.take(arrival)
        key = key_of(arrival.identity, occurrence)
        return Transcript(self._last_row, key, arrival.source_id, arrival.metadata), occurrence

    def _register(self, new: Transcript, identity: int, occurrence: int, *, trace: Trace) -> None:
        source, time = self._origin
        origin = source, new.source_id, new.metadata, time
        self._conversations.append((new.row, new.key, identity, occurrence, *trace, *origin))

    def _fold(self, transcript: Transcript, arrival: Arrival, window: slice) -> None:
        before = transcript.size
        self._note_copy(transcript.row, arrival, transcript.take(arrival, window))
        self.tally.messages += transcript.size - before
        if transcript.size > before:
            self.grown.add(transcript.row)
        else:
            self.tally.known += 1

    def _note_copy(self, row: int, arrival: Arrival, serials: list[int]) -> None:
        ends, resumes, _ = arrival.links or (None, None, None)
        self._copies[row, arrival.copy] = serials, arrival.metadata, ends, resumes

    def write(self, import_id: int) -> None:
        database = self._database
        self._layout.write(database)
        database.append("conversations", self._conversations)
        database.append("copies", [(*copy, *held) for copy, held in self._copies.items()])
        database.append("sightings", [(import_id, *copy) for copy in (*self._met, *self._copies)])


def _best_link(
    stored: Mapping[int, Transcript],
    arrival: Arrival,
    links: Sequence[Link],
    claimed: Collection[int],
) -> tuple[Transcript, slice] | None:
    """The conversation that shares most with the arrival, of those that it may be a part of."""
    best, most = None, -1
    for link in links:
        found = link.row not in claimed and linked_fit(stored[link.row], arrival, link)
        if found and found[0] > most:
            most, best = found[0], (stored[link.row], found[1])
    return best
