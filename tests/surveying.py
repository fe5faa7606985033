"""Made-up logs in which the truth is known, and a reviewer who reads their sample without error."""

import random
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from affreview.records import Assessment, Flag, ScanStatus, TurnRef, Verdict
from affreview.review import sampling
from affreview.scanning.service import scanner
from affreview.workspace import conversations, scores
from affreview.workspace.database import Database
from affreview.workspace.event_types import Answer, Finding
from affreview.workspace.session import Change, ReviewSession
from tests.support import take, timed

MISS, HIT = "Wonderful news!", "That sounds like both at once."
START = datetime(2026, 11, 1, tzinfo=UTC)


def logs(database, version, rate, *, count=60, day=0, source="logs"):
    """Conversations of three turns over ten days. Misreads score higher, and come with stress."""
    chance = random.Random(version)
    logged = []
    for n in range(count):
        said = []
        for turn in range(3):
            said += [f"{version} {n} {turn}", MISS if chance.random() < rate else HIT]
        start = START + timedelta(days=day + n % 10)
        user = f"{version}-{n // 2}"
        logged.append(timed(f"{version}-{n}", start, *said, bot_version=version, user_id=user))
    before = database.value("SELECT coalesce(max(conversation), 0) FROM conversations")
    take(database, *logged, source=source)
    stored = conversations.load(database, range(before + 1, before + count + 1))
    assessed = [(each, [_assess(chance, turn) for turn in each.turns]) for each in stored]
    scores.store(database, scanner(), assessed)


def is_misread(turn):
    return turn.messages[-1].text == MISS


def _assess(chance, turn):
    score = chance.betavariate(5, 2) if is_misread(turn) else chance.betavariate(2, 4)
    stress = 2 * (chance.random() < (0.5 if is_misread(turn) else 0.15))
    return Assessment(
        ScanStatus.SCANNED,
        feelings=["joy", "fear", "nervousness"] if stress else ["joy"],
        misread=score,
        risk=0.0,
        stress=stress,
        flags=[Flag.MISREAD] * (score > 0.6),
    )


def answer(database, places, *, verdict=None, blind=True, bulk=False):
    """Give these turns their true verdicts, each misread with a tag, or else all this one."""
    loaded = {c.row: c for c in conversations.load(database, [p.conversation for p in places])}
    work = {}
    for row, number in places:
        turn = loaded[row].turn(number)
        entries = work.setdefault(loaded[row].key, [])
        given = verdict or (Verdict.MISREAD if is_misread(turn) else Verdict.FINE)
        tagged = given is Verdict.MISREAD and not verdict
        lost = 3 if tagged else None
        entries.append(Answer(turn.id, turn.digest, "qa", given, lost, bulk=bulk).entry())
        if tagged:
            entries.append(Finding("missed-emotion", 2, "qa", turn.id, turn.id, bulk=bulk).entry())
    ReviewSession(database, "qa", flags_visible=not blind).commit(Change(TurnRef(0, 0), ""), work)


def waiting(database):
    return [candidate.place for candidate in sampling.waiting(database)]


def surveyed(database):
    """v1 misreads a tenth of turns and then v2 half. 150 of the 360 are sampled and reviewed."""
    logs(database, "v1", 0.1)
    logs(database, "v2", 0.5, day=10)
    sampling.draw(database, 160)
    answer(database, waiting(database)[:150])


@cache
def _surveyed_file():
    with TemporaryDirectory() as folder:
        with Database(path := Path(folder, "made.affreview"), create=True) as database:
            surveyed(database)
        return path.read_bytes()


def surveyed_workspace(folder):
    """A file that holds `surveyed`, which is made only once."""
    (path := folder / "team.affreview").write_bytes(_surveyed_file())
    return path
