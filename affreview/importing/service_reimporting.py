"""The stage of an import that corrects what version 0.1.0 stored from the same files.

Conversations that read differently now are held back until all those files have been read, since
one that was stored may have become several, or several one.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from affreview.importing.matching.matcher import rows_with_copies
from affreview.importing.prepared import Arrival
from affreview.importing.repair import outdated
from affreview.importing.repair.outdated import Group, OutdatedFiles
from affreview.importing.repair.rereading import Correction, Imports
from affreview.importing.writer import Intake
from affreview.importing.writer_batch_writer import Remark
from affreview.wording import counted
from affreview.workspace.database import Database

_AT_ONCE = 500  # groups of conversations in a transaction, which holds up a reviewer
_HELD_UNCHANGED = 100_000  # messages


class Reimport:
    def __init__(
        self,
        database: Database,
        source: str,
        intake: Intake,
        files: OutdatedFiles,
        paths: Sequence[Path],
    ) -> None:
        self._database, self._source, self._intake = database, source, intake
        self._files, self._paths = files, paths
        self._earlier = files.imports_of(paths)
        self._doubled = files.doubled_rows(files.stale_rows(self._earlier))
        self._held: list[Arrival] = []
        self._batches: list[tuple[int, range, list[int]]] = []  # its file, those held, all copies
        self._placed: set[int] = set()
        self._unchanged: set[int] = set()  # copies
        self._messages = 0

    def hold_changed(self, batch: Sequence[Arrival], file_number: int) -> list[Arrival]:
        """Hold arrivals back for correction, and return those that can be imported now.

        Unchanged ones are held back too while memory allows, since another page or folder of the
        export may belong to one.
        """
        copies = [arrival.copy for arrival in batch]
        rows = rows_with_copies(self._database, copies)
        same = {copy for copy in copies if rows[copy] and self._doubled.isdisjoint(rows[copy])}
        self._unchanged |= same
        self._messages += sum(arrival.size for arrival in batch)
        passed = same if self._messages > _HELD_UNCHANGED else set()
        start = len(self._held)
        self._held += (arrival for arrival in batch if arrival.copy not in passed)
        self._batches.append((file_number, range(start, len(self._held)), copies))
        return [arrival for arrival in batch if arrival.copy in passed]

    def correct(self, number: int, unread: Sequence[Path]) -> list[Remark]:
        """Correct stored conversations as part of import `number`. Call outside any transaction."""
        database, files, remarks = self._database, self._files, []
        identical = files.read_whole(set(self._paths) - set(unread))
        imports = Imports(number, files.numbers, self._earlier, identical)
        rows = files.stale_rows(self._earlier) if self._held else []
        groups = [g for g in outdated.groups(database, rows, self._held) if not self._is_right(g)]
        for start in range(0, len(groups), _AT_ONCE):
            with database.numbering:
                correction = Correction(database, self._source, self._held, imports)
                remarks += self._intake.count(correction.run(groups[start : start + _AT_ONCE]))
            self._placed |= correction.placed
        return remarks

    def _is_right(self, group: Group) -> bool:
        """Return whether the group reads exactly as before, with no stored conversation
        left over.
        """
        copies = [self._held[index].copy for index in group.arrivals]
        return len(group.rows) <= len(copies) and self._unchanged.issuperset(copies)

    def remaining(self) -> Iterator[list[Arrival]]:
        """Yield the batches of arrivals that corrected nothing, to be imported as usual."""
        for _, grouped in groupby(self._batches, key=lambda batch: batch[0]):
            _, held, copies = zip(*grouped, strict=True)
            left = [[self._held[at] for at in each if at not in self._placed] for each in held]
            if any(left):
                settled = {c for each in copies for c in each} - {a.copy for b in left for a in b}
                stored = rows_with_copies(self._database, list(settled))
                self._intake.begin_file(row for rows in stored.values() for row in rows)
                yield from filter(None, left)

    def finish(self, number: int, unread: Sequence[Path]) -> list[str]:
        """Return notices about conversations that were not found again. Call within a
        transaction.
        """
        read = set(self._paths) - set(unread)
        self._files.note_corrected(read, number)
        counts = self._files.count_unmatched(self._files.read_whole(read), number)
        return [
            f"Import {earlier} holds {counted(count, 'conversation')} that version 0.1.0 read "
            "from these files, and that they no longer give. Remove that import to drop them."
            for earlier, count in counts
        ]
