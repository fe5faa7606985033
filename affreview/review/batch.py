"""Today's batch: as many turns as fit the reviewer's time, and where each reviewer left off."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import mean
from typing import Any

from affreview.records import Flag, ScanStatus, TurnRef
from affreview.review import sampling
from affreview.workspace import events, listing, recurrences, samples
from affreview.workspace.database import Database
from affreview.workspace.listing import Candidate, Summary, TurnRefs


def recall_bookmark(database: Database, reviewer: str, name: str) -> Any:
    found = database.rows(
        "SELECT value FROM bookmarks WHERE reviewer = ? AND name = ?", [reviewer, name]
    )
    return json.loads(found[0][0]) if found else None


def remember_bookmark(database: Database, reviewer: str, name: str, value: Any) -> None:
    with database.writing():
        database.rows("DELETE FROM bookmarks WHERE reviewer = ? AND name = ?", [reviewer, name])
        database.rows(
            "INSERT INTO bookmarks VALUES (?, ?, ?)",
            [reviewer, name, json.dumps(value, default=str)],
        )


# The daily review batch: as many turns as fit the reviewer's time.
#
# Most are flagged turns. One share comes from the random sample and is reviewed blind. Another goes
# to turns that could not be screened, which no flag would bring up, and another to the
# matches of the team's detectors.

SHARES = {Flag.RISK: 0.4, Flag.MISREAD: 0.5, Flag.MIXED: 0.1}
"""Of the flagged part, most urgent first. What a flag cannot fill passes on in this order."""

UNSCREENED_SHARE = 0.15
RECURRENCE_SHARE = 0.25
DETECTORS_SHARE = 0.2

DEFAULT_MINUTES = 30

_USUAL_PACE = 30.0  # seconds a turn, until the reviewer's own pace is known
_FASTEST_PACE = 10.0
_BREAK = 300.0  # a longer gap between verdicts was not spent reviewing
_GAPS_FOR_A_PACE = 30


@dataclass(frozen=True, slots=True)
class Batch:
    minutes: int
    turn_ids: tuple[str, ...]
    places: TurnRefs
    blind: frozenset[int] = frozenset()  # conversations in which no flag or answer may be shown


def pace(database: Database, reviewer: str) -> float:
    """Estimate the reviewer's seconds per turn from their recent verdicts."""
    gaps = [gap for gap in events.seconds_between_verdicts(database, reviewer, 300) if gap < _BREAK]
    return max(mean(gaps), _FASTEST_PACE) if len(gaps) >= _GAPS_FOR_A_PACE else _USUAL_PACE


def todays(
    database: Database,
    reviewer: str,
    *,
    minutes: int | None = None,
    another: bool = False,
    current: int | None = None,
    today: date | None = None,
) -> Batch:
    """Return the reviewer's batch for today, updated with the latest scan results.

    Conversations that have been started keep their place, as does everything down to `current`. The
    rest is chosen again, so a batch begun during a scan still ends with the best turns found.
    """
    day = str(today or date.today())
    saved = recall_bookmark(database, reviewer, "batch") or {}
    minutes = minutes or saved.get("minutes", DEFAULT_MINUTES)
    ongoing = saved if saved.get("day") == day and not another else {}
    seconds = ongoing.get("pace") or pace(database, reviewer)
    size = max(1, round(minutes * 60 / seconds))

    earlier = listing.locate(database, ongoing.get("turns", []))
    order = [candidate.place.conversation for candidate in earlier]
    lines = listing.summaries(database, order)
    begun = {place.conversation for _, place in earlier if lines[place].is_read}
    if current in order:
        begun.update(order[: order.index(current) + 1])
    kept = [candidate for candidate in earlier if candidate.place.conversation in begun]
    kept_rows = {candidate.place.conversation for candidate in kept}
    kept_blind = kept_rows & set(ongoing.get("blind", []))
    in_sight = [lines[c.place] for c in kept if c.place.conversation not in kept_blind]
    fresh, sampled = _choose(database, size, kept, in_sight)
    chosen = by_conversation([*kept, *fresh])

    # A conversation started with its flags visible cannot become blind, and risk is never hidden.
    blind = kept_blind | ({candidate.place.conversation for candidate in sampled} - kept_rows)
    blind -= samples.with_unread_risk(database, sorted(blind))

    where = [[turn_id, place.conversation] for turn_id, place in chosen]
    state = {"day": day, "minutes": minutes, "pace": seconds, "turns": where}
    state["blind"] = sorted(blind)
    if state != saved:
        remember_bookmark(database, reviewer, "batch", state)
    places: list[TurnRef] = [candidate.place for candidate in chosen]
    rows, turns = [p.conversation for p in places], [p.turn for p in places]
    turn_ids = tuple(turn_id for turn_id, _ in chosen)
    return Batch(minutes, turn_ids, TurnRefs(rows, turns), frozenset(blind))


