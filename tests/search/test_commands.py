import re
import subprocess
import sys

import pytest

from affreview.workspace import trail
from affreview.workspace.database import Database
from tests import exploring
from tests.commands import do, rows
from tests.exploring import PARCELS, SAID
from tests.support import chat, take
from tests.word_counter import word_counter


@pytest.fixture
def workspace(tmp_path):
    return exploring.topics(tmp_path)


def test_search_gives_rows_of_turns_best_first(workspace):
    found = do("search", workspace, "a delivery went missing", "-n", 4)
    best = rows(found)
    assert {row["conversation_id"] for row in best[:3]} == PARCELS
    similarities = [row.pop("similarity") for row in best]
    assert (len(similarities), similarities) == (4, sorted(similarities, reverse=True))
    exported = rows(do("export", workspace, "turns"))
    assert all(row in exported for row in best)
    assert "leaves out 1 turn" in found.stderr

    masked = do("search", workspace, "a delivery went missing", "-n", 3, "--mask")
    assert "kim@" in found.stdout
    assert (len(rows(masked)), "kim@" in masked.stdout) == (3, False)


def test_search_starts_without_the_slowest_imports(workspace):
    line = [sys.executable, "-X", "importtime", "-m", "affreview", "search", workspace, "parcel"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE)
    assert "duckdb" in imported
    assert not {"pandas", "scipy", "py3langid", "llama_cpp"}.intersection(imported)


def test_the_trail_says_that_words_left_but_not_which(workspace):
    do("search", workspace, "parcel")
    do("themes", workspace, "--flag", "misread", "--mask")
    with Database(workspace) as database:
        noted = [entry.facts for entry in trail.of_actions(database, ["exported"])]
    assert sorted(noted, key=lambda facts: facts["what"]) == [
        {"what": "search", "masked": False, "file": "standard output"},
        {"what": "themes", "masked": True, "file": "standard output"},
    ]


def test_search_with_nothing_to_search_says_what_to_do(tmp_path):
    with Database(path := tmp_path / "new.affreview", create=True) as database:
        take(database, chat("a", "My parcel is late.", "Sorry."))
    result = do("search", path, "parcel", exits=1)
    assert not result.stdout
    assert "affreview scan" in result.stderr


def test_themes_come_with_labels_examples_and_turn_ids(workspace):
    found = rows(do("themes", workspace, "--flag", "misread"))
    [parcels] = (row for row in found if "parcel" in row["label"])
    assert set(parcels["examples"]) == {SAID[name] for name in PARCELS}
    assert parcels["turns"] == len(parcels["turn_ids"]) == 3
    assert "no such findings" in do("themes", workspace).stderr
    assert "absent" in do("themes", workspace, "--tag", "absent", exits=1).stderr


def test_search_goes_by_another_model_until_told_to_go_back(workspace, monkeypatch):
    assert "Read 9 of 9" in do("embed", workspace, word_counter(monkeypatch)).stderr
    assert rows(do("search", workspace, "paquete"))[0]["conversation_id"] == "spanish"
    assert "Every turn can be searched" in do("embed", workspace).stderr
    do("embed", workspace, "--screener")
    assert "spanish" not in do("search", workspace, "paquete").stdout


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("embed", "Name another model"),
        ("embed ./absent", "not a folder"),
        ("embed some/model --screener", "not both"),
        ("learning --screener tuned", "No tuned screener"),
        ("train", "too little to train on|needs the extra"),
    ],
)
def test_what_cannot_be_done_gets_one_plain_message(workspace, line, why):
    name, *rest = line.split()
    result = do(name, workspace, *rest, exits=2 if why == "not both" else 1)
    assert re.search(why, result.stderr)


def test_the_learnt_order_is_reported_and_reverted(tmp_path):
    with Database(path := exploring.two_bots(tmp_path)) as database:
        exploring.judge_bots(database, range(1, 41))
    [state] = rows(do("learning", path))
    assert (state["order"], state["misreads"], state["screener"]) == ("learnt", 20, "shipped")
    assert state["contest"]["after"] > state["contest"]["before"]
    assert state["flags"][0] == {"flag": "misread", "signal": None, "right": 20, "checked": 40}
    do("learning", path, "--order", "fixed")
    assert rows(do("learning", path))[0]["order"] == "fixed"
