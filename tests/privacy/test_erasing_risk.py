from affreview.records import Flag
from affreview.safety import escalations
from affreview.workspace import trail
from affreview.workspace.database import Database
from tests.commands import do
from tests.support import chat, score, table, take
from tests.team import Person


def test_erasure_stops_at_risk_until_it_is_dealt_with_or_confirmed_again(tmp_path):
    path = tmp_path / "team.affreview"
    with Database(path, create=True) as database:
        take(database, chat("open", "I give up", "Ok"), chat("done", "No way out", "Oh"))
        for reference in ("open", "done"):
            score(database, reference, {"flags": [Flag.RISK]})
        escalations.apply_rules(database)
        lead = Person(database, "Lead")
        done = lead.conversation("No way out")
        lead.verdict(done, 1, "fine")
        escalations.close(
            lead.session, escalations.load_inbox(database, done.key)[0], "other", "Rang them"
        )

    do("erase", path, "--conversation", "done", "--yes")
    for options in ((), ("--yes",), ("--despite-risk",)):
        said = do("erase", path, "--conversation", "open", *options, exits=1).stderr
        assert "open: open escalation" in said and "open: unread risk flag on turn 1" in said
    with Database(path) as database:
        assert {row["conversation_id"] for row in table(database, "turns")} == {"open"}

    do("erase", path, "--conversation", "open", "--yes", "--despite-risk")
    with Database(path) as database:
        assert table(database, "turns") == []
        erased = trail.of_actions(database, ["erased"])
        assert [entry.facts.get("despite_risk") for entry in erased] == [None, True]