def _choose(
    database: Database, size: int, kept: Sequence[Candidate], kept_lines: Sequence[Summary]
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the turns to follow `kept`, and those among them that come from the sample.

    `kept_lines` leaves out what was kept of the sample. Risk comes first, then likely recurrences
    of problems, unscreened turns, the sample in its own random order, detectors' matches and the
    other flags. Room that flags leave goes to unscreened turns, matches and then the sample.
    """
    share = sampling.share(database)
    waiting = [c for c in sampling.waiting(database) if c not in kept] if share else []
    due = min(max(1, round(size * share)), size - 1) - (len(kept) - len(kept_lines))
    reserved = waiting[: max(0, min(due, size - len(kept)))]

    # A sampled turn waits for its blind review, unless it is at risk.
    held, depth = set(waiting), size + len(kept) + min(len(waiting), 2 * size)
    again = _recurrences(database, size, kept, held)[: max(0, size - len(reserved) - len(kept) - 1)]
    kept = [*kept, *again]
    ranked = {flag: listing.best_unread(database, flag, depth) for flag in SHARES}
    for flag in (Flag.MISREAD, Flag.MIXED):
        ranked[flag] = [candidate for candidate in ranked[flag] if candidate not in held]
    at_risk = set(ranked[Flag.RISK])
    spoken_for = held.union(kept, *ranked.values())
    unscreened = [c for c in listing.unread_unscreened(database, depth) if c not in spoken_for]
    room = size - len(reserved)
    owed = min(_unscreened_due(size, kept_lines), len(unscreened), room - max(1, len(kept)))
    matches = [
        c for c in listing.unread_matches(database, depth) if c not in held and c not in kept
    ]
    for_matches = max(1, round(size * DETECTORS_SHARE)) - sum(bool(k.detected) for k in kept_lines)
    room -= max(0, owed)
    matched = matches[: max(0, min(for_matches, room - max(1, len(kept))))]

    kept_flags = [
        [Flag.MISREAD, *line.flags] if line.brought_in else line.flags for line in kept_lines
    ]
    flagged = fill(room, [*kept, *matched], kept_flags, ranked)[len(kept) :]
    room = size - len(reserved) - len(kept) - len(flagged)
    unscreened = [c for c in unscreened if c not in matched][: max(0, room)]
    spare = [c for c in matches if c not in flagged and c not in unscreened]
    flagged += spare[: max(0, room - len(unscreened))]
    room = max(0, size - len(kept) - len(flagged) - len(unscreened))
    sampled = [candidate for candidate in waiting if candidate not in flagged][:room]

    urgent = [candidate for candidate in flagged if candidate in at_risk]
    others = [candidate for candidate in flagged if candidate not in at_risk]
    return [*urgent, *again, *unscreened, *sampled, *others], sampled


def _recurrences(
    database: Database, size: int, kept: Sequence[Candidate], held: set[Candidate]
) -> list[Candidate]:
    """Return the unread likely recurrences that their share of the batch still has room for."""
    queued = {Candidate(t.turn_id, t.place): t.verdict for t in recurrences.load(database)}
    due = max(1, round(size * RECURRENCE_SHARE)) - len(queued.keys() & set(kept))
    unread = [c for c, verdict in queued.items() if not (verdict or c in held or c in kept)]
    return unread[: max(0, due)]


def _unscreened_due(size: int, kept_lines: Sequence[Summary]) -> int:
    had = sum(line.status in (ScanStatus.OTHER_LANGUAGE, ScanStatus.FAILED) for line in kept_lines)
    return max(1, round(size * UNSCREENED_SHARE)) - had


def fill(
    size: int,
    kept: Sequence[Candidate],
    kept_flags: Sequence[Sequence[Flag]],
    ranked: Mapping[Flag, Sequence[Candidate]],
) -> list[Candidate]:
    """Return `kept`, then each flag's best turns up to its share, most urgent flag first."""
    taken = set(kept)
    picks: dict[Flag, list[Candidate]] = {flag: [] for flag in SHARES}
    counted_under = [next((f for f in SHARES if f in flags), None) for flags in kept_flags]

    def take(flag: Flag, limit: int) -> None:
        for candidate in ranked[flag]:
            if len(taken) >= size or len(picks[flag]) >= limit:
                return
            if candidate not in taken:
                taken.add(candidate)
                picks[flag].append(candidate)

    for flag, share in SHARES.items():
        take(flag, max(1, round(size * share)) - counted_under.count(flag))
    for flag in SHARES:
        take(flag, size)
    return [*kept, *(candidate for flag in SHARES for candidate in picks[flag])]


def by_conversation(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Group candidates by conversation, in order of first appearance, and then by turn."""
    order: dict[int, int] = {}
    for candidate in candidates:
        order.setdefault(candidate.place.conversation, len(order))
    return sorted(candidates, key=lambda c: (order[c.place.conversation], c.place.turn))
