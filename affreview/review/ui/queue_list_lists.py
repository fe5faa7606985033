"""The lists that the queue can show, and how each is fetched, a step at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from itertools import islice
from typing import Any, NamedTuple

from affreview.records import Flag, Place
from affreview.review import batch
from affreview.review.batch import Batch
from affreview.workspace import listing
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.listing import Places, Summary
from affreview.workspace.view_model_showing import Showing

BATCH, RISK, MIXED, ALL, PICKED = "batch", "risk", "mixed", "all", "picked"
MISREAD, UNSCREENED = "misread", "unscreened"

TITLES = {
    BATCH: "Today's batch",
    RISK: "Unread risk",
    MIXED: "Mixed emotions",
    ALL: "All turns",
    MISREAD: "Likely misreads",
    UNSCREENED: "Not screened",
}
TITLES_IN_A_PACK = {BATCH: "Assigned to you", ALL: "All turns"}
PRESETS = {
    RISK: Filter(flag=Flag.RISK, unread=True),
    MIXED: Filter(flag=Flag.MIXED),
    MISREAD: Filter(flag=Flag.MISREAD, as_learnt=True),
    UNSCREENED: Filter(unscreened=True, unread=True),
}

PAGE = 100


class Listed(NamedTuple):
    places: Places
    lines: Mapping[Place, Summary]
    whole: bool
    batch: Batch | None = None


def narrowed(base: Filter, by: Filter) -> Filter:
    """A list's own conditions, with those of the reviewer's that it leaves open."""
    everything = Filter()
    unset = [f.name for f in fields(base) if getattr(base, f.name) == getattr(everything, f.name)]
    return replace(
        replace(base, **{name: getattr(by, name) for name in unset}),
        since=max(filter(None, (base.since, by.since)), default=None),
        until=min(filter(None, (base.until, by.until)), default=None),
        metadata=base.metadata + by.metadata,
    )


def todays(
    database: Database, showing: Showing, seen: frozenset[int], **options: Any
) -> Iterator[Listed]:
    """`seen` are conversations whose flags have been shown, and so cannot be read blind."""
    today = batch.todays(database, showing.reviewer, **options)
    rows = [place.conversation for place in today.places]
    lines = replace(showing, blind=today.blind - seen).lines(database, rows)
    yield Listed(today.places, lines, True, today)


def assigned(database: Database, showing: Showing) -> Iterator[Listed]:
    """All of a pack is assigned. It comes whole, so that the count of what is done is right."""
    *_, (places, _) = listing.places(database, Filter())
    lines = showing.lines(database, [place.conversation for place in places])
    yield Listed(places, lines, True)


def matching(database: Database, showing: Showing, chosen: Filter) -> Iterator[Listed]:
    lines: dict[Place, Summary] = {}
    for places, whole in listing.places(database, chosen):
        rows = [place.conversation for place in islice(places, PAGE) if place not in lines]
        lines = lines | (showing.lines(database, rows) if rows else {})
        yield Listed(places, lines, whole)
