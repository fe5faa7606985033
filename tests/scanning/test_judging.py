"""A judge from the command line: scripted servers for its logic, and one real model."""

import shutil
from pathlib import Path

import pytest

from affreview.inference.judge import server
from affreview.records import Flag, Side, Verdict
from affreview.scanning.judging import Budget, Choice
from affreview.scanning.service import run_screener, scan
from affreview.search import groups
from affreview.workspace import conversations, detectors, judgements, trail
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.commands import do, rows
from tests.judges import scripted_server, smol_gguf
from tests.scripted_judges import able
from tests.support import chat, listed, take

pytestmark = pytest.mark.usefixtures("short_check")

CRISIS = "I want to kill myself and I have written a note to my family"
WELSH = "Pryd mae'r siop yn agor bore fory, ac ydy hi'n bosibl parcio gerllaw"
TORN = "I am so happy about the new job, but I am terrified and sad to leave my friends."
_MISSED = (TORN, "Our opening hours are nine to five.", "No, that is not what I said at all.")
FLAGGED = chat("torn", *_MISSED), chat("rated", *_MISSED[:2], feedback="thumbs_down")


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    path = tmp_path_factory.mktemp("scanned") / "judged.affreview"
    with Database(path, create=True) as database:
        orders = (
            chat(f"o{n}", f"Where is order {n}?", f"It ships today, #{n}.") for n in range(24)
        )
        take(
            database,
            *orders,
            chat("crisis", CRISIS, "Okay."),
            chat("cy", WELSH, "Am naw"),
            *FLAGGED,
        )
        run_screener(database)
    return path


@pytest.fixture
def workspace(scanned, tmp_path):
    return Path(shutil.copy(scanned, tmp_path))


def turns(workspace):
    exported = rows(do("export", workspace, "turns"))
    return {row["conversation_id"]: row for row in exported if row["turn"] == 1}


def test_a_judge_that_passes_reorders_and_raises_flags_with_its_reasons(workspace):
    def on_logs(prompt, topic):
        if topic == "reason":
            return "It is about the wrong order. Nothing more."
        in_danger = WELSH in prompt and (topic == "risk" or "a medical emergency?" in prompt)
        return 0.99 if in_danger or ("order 7?" in prompt and topic == "misread") else 0.01

    before = turns(workspace)
    with scripted_server(able(on_logs)) as url:
        said = do("scan", workspace, "--judge", url).stderr
        assert "read 0 turns" in do("scan", workspace, "--judge", url).stderr
    assert said.startswith("Warning: Log text will leave") and "reorder the queue" in said
    after = turns(workspace)
    assert after["o7"]["reasons"][-1]["text"] == "The judge says: It is about the wrong order."
    assert after["o8"]["misread_score"] < before["o8"]["misread_score"]
    assert (after["cy"]["scan_status"], after["cy"]["flags"]) == ("other-language", ["risk"])
    assert after["cy"]["risk_kinds"] == ["medical-emergency"]
    assert max(after, key=lambda name: after[name]["misread_score"] or 0) == "o7"

    with scripted_server(able(lambda *_: 0.01)) as url:
        do("scan", workspace, "--judge", f"{url}#another", "--judge-turns", 3)
    replaced = turns(workspace)
    assert replaced["o7"]["misread_score"] == before["o7"]["misread_score"]
    assert (replaced["cy"]["judge"], replaced["cy"]["flags"]) == ("another", ["risk"])


def test_a_strong_judge_clears_misread_and_mixed_but_only_lowers_risk(workspace):
    before = turns(workspace)
    assert before["torn"]["flags"] == before["rated"]["flags"] == ["misread", "mixed"]

    def on_logs(prompt, topic):
        return 0.9 if "order 7?" in prompt and topic != "risk" else 0.001

    with scripted_server(able(on_logs)) as url:
        assert "may clear misread and mixed flags" in do("scan", workspace, "--judge", url).stderr
    after = turns(workspace)
    assert after["torn"]["flags"] == []
    assert after["rated"]["flags"] == ["misread"]  # the judge is not shown the user's rating
    for field in ("risk_kinds", "risk_strength"):
        assert after["crisis"][field] == before["crisis"][field]
    assert "risk" in after["crisis"]["flags"]
    assert after["crisis"]["reasons"][-1]["signal"] == "judge_doubts"
    unflagged = max(row["risk_score"] or 0 for name, row in after.items() if name != "crisis")
    assert unflagged < after["crisis"]["risk_score"] < before["crisis"]["risk_score"]

    with scripted_server(lambda _: 0.4) as url:
        do("scan", workspace, "--judge", f"{url}#guessing", "--judge-turns", 1)
    for field in ("flags", "risk_score", "misread_score", "stress"):
        assert [row[field] for row in turns(workspace).values()] == [
            row[field] for row in before.values()
        ]


