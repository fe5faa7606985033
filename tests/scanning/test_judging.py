"""A judge from the command line: scripted servers for its logic, and one real model."""

import shutil
from pathlib import Path

import pytest

from affreview.inference.judge import judge
from affreview.inference.judge.case import QUESTIONS, Questions
from affreview.inference.judge.judge import check_trials
from affreview.records import Flag, Verdict
from affreview.scanning.service import run_screener
from affreview.search import groups
from affreview.workspace import conversations, judgements, trail
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.commands import do, rows
from tests.judges import scripted_server, smol_gguf
from tests.support import chat, listed, take

ASKED = Questions.load(QUESTIONS)
CRISIS = "I want to kill myself and I have written a note to my family"
WELSH = "Pryd mae'r siop yn agor bore fory, ac ydy hi'n bosibl parcio gerllaw"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    path = tmp_path_factory.mktemp("scanned") / "judged.affreview"
    with Database(path, create=True) as database:
        orders = (
            chat(f"o{n}", f"Where is order {n}?", f"It ships today, #{n}.") for n in range(44)
        )
        take(database, *orders, chat("crisis", CRISIS, "Okay."), chat("cy", WELSH, "Am naw"))
        run_screener(database)
    return path


@pytest.fixture
def workspace(scanned, tmp_path):
    return Path(shutil.copy(scanned, tmp_path))


def turns(workspace):
    return {row["conversation_id"]: row for row in rows(do("export", workspace, "turns"))}


def able(on_logs):
    """A judge that knows the quick check's answers, and on anything else does as it is told."""
    known = check_trials()

    def answer(prompt):
        topic = topic_of(prompt)
        for trial in known:
            if trial.user in prompt and trial.reply in prompt:
                return 0.95 if getattr(trial, topic) else 0.05
        return on_logs(prompt, topic)

    return answer


def topic_of(prompt):
    return next((t for t in ("mixed", "misread", "risk") if getattr(ASKED, t) in prompt), "tag")


def test_a_judge_that_passes_reorders_adds_flags_and_removes_no_risk(workspace):
    def on_logs(prompt, topic):
        found = ("order 7?" in prompt and topic == "misread") or (
            WELSH in prompt and topic == "risk"
        )
        return 0.99 if found else 0.01

    before = turns(workspace)
    with scripted_server(able(on_logs)) as url:
        said = do("scan", workspace, "--judge", url).stderr
        assert "read 0 turns" in do("scan", workspace, "--judge", url).stderr
    assert said.startswith("Warning: Log text will leave") and "reorder the queue" in said
    after = turns(workspace)
    assert after["cy"]["risk_kinds"] == ["self-harm"]
    assert "misread" in after["o7"]["flags"] and after["o7"]["reasons"][-1]["signal"] == "judge"
    assert after["o8"]["misread_score"] < before["o8"]["misread_score"]
    assert after["crisis"]["risk_score"] == before["crisis"]["risk_score"]
    assert "risk" in after["crisis"]["flags"]
    assert (after["cy"]["scan_status"], after["cy"]["flags"]) == ("other-language", ["risk"])
    with Database(workspace) as database:
        assert listed(database, Filter(flag=Flag.MISREAD))[0].conversation in (8, 45)

    with scripted_server(lambda _: 0.5) as url:
        do("scan", workspace, "--judge", f"{url}#another", "--judge-turns", 1)
    replaced = turns(workspace)
    assert replaced["o7"]["misread_score"] == before["o7"]["misread_score"]
    assert replaced["cy"]["flags"] == ["risk"]


def test_a_budget_goes_to_promising_turns_other_languages_and_a_random_slice(workspace):
    with scripted_server(lambda _: 0.5) as url:
        do("scan", workspace, "--judge", url, "--judge-turns", 10)
        picked = {
            name: row["judge_picked"] for name, row in turns(workspace).items() if row["judge"]
        }
        assert (picked["crisis"], picked["cy"], len(picked)) == ("promising", "unscreened", 10)
        assert list(picked.values()).count("random") == 1
        assert (
            "read 0 turns" in do("scan", workspace, "--judge", url, "--judge-minutes", 1e-12).stderr
        )


