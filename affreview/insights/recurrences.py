"""Finds the later turns that are likeliest to show each problem again, and queues them.

The queue holds a problem's likeliest turns of all, not those of each import. So an import adds a
turn only if it is more like the problem than those that people have read already. Once one has been
confirmed, the queue stays as it is until there are more logs, so that reading it comes to an end.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from affreview.inference.sentences import Codes, Floats, unpack
from affreview.insights import problems
from affreview.insights.problems import TURNS_FOR_A_CHECK, MergedFinding, Progress, Status
from affreview.insights.versions import Releases, by_version, load_releases
from affreview.records import Role, Side
from affreview.workspace import (
    conversations,
    detectors,
    recurrences,
    screeners,
    sentence_vectors,
    vectors,
)
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among, now
from affreview.workspace.detectors import Detector
from affreview.workspace.samples import RATED

_MOST_COMPARED_WITH = 50  # of a problem's findings
_MOST_DETECTED = 20
_USER_BESIDE_QUOTE = 0.3  # the weight of the user's words, where findings quote the reply
_SHORTLIST = 1_000  # turns that are compared in full


class _Turn(NamedTuple):
    conversation: int
    digest: int


@dataclass(frozen=True)
class _Pool:
    """The scanned replies that are late enough for any problem, with their sketches."""

    conversations: np.ndarray
    digests: np.ndarray
    sketches: list[vectors.Bits]  # by column; all zeros for a turn without a vector
    later: Mapping[int, np.ndarray]  # by problem: which rows are late enough for it

    def turns(self, rows: np.ndarray) -> list[_Turn]:
        return list(map(_Turn, self.conversations[rows].tolist(), self.digests[rows].tolist()))


def refresh(database: Database) -> None:
    """Bring the queue up to date. It returns at once if nothing that it rests on has changed."""
    with database.lock("recurrences"):
        if not recurrences.has_problems(database):
            return
        basis = _basis(database)
        earlier = {each for (each,) in database.rows("FROM recurrence_basis")}
        if basis in earlier:
            return
        followed = [
            each
            for each in problems.progress(database)
            if each.findings and each.status is not Status.WONT_FIX
        ]
        searches = _searches(database, followed) if followed else []
        # A confirmed turn becomes a finding, which would make room for another, and so on.
        settled = {
            each.progress.problem.number
            for each in searches
            if each.basis in earlier and each.progress.has_confirmed_recurrence
        }
        chosen = _find(database, [s for s in searches if s.progress.problem.number not in settled])
        _store(database, chosen, settled, [basis, *(each.basis for each in searches)])


def _basis(database: Database) -> str:
    [state] = database.rows(
        """SELECT (SELECT max(version) FROM problems), (SELECT max(version) FROM problem_findings),
                  (SELECT (count(*), bit_xor(digest)) FROM scores),
                  (SELECT count(*) FROM turn_vectors),
                  (SELECT list(detector || basis ORDER BY detector) FROM detector_runs)"""
    )
    return _hashed(state, detectors.load(database))


def _hashed(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


_Quoted = tuple[int, int] | None
"""What a finding quotes of its turn's reply."""


class _Search(NamedTuple):
    progress: Progress
    own: Mapping[_Turn, _Quoted]  # the turns of its findings
    pool: _Pool
    rows: np.ndarray  # of the pool, that are late enough for it
    detectors: list[Detector]
    basis: str  # changes with those turns, and with its detectors' names

    @property
    def has_own_detector(self) -> bool:
        return any(each.problem for each in self.detectors)


class _Vectors(NamedTuple):
    user: Floats
    reply: list[tuple[int, int, Codes]]  # each sentence's start, end and vector

    def sentences(self, quoted: _Quoted = None) -> Floats:
        first, last = quoted or (0, np.inf)
        codes = [codes for start, end, codes in self.reply if start < last and end > first]
        return unpack(np.array(codes)) if codes else np.zeros((1, len(self.user)), np.float32)


class _Choice(NamedTuple):
    progress: Progress
    turn: _Turn
    rank: int
    detected: bool


def _searches(database: Database, followed: Sequence[Progress]) -> list[_Search]:
    pool, searches = _load_pool(database, screeners.in_use(database).hash, followed), []
    for progress in followed:
        number, its_detectors = progress.problem.number, problems.detectors_of(database, progress)
        turns, is_later = _turns_of(database, progress.findings), pool.later[number]
        rows = np.flatnonzero(is_later & ~np.isin(pool.digests, [turn.digest for turn in turns]))
        own = dict(islice(turns.items(), _MOST_COMPARED_WITH if len(rows) else 0))
        logs = int(np.bitwise_xor.reduce(pool.digests[is_later]))
        basis = _hashed(number, logs, [each.name for each in its_detectors])
        searches.append(_Search(progress, _quotes(database, own), pool, rows, its_detectors, basis))
    return searches


