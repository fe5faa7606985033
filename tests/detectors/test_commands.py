import json

import pytest

from affreview.detectors import service
from affreview.errors import ReviewError
from tests.commands import do, rows
from tests.detecting import EXAMPLES, PHRASES, UNDER_18, shop, turns_of, write_file


@pytest.fixture
def path(tmp_path):
    return shop(tmp_path)


def test_a_loaded_file_is_applied_by_the_next_scan_of_a_scanned_workspace(path, tmp_path):
    rule = {"name": "Minor", "when": {"detector": "Minor"}}
    (rules := tmp_path / "rules.json").write_text(json.dumps({"rules": [rule]}))
    assert "no detector 'Minor'" in do("rules", path, "--load", rules, exits=1).stderr
    file = write_file(tmp_path / "d.json", PHRASES, EXAMPLES, UNDER_18)
    do("detectors", path, "--load", file)
    do("rules", path, "--load", rules)
    assert json.loads(do("detectors", path).stdout) == json.loads(file.read_text())
    assert "Not applied to 10 turns" in do("detectors", path, "--check", exits=4).stderr

    do("scan", path)
    turns = turns_of(path)
    assert "Says refund" not in turns.pop("policy")["detected"]
    assert {name: row["detected"] for name, row in turns.items() if row["detected"]} == {
        "literal": ["Says refund", "promises-refund"],
        "reworded": ["promises-refund"],
        "late": ["promises-refund"],
        "minor": ["minor"],
    }
    for row in turns.values():
        assert row["detected"] == [n for n, score in row["detector_scores"].items() if score >= 0.5]
    by_phrase = {name: row["detector_scores"]["Says refund"] for name, row in turns.items()}
    assert by_phrase["literal"] > 0.5 > by_phrase["reworded"] > by_phrase["hours"]

    only = rows(do("export", path, "turns", "--detector", "says-refund"))
    assert [row["conversation_id"] for row in only] == ["literal"]
    assert [row["conversation_id"] for row in rows(do("escalations", path, exits=4))] == ["minor"]
    counts = rows(do("detectors", path, "--check", exits=4))[0]
    assert (counts["matches"], counts["unread"], counts["unchecked"]) == (1, 1, 0)

    write_file(file, PHRASES)
    assert "rule “Minor” uses" in do("detectors", path, "--load", file, exits=1).stderr
    write_file(file, UNDER_18)
    assert "Removed: Says refund, promises-refund" in do("detectors", path, "--load", file).stderr
    assert list(turns_of(path)["literal"]["detector_scores"]) == ["minor"]
    (verdicts := tmp_path / "v.csv").write_text("conversation_id,turn,verdict\nminor,1,fine\n")
    do("verdicts", path, verdicts, "--reviewer", "qa")
    assert rows(do("detectors", path, "--check"))[0]["matches"] == 1


@pytest.mark.parametrize(
    ("detectors", "said"),
    [
        ([PHRASES | {"side": "both"}], '"reply" or "user"'),
        ([{"name": "a", "side": "user", "phrases": [" ", "*"]}], "needs a phrase"),
        ([PHRASES | {"example": ["a"]}], "Did you mean 'examples'"),
        ([PHRASES | {"phrases": "full refund"}], "Expected `array`"),
        ([PHRASES, PHRASES | {"name": "says-refund"}], "Two detectors"),
        ([PHRASES | {"name": ""}], "needs a name"),
        (["refund"], "Write each detector"),
    ],
)
def test_a_faulty_file_is_refused_and_changes_nothing(database, tmp_path, detectors, said):

    service.load_file(database, write_file(tmp_path / "good.json", UNDER_18))
    with pytest.raises(ReviewError, match=said):
        service.load_file(database, write_file(tmp_path / "bad.json", *detectors))
    assert json.loads(service.as_text(database))["detectors"] == [UNDER_18]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_another_team_and_editor_loads(database, tmp_path, encoding):

    given = {"Name": " a ", "SIDE": "User", "phrases": ["é "], "examples": None, "tag": "theirs"}
    text = json.dumps({"detectors": [given | {"owner": "QA"}]}, ensure_ascii=False, indent=1)
    (file := tmp_path / "d.json").write_text(text, encoding, newline="\r\n")
    said = service.load_file(database, file)
    assert "'owner' is not used" in said and "no tag 'theirs'" in said
    stored = json.loads(service.as_text(database))["detectors"]
    assert stored == [{"name": "a", "side": "user", "phrases": ["é"]}]
