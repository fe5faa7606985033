"""Saves detectors, applies them to the workspace, and counts what they have found."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affreview.detectors import lessons, sharing, whole_replies
from affreview.detectors.lessons import Accuracy, Lesson
from affreview.detectors.scoring import Result, Scorer
from affreview.errors import ReviewError
from affreview.jobs import JobContext, Progress
from affreview.masking.masker import UNMASKED
from affreview.safety import rules
from affreview.wording import counted
from affreview.workspace import (
    codebook,
    detectors,
    masking,
    rule_backlog,
    screeners,
    sentence_vectors,
)
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among, trim_cache
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import PRODUCTION, READ
from affreview.workspace.standing import STANDING

_CONVERSATIONS_PER_COMMIT = 5_000  # so that a reviewer's action never waits long


def replace_all(database: Database, new: Sequence[Detector]) -> None:
    """Store these detectors, and drop the matches of those that have changed or gone."""
    sharing.check_together(new)
    old = detectors.load(database)
    gone = {each.name for each in old} - {each.name for each in new}
    for rule in rules.load(database):
        if rule.when.detector in gone:
            raise ReviewError(
                f"The escalation rule “{rule.name}” uses the detector “{rule.when.detector}”. "
                "Change that rule first."
            )
    if list(new) == old:
        return
    outdated = [[each.name for each in old if each not in new]]
    with database.writing(Topic.DETECTIONS):
        for table in ("detections", "detector_runs"):
            database.rows(
                f"DELETE FROM {table} WHERE list_contains(?::VARCHAR[], detector)", outdated
            )
    detectors.store(database, new)


def save(database: Database, detector: Detector, *, is_new: bool) -> Detector:
    """Add a detector, or replace the one of its name. Returns it as stored."""
    detector, known = sharing.checked(detector), detectors.load(database)
    if is_new or all(each.name != detector.name for each in known):
        replace_all(database, [*known, detector])
    else:
        replace_all(database, [detector if each.name == detector.name else each for each in known])
    return detector


def remove(database: Database, name: str) -> None:
    """Its answers are kept, and teach a later detector of the same name."""
    replace_all(database, [each for each in detectors.load(database) if each.name != name])


def load_file(database: Database, file: Path, *, keep_others: bool = False) -> str:
    """Put a file's detectors in place of the workspace's, and say what that did."""
    loaded, notices = sharing.from_file(file, codebook.load(database))
    known = {each.name: each for each in detectors.load(database)}
    new = [
        replace(each, problem=known.pop(each.name).problem) if each.name in known else each
        for each in loaded
    ]
    replace_all(database, [*known.values(), *new] if keep_others else new)
    if known and not keep_others:
        notices.append(f"Removed: {', '.join(known)}.")
    if unaided := [e.name for e in new if not (e.phrases or e.examples or e.tag)]:
        notices.append(f"Only a scan with a judge can apply: {', '.join(unaided)}.")
    return " ".join(
        [f"Saved {counted(len(new), 'detector')}. The next scan applies them.", *notices]
    )


def as_text(database: Database, *, mask: bool = False) -> str:
    masker = masking.masker(database) if mask else UNMASKED
    return sharing.as_text(detectors.load(database), codebook.load(database), masker)


def update(database: Database, job: JobContext, *, spare_cores: int = 0) -> None:
    """Finish a scan: read the rest of what the detectors need, and apply them."""
    needs_vectors = (
        each
        for each in detectors.load(database)
        if each.examples or each.tag or lessons.load_answers(database, each)
    )
    for side in sorted({each.side for each in needs_vectors}):
        whole_replies.read(database, job, side, spare_cores=spare_cores)
    apply(database, job)


def apply(database: Database, job: JobContext | None = None) -> bool:
    """Score the turns with each detector whose inputs have changed. True if there was one."""
    job, applied = job or JobContext(), False
    if not (known := detectors.load(database)):
        return False
    last_runs: dict[str, str] = dict(database.rows("SELECT detector, basis FROM detector_runs"))
    with Scorer(database) as scorer:
        for detector in sorted(known, key=lambda each: each.side):
            answered = lessons.from_answers(database, lessons.load_answers(database, detector))
            taught = lessons.combined(lessons.from_findings(database, detector), answered)
            basis = _basis(database, detector, taught)
            if basis != last_runs.get(detector.name) and not job.stop.is_set():
                job.report(Progress(f"Applying the detector {detector.name}"))
                _store(database, detector, scorer.score(detector, taught), basis)
                applied = True
    return applied


def _basis(database: Database, detector: Detector, taught: Sequence[Lesson]) -> str:
    screener = screeners.in_use(database).hash
    inputs = database.rows(
        """SELECT count(*), bit_xor(hash(conversation, digest)),
                  (SELECT count(*) FROM turn_vectors), (SELECT count(*) FROM detector_judgements),
                  (SELECT count(*) FROM exchange_vectors WHERE ?) FROM turns""",
        [bool(taught)],
    )
    read = sentence_vectors.count(database, screener, detector.side)
    return hashlib.sha256(repr((detector, taught, screener, inputs, read)).encode()).hexdigest()


def _store(database: Database, detector: Detector, result: Result, basis: str) -> None:
    import pyarrow as pa

    if detector not in detectors.load(database):
        return  # it was edited or removed meanwhile
    index, rows = result.side_index, np.flatnonzero(result.checked)
    rows = rows[np.argsort(index.conversations[rows], kind="stable")]
    in_order = index.conversations[rows]
    for first in range(0, database.last_row() + 1, _CONVERSATIONS_PER_COMMIT):
        stretch = range(first, first + _CONVERSATIONS_PER_COMMIT)
        some = rows[slice(*in_order.searchsorted([stretch.start, stretch.stop]))]
        starts = result.starts[some].astype(np.int32)
        database.give_way()
        with database.writing():
            database.rows(
                f"DELETE FROM detections WHERE detector = ? AND {among('conversation', stretch)}",
                [detector.name],
            )
            database.append_columns(
                "detections",
                [
                    pa.repeat(detector.name, len(some)),
                    *(index.conversations[some], index.digests[some]),
                    *(result.scores[some].astype(np.float32), result.fired[some]),
                    pa.array(starts, mask=starts < 0),
                ],
            )
            rule_backlog.note(
                database, np.unique(index.conversations[some[result.fired[some]]]).tolist()
            )
    with database.writing(Topic.DETECTIONS):
        database.rows("DELETE FROM detector_runs WHERE detector = ?", [detector.name])
        database.append("detector_runs", [(detector.name, basis)])
    trim_cache(database)


class Tally(NamedTuple):
    """What a detector has found among the logged turns."""

    detector: str
    matches: int
    unread: int  # matches that have no verdict
    unchecked: int  # turns that it has not been applied to
    accuracy: Accuracy
    needs_scan: bool  # a scan would check those, with no help from a judge or a finding


def tallies(database: Database, since: date | None = None) -> list[Tally]:
    """With `since`, count the turns from that day on, and those with no date."""
    found = []
    for detector in detectors.load(database):
        [counts] = database.rows(
            f"""WITH {STANDING}
                SELECT count(*) FILTER (fired), count(*) FILTER (fired AND NOT {READ}),
                       count(*) FILTER (fired IS NULL)
                FROM turns
                LEFT JOIN (FROM detections WHERE detector = ?) USING (conversation, digest)
                WHERE {PRODUCTION} AND coalesce(time >= ?::DATE, true)""",
            [detector.name, since],
        )
        matches, unread, unchecked = counts
        accuracy = Accuracy.of(lessons.load_answers(database, detector))
        needs_scan = bool(unchecked and (detector.phrases or detector.examples))
        found.append(Tally(detector.name, matches, unread, unchecked, accuracy, needs_scan))
    return found