def _find(database: Database, searches: Sequence[_Search]) -> list[_Choice]:
    model = screeners.in_use(database).hash
    ranked = [_by_detector(database, each) for each in searches]
    # Each load takes a pass over a large table, so all the problems share two.
    known = _load_vectors(database, model, [turn for each in searches for turn in each.own])
    shortlists = [
        []
        if search.has_own_detector and len(best) >= TURNS_FOR_A_CHECK
        else _shortlist(search, known)
        for search, best in zip(searches, ranked, strict=True)
    ]
    known |= _load_vectors(database, model, [turn for each in shortlists for turn in each])
    chosen = []
    for search, best, shortlist in zip(searches, ranked, shortlists, strict=True):
        similar = _by_similarity(shortlist, search.own, known)[:TURNS_FOR_A_CHECK]
        for rank, turn in enumerate(dict.fromkeys([*best, *similar]), 1):
            chosen.append(_Choice(search.progress, turn, rank, best.get(turn, False)))
    return chosen


def _load_pool(database: Database, model: str, followed: Sequence[Progress]) -> _Pool:
    version, releases = by_version(database), load_releases(database)
    parameters = {"model": model, **version.parameters}
    first_edits = "SELECT problem, min(edited_at) FROM problems GROUP BY problem"
    made = dict[int, datetime](database.rows(first_edits))

    def bind(value: object) -> str:
        parameters[name := f"p{len(parameters)}"] = value
        return f"${name}"

    def is_later(progress: Progress) -> str:
        """SQL for whether a reply is by the problem's bot, and came after its fix or its making."""
        sources = sorted({found.source for found in progress.findings})
        same_bot = f"list_contains({bind(sources)}, source)"
        if not (after := progress.problem.after_fix(releases)):
            return f"{same_bot} AND imported_at > {bind(made[progress.problem.number])}"
        if (versions := _versions_to_check(progress, releases)) is not None:
            return f"{same_bot} AND list_contains({bind(versions)}::VARCHAR[], version)"
        return f"""{same_bot} AND coalesce(time >= {bind(after.live_from)},
                                           imported_at >= {bind(after.marked_at)})"""

    later = {f"later{each.problem.number}": is_later(each) for each in followed}
    found = database.columns(
        f"""WITH replies AS (
                SELECT t.conversation, t.digest, t.time, c.source, c.imported_at,
                       {version.key} AS version
                FROM turns t JOIN conversations c USING (conversation) {version.joins}
                SEMI JOIN scores s ON s.digest = t.digest WHERE {RATED}),
            pool AS (
                SELECT conversation, digest,
                       {", ".join(f"coalesce({sql}, false) AS {n}" for n, sql in later.items())}
                FROM replies)
            SELECT pool.*, {", ".join(f"coalesce({c}, 0::UBIGINT) AS {c}" for c in vectors.COLUMNS)}
            FROM pool
            LEFT JOIN (FROM turn_vectors WHERE model = $model) USING (conversation, digest)
            WHERE {" OR ".join(later)} ORDER BY conversation, digest""",
        parameters,
    )
    return _Pool(
        found["conversation"],
        found["digest"],
        [found[column] for column in vectors.COLUMNS],
        {each.problem.number: found[name] for each, name in zip(followed, later, strict=True)},
    )


def _versions_to_check(progress: Progress, releases: Releases) -> list[str] | None:
    """Return the versions that show whether a fix worked, or None if time has to decide."""
    after, seen_in = progress.problem.after_fix(releases), {f.version for f in progress.findings}
    if not after or after.versions is None or not (after.versions or any(seen_in)):
        return None
    return releases.same_bot(after.versions, [progress.problem.fixed_in, *filter(None, seen_in)])


def _turns_of(database: Database, findings: Sequence[MergedFinding]) -> dict[_Turn, MergedFinding]:
    within = among("conversation", [found.conversation for found in findings])
    digests = dict[str, int](database.rows(f"SELECT id, digest FROM turns WHERE {within}"))
    return {_Turn(f.conversation, digests[f.opening_turn_id]): f for f in findings}


def _quotes(database: Database, findings: Mapping[_Turn, MergedFinding]) -> dict[_Turn, _Quoted]:
    quoted: dict[_Turn, _Quoted] = dict.fromkeys(findings)
    rows = [found.conversation for found in findings.values() if found.spans]
    for conversation in conversations.load(database, rows) if rows else ():
        for turn in conversation.turns:
            if found := findings.get(key := _Turn(conversation.row, turn.digest)):
                ranges = (turn.range_of(Role.ASSISTANT, span) for span in found.spans)
                quoted[key] = next(filter(None, ranges), None)
    return quoted


def _by_detector(database: Database, search: _Search) -> dict[_Turn, bool]:
    """Return the best later turns by the problem's detectors, and whether one fires on each.

    A problem's own detector also has the best guess at which other turns come closest.
    """
    if not search.detectors:
        return {}
    rows, digests, fired = database.columns(
        """SELECT conversation, digest, bool_or(fired) AS fires FROM detections
           WHERE (fired OR ?) AND list_contains(?, detector)
           GROUP BY ALL ORDER BY fires DESC, max(score) DESC, conversation, digest""",
        [search.has_own_detector, [each.name for each in search.detectors]],
    ).values()
    best = np.flatnonzero(np.isin(digests, search.pool.digests[search.rows]))[:_MOST_DETECTED]
    best = best[: max(TURNS_FOR_A_CHECK, fired[best].sum())]
    return {_Turn(int(rows[at]), int(digests[at])): bool(fired[at]) for at in best}


