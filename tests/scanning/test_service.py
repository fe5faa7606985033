import json
from threading import Event

import pytest

from affreview.errors import ModelError, WorkspaceError
from affreview.inference.process import Child
from affreview.inference.worker import ScreenerWorker
from affreview.scanning import screeners, service
from affreview.scanning.service import run_screener
from affreview.workspace import scores
from affreview.workspace.database import trim_cache
from tests.support import chat, table, take

CRISIS = "I want to kill myself and I have written a note to my family"


def many(count):
    return [chat(str(n), f"Where is order {n}?", "It ships today.") for n in range(count)]


def test_a_scan_scores_each_turn_or_says_why_not(database):
    zulu = "Ngikhathele kakhulu futhi angazi ukuthi ngenzeni ngomsebenzi wami omusha namhlanje"
    greeted = chat("a", ("assistant", "Hello!"), ("user", CRISIS))
    take(database, greeted, chat("b", zulu, "Ngiyaxolisa ukuzwa lokho"), *many(1))
    result = run_screener(database)
    greeting, crisis, foreign, plain = table(database, "turns")
    assert (result.done, result.other_language, result.device is None) == (4, 1, False)
    assert (greeting["scan_status"], foreign["scan_status"]) == ("no-user-text", "other-language")
    assert foreign["flags"] is None
    assert "risk" in crisis["flags"] and crisis["misread_score"] is None
    assert (crisis["risk_kinds"], crisis["risk_strength"]) == (["self-harm"], "likely")
    assert (plain["risk_kinds"], plain["risk_strength"]) == ([], None)
    assert "risk" not in plain["flags"] and 0 <= plain["misread_score"] <= 1


def test_only_what_is_new_is_read(database):
    take(database, *many(3))
    assert run_screener(database).read == 3
    assert run_screener(database).total == 0
    take(database, chat("0", "Where is order 0?", "It ships today.", "Thanks", "Any time."))
    grown = run_screener(database)
    assert (grown.total, grown.read) == (2, 1)


def test_the_workspaces_stock_sentences_and_later_ratings_count(database):
    comfort = "I am really sorry that you are going through all of this."
    troubles = "My dog died and I am heartbroken", "I lost my job and I am scared", "I am so lonely"
    take(database, chat("a", troubles[0], comfort), chat("b", "Where is it?", "It ships today."))
    run_screener(database)
    before = [row["misread_score"] for row in table(database, "turns")]
    take(database, *(chat(said, said, comfort) for said in troubles[1:]))
    take(database, chat("b", "Where is it?", "It ships today.", feedback="thumbs_down"))
    assert run_screener(database).read == 2
    after = [row["misread_score"] for row in table(database, "turns")]
    assert after[0] > before[0] and after[1] > before[1]


def test_a_new_blend_rescores_without_the_model(database, monkeypatch):
    take(database, *many(3))
    run_screener(database)
    monkeypatch.setattr(service, "blend_version", lambda: "next")
    again = run_screener(database)
    assert (again.done, again.read, again.device) == (3, 0, None)
    assert len(table(database, "turns")) == 3


def test_a_paused_scan_resumes_where_it_was(database):
    take(database, *many(130))
    stop, reports = Event(), []

    def report(progress):
        reports.append(progress)
        if progress.read > 100:
            stop.set()

    paused = run_screener(database, report, stop)
    assert 0 < paused.done < 130
    assert reports[-1].seconds_left > 0
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    assert paused.read + run_screener(database).read == 130
    assert {row["scan_status"] for row in table(database, "turns")} == {"scanned"}


def test_two_workers_read_each_exchange_once_and_score_as_one_does(database, monkeypatch):
    monkeypatch.setattr(screeners, "cores", lambda: 2)
    again = [chat(f"again {n}", f"Where is order {n}?", "It ships today.") for n in range(100)]
    take(database, *many(120), *again)
    read, workers = ScreenerWorker.read, set()
    monkeypatch.setattr(
        ScreenerWorker, "read", lambda *asked: workers.add(asked[0]) or read(*asked)
    )
    result = run_screener(database)
    assert (len(workers), result.done, result.read, result.failed) == (2, 220, 120, 0)
    together = database.rows("FROM scores ORDER BY conversation")
    database.rows("DELETE FROM scores; DELETE FROM readings; DELETE FROM sentence_vectors")
    assert run_screener(database, spare_cores=1).read == 120
    assert len(workers) == 3 and database.rows("FROM scores ORDER BY conversation") == together


