"""Works out what an erasure request covers, without changing anything."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from affreview.errors import ReviewError
from affreview.importing import tombstones, tombstones_fingerprints
from affreview.importing.tombstones import Cutoff, Tombstones
from affreview.importing.tombstones_fingerprints import USER_FIELD, Fingerprint, mark
from affreview.lab import store
from affreview.workspace import conversations
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION


@dataclass(frozen=True, slots=True)
class Selection:
    """What to erase. Set exactly one field. An id may be given as its pseudonym."""

    conversation: str | None = None  # its id or key
    user: str | None = None
    before: date | None = None  # conversations that began before this day, in UTC

    @property
    def kind(self) -> str:
        return "date" if self.before else "user" if self.user else "conversation"


@dataclass
class Plan:
    gone: list[Fingerprint] = field(default_factory=list)  # all that is to be erased
    cutoffs: list[Cutoff] = field(default_factory=list)
    already: list[Fingerprint] = field(default_factory=list)  # erased before
    copies: int = 0  # how many of `gone` are duplicates from another source or format
    simulated: int = 0  # made from them in the stress lab
    running_past: int = 0  # that began before the date and went on after it
    undated: int = 0  # that stay, since nothing says that they are older than the date

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(each.key for each in self.gone))


def plan(database: Database, selection: Selection) -> Plan:
    with database.snapshot():
        made = Plan()
        if selection.before:
            rows = _before(database, selection.before, made)
        elif selection.user:
            rows = _of_user(database, selection.user, made)
        else:
            rows = _named(database, selection.conversation or "", made)
        made.gone += tombstones_fingerprints.of_stored(database, rows)
        if made.gone:
            _add_copies(database, rows, made)
            derived = conversations.rows_of(database, store.made_from(database, made.keys))
            made.gone += tombstones_fingerprints.of_stored(database, derived)
            made.simulated = len(derived)
        return made


def _named(database: Database, reference: str, made: Plan) -> list[int]:
    if (row := conversations.row_of(database, reference)) is not None:
        return [row]
    id_ = mark(database, reference)
    made.gone = [
        f for f in tombstones_fingerprints.removed(database) if reference == f.key or id_ == f.id
    ]
    made.already = [f for f in tombstones.erased(database) if reference == f.key or id_ == f.id]
    if not (made.gone or made.already):
        raise conversations.unknown(reference)
    return []


def _of_user(database: Database, reference: str, made: Plan) -> list[int]:
    user_id = f"(metadata->>'{USER_FIELD}')"
    user = conversations.unmasked_id(database, reference, user_id)
    found = database.rows(f"SELECT conversation FROM conversations WHERE {user_id} = ?", [user])
    own = mark(database, user)
    made.gone = [each for each in tombstones_fingerprints.removed(database) if each.user == own]
    made.already = [each for each in tombstones.erased(database) if each.user == own]
    if not (found or made.gone or made.already):
        raise ReviewError(f"No conversation has the {USER_FIELD} {reference!r}.")
    made.cutoffs = [] if made.already and not (found or made.gone) else [Cutoff(own, _now())]
    return sorted(row for (row,) in found)


def _before(database: Database, day: date, made: Plan) -> list[int]:
    if day > datetime.now(UTC).date() + timedelta(days=1):
        raise ReviewError(f"{day} is still to come, so everything would be erased. Check the date.")
    limit = int(datetime.combine(day, time(), UTC).timestamp()) * 1_000_000

    def is_older(found: Fingerprint) -> bool:
        return found.source is not None and (found.began or found.imported or limit) < limit

    spans = database.rows(
        f"""SELECT conversation, epoch_us(min(time)), epoch_us(max(time)), epoch_us(imported_at)
            FROM conversations JOIN messages USING (conversation) WHERE {PRODUCTION}
            GROUP BY conversation, imported_at ORDER BY 1"""
    )
    made.gone = list(filter(is_older, tombstones_fingerprints.removed(database)))
    made.already = list(filter(is_older, tombstones.erased(database)))
    made.cutoffs = [Cutoff(None, min(limit, _now()))]
    made.running_past = sum(1 for _, began, ended, _ in spans if began and began < limit <= ended)
    made.undated = sum(1 for _, began, _, imported in spans if not began and imported >= limit)
    return [row for row, began, _, imported in spans if (began or imported) < limit]


def _add_copies(database: Database, rows: Sequence[int], made: Plan) -> None:
    """Add duplicates of the chosen conversations to the plan.

    Also narrow each `telling` list to the lines that no other user in the workspace has said.
    """
    chosen, keys = set(rows), set(made.keys)
    signs = {sign for each in made.gone for sign in (each.id, *each.telling)} - {None}

    def is_alike(other: Fingerprint) -> bool:
        return other.key not in keys and not signs.isdisjoint((other.id, *other.telling))

    others = [row for row in tombstones_fingerprints.all_rows(database) if row not in chosen]
    alike = list(filter(is_alike, tombstones_fingerprints.of_stored(database, others)))
    sayers = Counter((line, other.series) for other in alike for line in set(other.telling))
    common = {line for (line, _), count in sayers.items() if count > 1}

    def narrowed(each: Fingerprint, itself: int = 0) -> Fingerprint:
        own = (x for x in each.telling if x not in common and sayers[x, each.series] <= itself)
        return each._replace(telling=list(own))

    made.gone = [narrowed(each) for each in made.gone]
    known = Tombstones(made.gone)
    copies = [
        narrowed(other, itself=1)
        for other in alike
        if any(original.series != other.series for original in known.originals(other))
    ]
    made.copies = len(copies)
    earlier = filter(is_alike, tombstones_fingerprints.removed(database))
    made.gone += [*copies, *(narrowed(each) for each in earlier if known.originals(each))]


def _now() -> int:
    return int(datetime.now(UTC).timestamp() * 1_000_000)


def extent(database: Database, keys: Sequence[str]) -> tuple[dict[str, int], int, int]:
    """Count the conversations by source, their messages, and their items of review work."""
    with database.snapshot():
        wanted = among("conversation", conversations.rows_of(database, keys))
        sources = f"SELECT source, count(*) FROM conversations WHERE {wanted} GROUP BY 1 ORDER BY 1"
        work = """SELECT count(DISTINCT (kind, subject, reviewer)) FROM events
                  WHERE conversation_key IN (SELECT unnest(?::VARCHAR[]))"""
        return (
            dict(database.rows(sources)),
            database.value(f"SELECT count(*) FROM messages WHERE {wanted}"),
            database.value(work, [keys]),
        )