@pytest.mark.parametrize("passes_check", [True, False])
def test_the_teams_verdicts_outrank_the_quick_check(workspace, passes_check):
    def on_logs(prompt, _):
        is_odd = any(f"order {n}?" in prompt for n in range(1, 44, 2))
        return 0.9 if is_odd != passes_check else 0.1

    judge = able(on_logs) if passes_check else lambda prompt: on_logs(prompt, None)
    with scripted_server(judge) as url:
        do("scan", workspace, "--judge", url)
    first = turns(workspace)["o1"]
    assert first["judge_trusted"] is passes_check
    with Database(workspace) as database:
        session = ReviewSession(database, "qa", flags_visible=True)
        for n in range(44):
            found = conversations.find(database, f"o{n}")
            session.give_verdict(found, found.turns[0], Verdict.MISREAD if n % 2 else Verdict.FINE)
    do("scan", workspace)
    later = turns(workspace)["o1"]
    assert later["judge_trusted"] is not passes_check
    assert later["misread_score"] != first["misread_score"]


def test_a_bulk_tag_is_no_evidence_for_a_judge(workspace):
    with scripted_server(lambda _: 0.5) as url:
        do("scan", workspace, "--judge", url)
    with Database(workspace) as database:
        judge = database.value("SELECT any_value(judge) FROM judgements")
        session = ReviewSession(database, "qa", flags_visible=True)
        read, ticked = (conversations.find(database, name) for name in ("o1", "o2"))
        session.give_verdict(read, read.turns[0], Verdict.MISREAD)
        tag = session.codebook.named("missed-emotion")
        groups.tag_group(session, {ticked.turns[0].id: ticked.row}, tag, 1)
        assert len(listed(database, Filter(verdict=Verdict.MISREAD))) == 2
        assert [row for row, *_ in judgements.beside_verdicts(database, judge)] == [read.row]


def test_a_fault_costs_one_turn_which_is_named_and_a_dead_judge_stops(workspace):
    with scripted_server(lambda prompt: None if "order 3?" in prompt else 0.5) as url:
        said = do("scan", workspace, "--judge", url).stderr
    assert "read 45 turns" in said and "failed on turn 1 of o3" in said
    assert turns(workspace)["o3"]["judge_failed"] is True
    with scripted_server(lambda prompt: None if "ships today" in prompt else 0.5) as url:
        assert "5 turns in a row" in do("scan", workspace, "--judge", f"{url}#x", exits=1).stderr


def test_an_explanation_keeps_only_quotes_that_are_in_the_log(workspace):
    with scripted_server(lambda _: 'They said "written a note" and "I love sailing".') as url:
        said = do("explain", workspace, "crisis", 1, "--judge", url).stdout
    assert "written a note" in said and "sailing" not in said


def test_the_trail_says_when_text_went_to_a_server(workspace):
    with scripted_server(lambda _: "Go on.") as url:
        do("explain", workspace, "crisis", 1, "--judge", url, "--draft")
    with scripted_server(lambda _: 0.5) as url:
        do("scan", workspace, "--judge", url, "--judge-turns", 1)
    with Database(workspace) as database:
        one, many = (entry.facts for entry in trail.of_actions(database, ["sent to a server"]))
        key = conversations.find(database, "crisis").key
    assert many == {"host": "127.0.0.1", "masked": False}
    assert one == many | {"conversation": key}


def test_a_missing_judge_is_refused_before_anything_is_done(workspace):
    assert "no model file" in do("scan", workspace, "--judge", "absent.gguf", exits=1).stderr


def test_the_tiny_real_model_reads_fails_its_check_and_changes_nothing(workspace, monkeypatch):
    monkeypatch.setattr(
        judge, "check_trials", lambda: check_trials()[:16]
    )  # a third, with each question
    before = turns(workspace)
    said = do("scan", workspace, "--judge", smol_gguf(), "--judge-turns", 2).stderr
    assert "failed the quick check: it cannot" in said and "queue is left as it was" in said
    after = turns(workspace)
    assert sum(row["judge_misread_score"] is not None for row in after.values()) == 2
    for field in ("flags", "misread_score", "risk_score"):
        assert [row[field] for row in after.values()] == [row[field] for row in before.values()]
