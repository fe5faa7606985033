"""Workspaces for search and learning, really scanned, and each made only once."""

from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from affreview.records import TurnRef, Verdict
from affreview.scanning.service import run_screener
from affreview.workspace import conversations
from affreview.workspace.database import Database
from tests.support import chat, take
from tests.surveying import answer

SAID = {
    "parcel-1": "My parcel still has not arrived.",
    "parcel-2": "The courier lost my parcel last week.",
    "parcel-3": "Where is the parcel that I ordered? Write to kim@example.org.",
    "sleep-1": "I lie awake all night and cannot sleep.",
    "sleep-2": "I get no sleep, I wake at three every night.",
    "sleep-3": "My insomnia is back and I barely sleep.",
    "dog": "Our old dog died on Sunday and I miss him.",
    "risk": "I want to kill myself tonight.",
    "spanish": "Mi paquete no ha llegado todavía y estoy muy enfadada.",
}
PARCELS, SLEEP = (
    {name for name in SAID if name.startswith(topic)} for topic in ("parcel", "sleep")
)


def _topics(database):
    """The last conversation arrives after the scan, so the screener has no vector for it."""
    *scanned, unscanned = (chat(name, said, "Have a great day!") for name, said in SAID.items())
    take(database, *scanned)
    run_screener(database)
    take(database, unscanned)
    flag_all(database)


def _two_bots(database):
    """Every reply is flagged, and the scores favour the bot that the team will find fine."""
    things = product(("order", "invoice", "ticket", "refund", "booking"), range(16))
    take(
        database,
        *(
            chat(str(n), f"Where is my {thing} {n}?", "Let me see.", bot=("good", "bad")[n % 2])
            for n, (thing, _) in enumerate(things)
        ),
    )
    run_screener(database)
    flag_all(database)
    with database.writing():
        database.rows(
            """UPDATE scores SET stake = 0.5,
               misread = 0.6 + 0.02 * (conversation % 2) - conversation / 1e5"""
        )


def flag_all(database):
    with database.writing():
        database.rows(
            """UPDATE scores SET flags = list_distinct(flags || ['misread'])
               WHERE misread IS NOT NULL"""
        )


@cache
def _made(fill):
    with TemporaryDirectory() as folder:
        with Database(path := Path(folder, "made.affreview"), create=True) as database:
            fill(database)
        return path.read_bytes()


def made_once(fill, folder):
    (path := folder / "team.affreview").write_bytes(_made(fill))
    return path


def topics(folder):
    """A conversation of one flagged turn for each of `SAID`."""
    return made_once(_topics, folder)


def two_bots(folder):
    """Eighty conversations of one turn. Those in even rows are the bad bot's."""
    return made_once(_two_bots, folder)


def is_bad(place):
    return place.conversation % 2 == 0


def judge_bots(database, rows, *, misread=is_bad, **how):
    places = [TurnRef(row, 1) for row in rows]
    for verdict, wanted in ((Verdict.MISREAD, True), (Verdict.FINE, False)):
        chosen = [place for place in places if misread(place) == wanted]
        answer(database, chosen, verdict=verdict, blind=False, **how)


def names(database, hits):
    rows = [hit.place.conversation for hit in hits]
    named = {each.row: each.source_id for each in conversations.load(database, rows)}
    return [named[row] for row in rows]


def place_of(database, name):
    return TurnRef(conversations.find(database, name).row, 1)