def _load_vectors(database: Database, model: str, turns: Sequence[_Turn]) -> dict[int, _Vectors]:
    """Return the vectors of the turns that the screener could read, by digest."""
    if not (users := vectors.of_turns(database, model, turns) if turns else {}):
        return {}
    replies = defaultdict(list)
    wanted = among("digest", list(users))
    for found in sentence_vectors.stream(database, model, Side.REPLY, wanted):
        extents = zip(found.starts.tolist(), found.ends.tolist(), found.codes, strict=True)
        for digest, sentence in zip(found.digests.tolist(), extents, strict=True):
            replies[digest].append(sentence)
    units = vectors.unit(vectors.stacked(users.values()))
    return {
        digest: _Vectors(user, replies[digest]) for digest, user in zip(users, units, strict=True)
    }


def _shortlist(search: _Search, known: Mapping[int, _Vectors]) -> list[_Turn]:
    """Among very many later turns, keep those in which the user says something similar."""
    pool, rows = search.pool, search.rows
    own = [known[turn.digest].user for turn in search.own if turn.digest in known]
    if own and len(rows) > _SHORTLIST:
        [sketch] = vectors.sketches_of(np.mean(own, 0)[None])
        distances = np.zeros(len(rows), np.int16)
        for column, word in zip(pool.sketches, sketch, strict=True):
            distances += np.bitwise_count(column[rows] ^ word)
        rows = rows[np.argsort(distances, stable=True)]
    return list(dict.fromkeys(pool.turns(rows[:_SHORTLIST])))


def _by_similarity(
    turns: Sequence[_Turn], own: Mapping[_Turn, _Quoted], known: Mapping[int, _Vectors]
) -> list[_Turn]:
    """Sort turns by how much they have of what sets the problem's own turns apart from them.

    The user's words and the reply's closest sentence count equally, unless the reply is quoted.
    Without the contrast, the greetings and closing lines that all replies share would decide.
    """
    ours, theirs = ([known[t.digest] for t in ts if t.digest in known] for ts in (own, turns))
    if not (ours and theirs):
        return list(turns)
    users = np.array([each.user for each in theirs])
    by_user = users @ (np.mean([each.user for each in ours], 0) - users.mean(0))
    replies = [each.sentences() for each in theirs]
    faulty = [known[t.digest].sentences(quoted) for t, quoted in own.items() if t.digest in known]
    apart = _mean_reply(faulty) - _mean_reply(replies)
    by_reply = np.array([(sentences @ apart).max() for sentences in replies])
    by_user, by_reply = ((each - each.mean()) / (each.std() or 1) for each in (by_user, by_reply))
    scores = by_reply + by_user * (_USER_BESIDE_QUOTE if any(own.values()) else 1)
    score_of = dict(zip((t for t in turns if t.digest in known), scores, strict=True))
    return sorted(turns, key=lambda turn: -score_of.get(turn, -np.inf))


def _mean_reply(replies: Sequence[Floats]) -> Floats:
    means = np.array([sentences.mean(0) for sentences in replies])
    mean: Floats = (means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-6)).mean(0)
    return mean


def _store(
    database: Database, chosen: Sequence[_Choice], settled: Collection[int], bases: Sequence[str]
) -> None:
    """Replace the queue's unread turns. Those that were read stay, as they are the evidence."""
    version = by_version(database)
    within = among("t.conversation", [choice.turn.conversation for choice in chosen])
    turns = {
        digest: (turn_id, its_version)
        for digest, turn_id, its_version in database.rows(
            f"""SELECT t.digest, t.id, {version.key}
                FROM turns t JOIN conversations c USING (conversation) {version.joins}
                WHERE {within}""",
            version.parameters,
        )
    }
    with database.writing(Topic.PROBLEMS):
        read = {(turn.problem, turn.turn_id) for turn in recurrences.load(database) if turn.verdict}
        before = {(row[0], row[2]): row for row in database.rows("FROM likely_recurrences")}
        rows = {key: row for key, row in before.items() if key in read or key[0] in settled}
        for progress, turn, rank, detected in chosen:
            turn_id, its_version = turns[turn.digest]
            key = progress.problem.number, turn_id
            queued_at = before[key][-1] if key in before else now()
            about = rank, detected, progress.tags[0], its_version, queued_at
            rows[key] = key[0], turn.conversation, turn_id, *about
        database.rows("DELETE FROM likely_recurrences; DELETE FROM recurrence_basis")
        database.append("likely_recurrences", list(rows.values()))
        database.append("recurrence_basis", [(basis,) for basis in bases])
