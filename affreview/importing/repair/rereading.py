"""Correcting what 0.1.0 stored from a log, when the log is imported again and reads differently.

A corrected conversation keeps its key, and its turns keep their ids wherever they can. Where it is
not certain that the file is the very same, a user's words must all be found in the new reading.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from affreview.importing import removal
from affreview.importing.alignment import HOUR, are_two_users, is_exact, is_telling
from affreview.importing.identity import Link, Revision
from affreview.importing.layout import spoken_turns
from affreview.importing.matching.continuations import linked_fit
from affreview.importing.matching.likeness import Fit, Proof, fit
from affreview.importing.matching.matcher import MOST_NAMESAKES
from affreview.importing.prepared import PreparedConversation
from affreview.importing.repair import moving
from affreview.importing.repair.moving import Copy, Move
from affreview.importing.repair.outdated import Counterparts, Group, Spot, homes
from affreview.importing.transcripts import History, Merger, Transcript, joined
from affreview.importing.writer import BatchWriter, Doubt, Outcome
from affreview.records import SPEAKERS, Role
from affreview.workspace import events, rewordings
from affreview.workspace.database import Database, Row

_SAME_DAY = 20 * HOUR
_ALONE = Fit(slice(None), Proof.MESSAGE)


class Imports(NamedTuple):
    """The numbers of the imports that are involved in a correction."""

    current: int
    outdated: Collection[int]  # all that 0.1.0 made
    reread: Collection[int]  # those with a file of the same name as one that was read now
    identical: Collection[int]  # those of which every file was read now, unchanged


@dataclass
class _Reading:
    """A conversation as it is read now, from one file or several."""

    transcript: Transcript
    arrivals: dict[int, list[int]] = field(default_factory=dict)  # the serials of each, by index
    is_guessed: bool = False


class _Stored:
    """A conversation as it was stored, and which of its messages the files are to replace."""

    def __init__(self, transcript: Transcript, held: Sequence[Copy], imports: Imports) -> None:
        self.transcript, self.histories = transcript, transcript.histories
        self.turns = spoken_turns(transcript)
        older = [copy for copy in held if all(n in imports.outdated for n in copy.imports)]
        self.stale = [copy for copy in older if any(n in imports.reread for n in copy.imports)]
        self.others = [copy for copy in held if copy not in self.stale]
        self.is_same_file = all(any(n in imports.identical for n in c.imports) for c in self.stale)
        self.covered = self._places(self.stale)
        # A message stays unless it is found elsewhere, or dropped.
        self.confirmed = set(self._places([copy for copy in held if copy not in older]))
        self.dropped: set[int] = set()
        self.found: dict[int, Spot] = {}  # by place

    def locate(self, counterparts: Counterparts, readings: Sequence[_Reading]) -> bool:
        """Find its messages in the new reading, and return whether the match is certain."""
        said = [self.histories[place][-1] for place in self.covered]
        found = counterparts.find(said, is_same_file=self.is_same_file)
        pairs = [(said[at], _message(readings, spot)) for at, spot in found.items()]
        missing = [at for at in range(len(said)) if at not in found]
        if not any(old.role in SPEAKERS for old, _ in pairs):
            return False
        if not self.is_same_file:
            theirs = [readings[index].transcript for index in {i for i, _ in found.values()}]
            if all(are_two_users(self.transcript.metadata, each.metadata) for each in theirs):
                return False
            if any(_is_users_own(said[at]) for at in missing):
                return False
            is_renamed = all(self.transcript.source_id != each.source_id for each in theirs)
            if not _is_beyond_chance(pairs, is_whole=not missing, is_renamed=is_renamed):
                return False
            missing = [at for at in missing if not _is_cut_off(at, found, readings)]
        self.found = {self.covered[at]: spot for at, spot in found.items()}
        self.dropped = {self.covered[at] for at in missing} - self.confirmed
        return True

    def stays(self, place: int) -> bool:
        """Return whether a message that is not in the replacing reading should be kept."""
        return place in self.confirmed or not (place in self.found or place in self.dropped)

    def _places(self, held: Sequence[Copy]) -> list[int]:
        serials = {serial for copy in held for serial in copy.serials}
        return [at for at, h in enumerate(self.histories) if any(m.serial in serials for m in h)]


def _message(readings: Sequence[_Reading], spot: Spot) -> Revision:
    return readings[spot.conversation].transcript.histories[spot.place][-1]


def _is_users_own(message: Revision) -> bool:
    """Return whether the user wrote it. A JSON object in the user's role is a tool's input."""
    return message.role is Role.USER and (message.text[:2], message.text[-1:]) != ('{"', "}")


def _is_beyond_chance(
    pairs: Sequence[tuple[Revision, Revision]], *, is_whole: bool, is_renamed: bool
) -> bool:
    times = [(old.time, new.time) for old, new in pairs if old.time and new.time]
    if any(is_exact(ours) and ours == theirs for ours, theirs in times):
        return True
    if times and all(abs(ours - theirs) > _SAME_DAY for ours, theirs in times):
        return False
    if any(is_telling(old) or is_telling(new) for old, new in pairs):
        return True
    asked = sum(old.role is Role.USER for old, _ in pairs)
    return is_whole and (not asked or (is_renamed and asked > 1))


def _is_cut_off(at: int, found: Mapping[int, Spot], readings: Sequence[_Reading]) -> bool:
    """Return whether a message is missing only because this export starts later or ends sooner."""
    if min(found) < at < max(found):
        return False
    edge = found[min(found) if at < min(found) else max(found)]
    end = 0 if at < min(found) else len(readings[edge.conversation].transcript.histories) - 1
    return edge.place == end and list(found.values()).count(edge) == 1


class Correction:
    """Corrects some groups in one transaction. Hold `Database.numbering` around it."""

    def __init__(
        self,
        database: Database,
        source: str,
        arrivals: Sequence[PreparedConversation],
        imports: Imports,
    ) -> None:
        self.placed: set[int] = set()  # the arrivals that need no importing after this
        self._database, self._arrivals, self._imports = database, arrivals, imports
        self._writer = BatchWriter(database, source, [])
        self._moves: dict[str, Move] = {}  # by the key that each conversation had
        self._rows: list[int] = []
        self._copies: list[Copy] = []
        self._renamed: list[Row] = []
        self._emptied: list[int] = []

    def run(self, groups: Sequence[Group]) -> Outcome:
        database, writer = self._database, self._writer
        rows = [row for group in groups for row in group.rows]
        stored, held = writer.load(rows), moving.load_copies(database, rows)
        writer.occurrences.include([self._arrivals[i].identity for g in groups for i in g.arrivals])
        for group in groups:
            old = [_Stored(stored[row], held[row], self._imports) for row in group.rows]
            self._correct(old, self._readings(group.arrivals))
        if not self._moves:
            return writer.outcome

        keys, moves = list(self._moves), self._moves
        written = moving.restated(
            events.history(database, keys), lambda event: moves[event.conversation_key].apply(event)
        )
        with moving.committing(database, written, "conversations corrected", keys):
            rewordings.record_replaced(database, [t for m in moves.values() for t in m.reworded()])
            removal.retire(database, self._emptied)
            writer.write(self._imports.current)
            moving.replace_copies(database, self._rows, self._copies)
            self._rename()
        return writer.outcome

    def _readings(self, indexes: Sequence[int]) -> list[_Reading]:
        readings: list[_Reading] = []
        by_sign: defaultdict[object, list[_Reading]] = defaultdict(list)
        for index in indexes:
            arrival = self._arrivals[index]
            signs = {arrival.identity, *arrival.signs}
            alike = {id(each): each for sign in signs for each in by_sign[sign][-MOST_NAMESAKES:]}
            reading, (window, proof) = next(self._joins(alike.values(), arrival), (None, _ALONE))
            if reading is None:
                readings.append(reading := _Reading(Transcript(0, "", arrival.source_id)))
            reading.is_guessed |= proof is Proof.GUESS
            reading.arrivals[index] = reading.transcript.take(arrival, window).serials
            for sign in signs:
                by_sign[sign].append(reading)
        return readings

    def _joins(
        self, readings: Iterable[_Reading], arrival: PreparedConversation
    ) -> Iterator[tuple[_Reading, Fit]]:
        """Yield the readings that the arrival continues, as a later export or another page."""
        for reading in readings:
            first = self._arrivals[min(reading.arrivals)]
            found = None
            is_marked = any(arrival.messages.times) or any(arrival.messages.source_ids)
            if arrival.links and first.links and is_marked:
                is_resumed = arrival.links.resumes in self._arrivals[max(reading.arrivals)].signs
                link = Link(0, True, is_resumed and arrival.links.by_id)
                placement = linked_fit(reading.transcript, arrival, link)
                found = placement.fit if placement and not placement.displaced else None
            if not found and arrival.source_id is not None and first.identity == arrival.identity:
                found = fit(reading.transcript, arrival)
            if found and (found.proof > Proof.GUESS or found.window != slice(None)):
                yield reading, found

    def _correct(self, old: Sequence[_Stored], readings: Sequence[_Reading]) -> None:
        counterparts = Counterparts([reading.transcript.current for reading in readings])
        located = {s.transcript.row: s for s in old if s.locate(counterparts, readings)}
        rows = homes({row: stored.found for row, stored in located.items()})
        seen_by: defaultdict[int, set[int]] = defaultdict(set)  # the imports behind each reading
        for each in located.values():
            for index in {spot.conversation for spot in each.found.values()}:
                seen_by[index].update(number for copy in each.stale for number in copy.imports)
        now: dict[Spot, Revision] = {}
        taken: dict[int, Transcript] = {}
        for index in sorted(seen_by):
            first = self._arrivals[min(readings[index].arrivals)]
            stored = located[rows[index]] if index in rows else None
            home = taken[index] = stored.transcript if stored else self._writer.begin_empty(first)
            now |= self._graft(home, stored, readings[index], index, seen_by[index])
            if readings[index].is_guessed:
                self._writer.remark(Doubt.GUESSED, home)
            if stored and (first.source_id is None or first.source_id != home.source_id):
                self._plan_rename(home, first)
        targets = {index: moving.targets(home) for index, home in taken.items()}
        taken_rows = set(rows.values())
        for row, stored in located.items():
            moved = {
                stored.histories[place][-1].id: target
                for place, spot in stored.found.items()
                if (target := targets[spot.conversation].get(now[spot].id))
            }
            self._finish(stored, moved, is_taken=row in taken_rows)

    def _graft(
        self,
        home: Transcript,
        stored: _Stored | None,
        reading: _Reading,
        index: int,
        seen_by: set[int],
    ) -> dict[Spot, Revision]:
        """Replace a conversation's content with a reading, and return the messages as stored."""
        own = {p: s.place for p, s in stored.found.items() if s[0] == index} if stored else {}
        olds = {new: old for old, new in reversed(own.items())}
        merger, now = Merger(home), []
        for place, new in enumerate(reading.transcript.current):
            old = home.histories[olds[place]][-1] if place in olds else None
            if old and stored and olds[place] in stored.confirmed and old.metadata:
                new = new._replace(metadata=joined(old.metadata, new.metadata))
            is_same = old and old.content == new.content
            now.append(
                new._replace(id=old.id, serial=old.serial) if old and is_same else merger.adopt(new)
            )
            if old and old.id in home.turn_ids:
                home.turn_ids[now[-1].id] = home.turn_ids[old.id]
        self._writer.outcome.messages += len(now) - len(olds)

        following: defaultdict[int, list[History]] = defaultdict(list)
        last = -1
        for place, history in enumerate(home.histories):
            if place in own:
                last = own[place]
            elif stored and stored.stays(place):
                following[last].append(history)
        serials = {
            m.serial: now[new].serial for old, new in own.items() for m in home.histories[old]
        }
        home.histories = following[-1] + [
            h for at, m in enumerate(now) for h in ([m], *following[at])
        ]
        others = stored.others if stored else []
        home.metadata = joined(*(copy.metadata for copy in others), reading.transcript.metadata)
        home.altered = True

        self._keep_copies(home, others, serials)
        new_serials = {
            m.serial: now[at].serial for at, h in enumerate(reading.transcript.histories) for m in h
        }
        self._add_copies(home, reading, new_serials, sorted({*seen_by, self._imports.current}))
        return {Spot(index, place): message for place, message in enumerate(now)}

    def _add_copies(
        self, home: Transcript, reading: _Reading, serials: Mapping[int, int], imports: list[int]
    ) -> None:
        self.placed |= reading.arrivals.keys()
        arrivals = {self._arrivals[index].copy: index for index in reading.arrivals}
        for index in arrivals.values():
            arrival, held = self._arrivals[index], [serials[s] for s in reading.arrivals[index]]
            described = arrival.metadata, arrival.link_columns
            self._copies.append(Copy(home.row, arrival.copy, held, *described, imports))

    def _keep_copies(
        self, home: Transcript, held: Sequence[Copy], serials: Mapping[int, int]
    ) -> None:
        present = {message.serial for history in home.histories for message in history}
        for copy in held:
            if left := [s for old in copy.serials if (s := serials.get(old, old)) in present]:
                self._copies.append(copy._replace(serials=left))

    def _finish(
        self, stored: _Stored, moved: Mapping[str, moving.Target], *, is_taken: bool
    ) -> None:
        transcript, writer = stored.transcript, self._writer
        self._rows.append(transcript.row)
        key = transcript.key
        if not is_taken:  # its messages have gone to conversations that others became
            transcript.histories = [h for at, h in enumerate(stored.histories) if stored.stays(at)]
            transcript.altered = any(m.role in SPEAKERS for m in transcript.current)
            if transcript.altered:
                self._keep_copies(transcript, [*stored.others, *stored.stale], {})
            else:
                self._emptied.append(transcript.row)
                key = next((target.key for target in moved.values()), key)
        elif any(stored.stays(place) for place in stored.covered):
            left = {
                m.serial for at in stored.covered if stored.stays(at) for m in stored.histories[at]
            }
            parts = [c._replace(serials=[s for s in c.serials if s in left]) for c in stored.stale]
            self._keep_copies(transcript, parts, {})
        staying = moving.targets(transcript) if transcript.altered else {}
        move = self._moves[transcript.key] = Move(stored.turns, {**staying, **moved}, key)

        before = [history[-1].content for history in stored.histories]
        if before == [message.content for message in transcript.current]:
            writer.outcome.known += 1
            return
        writer.outcome.grown.add(transcript.row)
        writer.remark(Doubt.CORRECTED, transcript)
        if stored.turns.keys() - move.turns.keys():
            writer.remark(Doubt.SHORTENED, transcript)

    def _plan_rename(self, home: Transcript, arrival: PreparedConversation) -> None:
        home.source_id = arrival.source_id
        occurrence = self._writer.occurrences.take(arrival)
        self._renamed.append((home.row, arrival.identity, occurrence, arrival.source_id))

    def _rename(self) -> None:
        """Store the new identities, and reserve the old ones because their keys are still
        in use.
        """
        if not self._renamed:
            return
        new = """(SELECT unnest(?) AS id, unnest(?) AS identity, unnest(?) AS occurrence,
                         unnest(?::VARCHAR[]) AS source_id) AS new"""
        columns = [list(column) for column in zip(*self._renamed, strict=True)]
        changed = "c.conversation = new.id AND c.identity != new.identity"
        self._database.rows(
            f"""INSERT INTO set_aside SELECT c.identity, c.occurrence, 0, []
                FROM conversations c JOIN {new} ON {changed}""",
            columns,
        )
        self._database.rows(
            f"""UPDATE conversations c
                SET identity = new.identity, occurrence = new.occurrence, source_id = new.source_id
                FROM {new} WHERE {changed}""",
            columns,
        )