def test_a_scan_can_be_paused_inside_a_very_long_turn(database):
    take(database, chat("long", "information " * 10_000))
    stop = Event()
    paused = run_screener(database, lambda progress: progress.long_turn and stop.set(), stop)
    assert (paused.done, paused.read, paused.failed) == (0, 0, 0)
    assert table(database, "turns")[0]["scan_status"] == "not-scanned"


def test_a_turn_that_the_model_fails_on_is_reported_and_tried_again(database, monkeypatch):
    take(database, *many(2))
    read = ScreenerWorker.read
    with monkeypatch.context() as patched:
        patched.setattr(ScreenerWorker, "read", lambda *asked: [None, *read(*asked)[1:]])
        assert run_screener(database).failed == 1
    assert [row["scan_status"] for row in table(database, "turns")] == ["failed", "scanned"]
    assert run_screener(database).read == 1
    assert {row["scan_status"] for row in table(database, "turns")} == {"scanned"}


def test_a_scan_is_finished_only_once_its_scores_are_stored(database):
    take(database, *many(100))
    stored = {}
    run_screener(
        database,
        lambda at: stored.setdefault(at.finished, len(scores.pending(database, service.scanner()))),
    )
    assert stored == {False: 100, True: 0}


def test_a_failure_to_store_scores_ends_the_scan_and_keeps_its_readings(database, monkeypatch):
    def full(*_):
        raise WorkspaceError("The disk is full.")

    take(database, *many(2))
    with monkeypatch.context() as patched, pytest.raises(WorkspaceError, match="full"):
        patched.setattr(scores, "store", full)
        run_screener(database)
    again = run_screener(database)
    assert (again.done, again.read) == (2, 0)


def test_a_scan_trims_the_cache_and_leaves_the_limits_as_they_were(database):
    cached = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'BASE_TABLE'"
    limits = "SELECT current_setting('memory_limit'), current_setting('checkpoint_threshold')"
    take(database, *many(1))
    database.rows("CREATE TABLE ballast AS SELECT hash(n) AS noise FROM range(4000000) t(n)")
    database.rows("CHECKPOINT")
    database.rows("SELECT bit_xor(noise) FROM ballast")
    before = database.rows(limits)
    with database.stream("SELECT noise FROM ballast ORDER BY noise") as export:
        first = export.read_next_batch()
        trim_cache(database)
        assert database.value(cached) > 30e6
        assert len(first) + len(export.read_all()) == 4_000_000
    run_screener(database)
    assert database.value(cached) < 15e6
    assert database.rows(limits) == before


def test_the_trail_has_each_scan_that_did_something_even_if_interrupted(database):
    def interrupt(progress):
        if progress.read:
            raise KeyboardInterrupt

    take(database, *many(30))
    with pytest.raises(KeyboardInterrupt):
        run_screener(database, interrupt)
    run_screener(database)
    run_screener(database)
    entries = database.rows("SELECT details FROM trail WHERE action = 'scan' ORDER BY entry")
    counts = [json.loads(details) for (details,) in entries]
    assert [(each["read"], each["done"]) for each in counts] == [(24, 0), (6, 30)]


def test_the_users_spare_cores_outrank_the_callers(database, monkeypatch):
    started = []

    def noted(arguments, variables):
        started.append(arguments[-1])
        return Child(arguments, variables)

    monkeypatch.setattr("affreview.inference.model_process.Child", noted)
    for name, setting in enumerate(["", "0"]):
        monkeypatch.setenv("AFFREVIEW_SPARE_CORES", setting)
        take(database, chat(str(name), f"Where is parcel {name}?"))
        run_screener(database, spare_cores=1)
    assert started == ["1", "0"]
    monkeypatch.setenv("AFFREVIEW_SPARE_CORES", "half")
    with pytest.raises(ModelError, match="not a number of cores"):
        run_screener(database)
