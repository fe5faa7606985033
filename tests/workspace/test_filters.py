from datetime import UTC, date, datetime

import pytest

from affreview.records import Flag, Verdict
from affreview.workspace import conversations, inventory, tables
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.support import chat, listed, score, table, take


def at(day, hour=12):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


@pytest.fixture
def session(database):
    take(
        database,
        chat(
            "a",
            ("system", "secret prompt"),
            ("user", "100% Émile_x", at(1, 23)),
            ("assistant", "ok"),
            ("user", "nul\0byte", at(2), None, {"intent": "refund"}),
            **{"bot/v.1": "new", "rating": 5},
        ),
        chat("b", ("user", "it's '; DROP TABLE turns; --", at(3))),
    )
    take(database, chat("c", "unscanned"), source="app")
    score(database, "a", {"flags": [Flag.MIXED], "feelings": ["joy", "fear"], "mixed": 0.6})
    score(database, "b", {"flags": [Flag.RISK, Flag.MIXED], "mixed": 0.9})
    session = ReviewSession(database, "qa", flags_visible=True)
    a = conversations.find(database, "a")
    session.save_finding(a, session.draft(a, session.codebook.named("wrong-concern"), a.turns[1:]))
    return session


def matches(database, **conditions):
    found = table(database, "turns", Filter(**conditions))
    assert len(listed(database, Filter(**conditions))) == len(found)
    return " ".join(f"{row['conversation_id']}{row['turn']}" for row in found)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, "a1 a2 b1 c1"),
        ({"flag": Flag.RISK}, "b1"),
        ({"flag": Flag.MIXED}, "a1 b1"),
        ({"emotion": "fear"}, "a1"),
        ({"tag": "wrong-concern"}, "a2"),
        ({"verdict": Verdict.MISREAD}, "a2"),
        ({"unread": True}, "a1 b1 c1"),
        ({"unscreened": True}, "c1"),
        ({"since": date(2026, 3, 2)}, "a2 b1"),
        ({"until": date(2026, 3, 1)}, "a1"),
        ({"metadata": (("bot/v.1", "new"), ("rating", "5"))}, "a1 a2"),
        ({"metadata": (("intent", "refund"),)}, "a2"),
        ({"metadata": (("source", "app"),)}, "c1"),
        ({"text": "émile"}, "a1"),
        ({"text": "%"}, "a1"),
        ({"text": "_"}, "a1"),
        ({"text": "byte"}, "a2"),
        ({"text": "'; DROP"}, "b1"),
        ({"text": "secret"}, ""),
        ({"text": "c", "unread": True}, "c1"),
        ({"flag": Flag.MIXED, "since": date(2026, 3, 2)}, "b1"),
        ({"turn_ids": ()}, ""),
    ],
)
def test_a_filter_picks_the_same_turns_for_list_and_export(database, session, conditions, expected):
    assert matches(database, **conditions) == expected


def test_a_correction_outranks_the_screener_and_is_exported_apart(database, session):
    a = conversations.find(database, "a")
    session.correct(a, a.turns[0], ["anger", "annoyance"], 0)
    session.correct(a, a.turns[1], ["relief", "remorse"], 2)
    assert matches(database, flag=Flag.MIXED) == "a2 b1"
    assert matches(database, emotion="fear") == ""
    first = table(database, "turns")[0]
    assert (first["flags"], first["corrected_emotions"]) == (["mixed"], ["anger", "annoyance"])


def test_a_flag_lists_its_highest_score_first(database, session):
    assert listed(database, Filter(flag=Flag.MIXED)) == [(2, 1), (1, 1)]


def test_messages_and_tags_follow_the_filter(database, session):
    chosen = Filter(text="byte")
    assert [row["text"] for row in table(database, "messages", chosen)] == ["nul\0byte"]
    assert [row["tag"] for row in table(database, "tags", chosen)] == ["wrong-concern"]
    assert table(database, "tags", Filter(flag=Flag.RISK)) == []


def test_an_unscanned_turn_never_looks_clean(database, session):
    row = table(database, "turns")[-1]
    assert row["scan_status"] == "not-scanned"
    unknown = "emotions mixed_score misread_score risk_score stress distress flags reasons verdict"
    assert {row[name] for name in unknown.split()} == {None}


def test_the_overview_counts_unread_risk_and_dates_it(database, session):
    assert inventory.overview(database) == inventory.Overview(4, 1, 1, 0, 0, 1, at(3))
    b = conversations.find(database, "b")
    session.give_verdict(b, b.turns[0], Verdict.FINE)
    assert inventory.overview(database) == inventory.Overview(4, 2, 1, 0, 0, 0, None)


def test_metadata_is_offered_from_conversations_and_messages(database, session):
    assert inventory.metadata_fields(database) == ["bot/v.1", "intent", "rating", "source"]
    assert inventory.metadata_values(database, "source") == ["logs", "app"]


def test_a_table_that_is_read_in_parts_has_the_same_rows(session, database, monkeypatch):
    take(database, *(chat(str(n), f"Parcel {n}", "Soon", "When?") for n in range(3)))
    asked = [(name, f) for name in ("messages", "turns") for f in (Filter(), Filter(text="parcel"))]
    whole = [table(database, *each) for each in asked]
    assert all(whole)
    monkeypatch.setattr(tables, "_MESSAGES_AT_ONCE", 4)
    assert [table(database, *each) for each in asked] == whole