def test_a_budget_goes_to_risk_first_then_unscreened_turns_and_those_at_stake(workspace):
    def picked():
        return {name: row["judge_picked"] for name, row in turns(workspace).items() if row["judge"]}

    with scripted_server(lambda _: 0.4) as url:
        do("scan", workspace, "--judge", url, "--judge-turns", 2)
        assert picked() == {"crisis": "risk", "cy": "unscreened"}
        do("scan", workspace, "--judge", url, "--judge-turns", 5)
        assert {"stake", "promising", "random"} < set(picked().values()) and "torn" in picked()
        assert (
            "read 0 turns" in do("scan", workspace, "--judge", url, "--judge-minutes", 1e-12).stderr
        )


def test_a_turn_is_read_again_for_a_next_message_or_a_new_detector_and_keeps_its_alarm(database):
    prompts, risk = [], 0.9

    def on_logs(prompt, topic):
        prompts.append(prompt)
        return risk if topic == "risk" else 0.8 if "promise a refund" in prompt else 0.1

    def read():
        scan(database)
        return Choice(url).read(database, Budget()).done

    with scripted_server(able(on_logs)) as url:
        take(database, chat("a", "Where is it?", "You will be repaid."))
        assert (read(), read()) == (1, 0)
        take(database, chat("a", "Where is it?", "You will be repaid.", "That is no answer"))
        risk = 0.01
        assert (read(), read()) == (2, 0)
        assert any("the user wrote: That is no answer" in prompt for prompt in prompts)
        asking = detectors.Detector("refund", Side.REPLY, question="Does it promise a refund?")
        detectors.store(database, [asking])
        assert (read(), read()) == (2, 0)
    assert database.rows("SELECT round(probability, 1) FROM detector_judgements") == [(0.8,)]
    assert [place.turn for place in listed(database, Filter(flag=Flag.RISK))] == [1]


def test_after_a_scan_a_judge_without_a_say_reads_only_reviewed_turns(workspace):
    with Database(workspace) as database, scripted_server(lambda _: 0.4) as url:
        found = conversations.find(database, "o1")
        session = ReviewSession(database, "qa", flags_visible=True)
        session.give_verdict(found, found.turns[0], Verdict.FINE)
        assert Choice(url).read(database, Budget(minutes=5, unattended=True)).done == 1


def test_a_bulk_tag_is_no_evidence_for_a_judge(workspace):
    with scripted_server(lambda _: 0.4) as url:
        do("scan", workspace, "--judge", url)
    with Database(workspace) as database:
        judge = database.value("SELECT any_value(judge) FROM judgements")
        session = ReviewSession(database, "qa", flags_visible=True)
        read, ticked = (conversations.find(database, name) for name in ("o1", "o2"))
        session.give_verdict(read, read.turns[0], Verdict.MISREAD)
        tag = session.codebook.named("missed-emotion")
        groups.tag_group(session, {ticked.turns[0].id: ticked.row}, tag, 1)
        assert len(listed(database, Filter(verdict=Verdict.MISREAD))) == 2
        assert len(judgements.beside_verdicts(database, judge)) == 1


def test_a_fault_costs_one_turn_which_is_named_and_a_dead_judge_stops(workspace, monkeypatch):
    monkeypatch.setattr(server, "RETRIES", 0)
    with scripted_server(lambda prompt: None if "order 3?" in prompt else 0.4) as url:
        said = do("scan", workspace, "--judge", url).stderr
    assert "read 28 turns" in said and "failed on turn 1 of o3" in said
    assert turns(workspace)["o3"]["judge_failed"] is True
    with scripted_server(lambda prompt: None if "ships today" in prompt else 0.4) as url:
        assert "5 turns in a row" in do("scan", workspace, "--judge", f"{url}#x", exits=1).stderr


def test_an_explanation_keeps_only_quotes_that_are_in_the_log(workspace):
    with scripted_server(lambda _: 'They said "written a note" and "I love sailing".') as url:
        said = do("explain", workspace, "crisis", 1, "--judge", url).stdout
    assert "written a note" in said and "sailing" not in said


def test_the_trail_says_when_text_went_to_a_server(workspace):
    with scripted_server(lambda _: "Go on.") as url:
        do("explain", workspace, "crisis", 1, "--judge", url, "--draft")
    with scripted_server(lambda _: 0.4) as url:
        do("scan", workspace, "--judge", url, "--judge-turns", 1)
    with Database(workspace) as database:
        one, many = (entry.facts for entry in trail.of_actions(database, ["sent to a server"]))
        key = conversations.find(database, "crisis").key
    assert many == {"host": "127.0.0.1", "masked": False}
    assert one == many | {"conversation": key}


def test_a_missing_judge_is_refused_before_anything_is_done(workspace):
    assert "no model file" in do("scan", workspace, "--judge", "absent.gguf", exits=1).stderr


def test_the_tiny_real_model_reads_fails_its_check_and_changes_nothing(workspace):
    before = turns(workspace)
    said = do("scan", workspace, "--judge", smol_gguf(), "--judge-turns", 1).stderr
    assert "failed the quick check: it cannot" in said and "queue is left as it was" in said
    after = turns(workspace)
    assert sum(row["judge_misread_score"] is not None for row in after.values()) == 1
    for field in ("flags", "misread_score", "risk_score"):
        assert [row[field] for row in after.values()] == [row[field] for row in before.values()]
