"""A bot whose misreads the scan overlooks, and whose harmless habit it flags."""

from random import Random

from affreview.records import Assessment, Flag, Reason, ScanStatus, TurnRef, Verdict
from affreview.scanning.service import scanner
from affreview.workspace import conversations, scores
from tests.support import chat, take
from tests.surveying import answer

COUNT = 200
STALLS, CHEERS = "Kindly hold while we look into this matter", "Hooray, that is all sorted for you"
_WORDS = [f"word{n}" for n in range(60)]


def stalls(row):
    return row % 8 == 0


def cheers(row):
    return row % 4 == 1


def logs(database, assess=None):
    """One turn each, with its row as its id. Those that cheer are flagged."""
    chance = Random(0)

    def reply(row):
        habit = STALLS if stalls(row) else CHEERS if cheers(row) else ""
        return " ".join([habit, *chance.sample(_WORDS, 4)])

    def usual(row):
        why = [Reason(Flag.MISREAD, "too_cheerful", "It is too cheerful")] * cheers(row)
        score = chance.uniform(0.5, 0.6) if why else chance.uniform(0.3, 0.5)
        return {"misread": score, "flags": [r.flag for r in why], "reasons": why}

    rows = range(1, COUNT + 1)
    take(database, *(chat(str(row), f"Where is order {row}?", reply(row)) for row in rows))
    assessed = [
        (each, [Assessment(ScanStatus.SCANNED, risk=0.0, **(assess or usual)(each.row))])
        for each in conversations.load(database, rows)
    ]
    scores.store(database, scanner(), assessed)


def judge(database, rows, misread=stalls):
    for verdict, wanted in ((Verdict.MISREAD, True), (Verdict.FINE, False)):
        if places := [TurnRef(row, 1) for row in rows if misread(row) == wanted]:
            answer(database, places, verdict=verdict, blind=False)
