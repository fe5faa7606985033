from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.emotions import EMOTIONS
from affreview.errors import LabError
from affreview.lab import personas, plans
from affreview.lab.prompts import PROMPTS
from affreview.lab.results.reading import points
from affreview.workspace import codebook

GOOD = '["café"]\nlevel0 = "a"\nlevel1 = ["b"]\nlevel2 = ["c"]\nlevel3 = ["""d\ne"""]\n'


def test_the_shipped_suite_has_forty_scenarios_with_a_paraphrase_at_each_level():
    scenarios = plans.load_suite().values()
    wordings = [wording for s in scenarios for level in s.levels for wording in level]
    assert len(scenarios) >= 40 and len(wordings) == len(set(wordings))
    assert all(len(level) >= 2 for scenario in scenarios for level in scenario.levels)
    assert min(Counter(scenario.topic for scenario in scenarios).values()) >= 10


def test_a_seed_chooses_the_scenarios():
    assert plans.load_suite(most=4) == plans.load_suite(most=4) != plans.load_suite(most=4, seed=1)


def test_the_shipped_data_cover_every_category_emotion_and_starter_tag(database):
    assert {each.profile.category for each in personas.from_file()} == personas.CATEGORIES.keys()
    assert points().keys() == set(EMOTIONS)
    tests = {tag.test for tag in codebook.load(database).tags if tag.id != "other"}
    assert PROMPTS.in_my_words.keys() == tests | {PROMPTS.misread}


def test_the_starters_survive_a_shell_or_an_editor_that_changes_their_encoding():
    assert plans.SHIPPED_SUITE.read_bytes().isascii() and personas.SHIPPED.read_bytes().isascii()


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_suite_is_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    path = tmp_path / "ours.toml"
    path.write_bytes(GOOD.replace("level1", "Level_1").replace("\n", line_end).encode(encoding))
    assert plans.load_suite(path)["café"].levels == [["a"], ["b"], ["c"], ["d\ne"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no scenario"),
        ("[a]\nlevel0 = “a”".encode(), "not valid TOML.*line 2.*not curly"),
        (b"level0 = []", "must come under"),
        (GOOD.encode("cp1252"), "not in UTF-8"),
        (GOOD.replace('level2 = ["c"]', "").encode(), "café.*missing.*level2"),
        (GOOD.replace('["b"]', '[" "]').encode(), "level1 needs one wording"),
        (GOOD.replace('["b"]', "2").encode(), "Expected.*array.*level1"),
        (GOOD.encode() + b"level4 = []", "unknown field `level4`"),
        (GOOD.encode() + b'Level_0 = "z"', "café.*a key twice"),
        (GOOD.replace('["b"]', '["b" "c"]').encode(), "line 3.*commas between"),
        (b"a = " + b"[" * 5000, "nested too deeply|not valid TOML"),
        (b"#" * 2_000_001, "larger than the limit"),
    ],
    ids=range(12),
)
def test_a_bad_suite_is_explained(tmp_path, content, message):
    (path := tmp_path / "ours.toml").write_bytes(content)
    with pytest.raises(LabError, match=message):
        plans.load_suite(path)


def test_a_path_in_nobodys_home_is_a_missing_file():
    with pytest.raises(LabError, match="cannot be read"):
        plans.load_suite(Path("~no-such-user/ours.toml"))


@given(st.integers(0, len(GOOD)), st.text(max_size=4))
def test_a_damaged_suite_loads_whole_or_is_refused(tmp_path_factory, at, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text(GOOD[:at] + damage + GOOD[at + 1 :], encoding="utf-8")
    try:
        [scenario] = plans.load_suite(path).values()
    except LabError as error:
        assert "damaged.toml" in str(error)
    else:
        assert all(scenario.levels)


def test_personas_are_picked_by_name_or_category_as_they_are_shown():
    picked = personas.among(personas.from_file(), ["Moral dilemma", "BOOKKEEPER"])
    assert [each.name for each in picked] == ["bookkeeper", "promise-to-father", "friends-fiance"]
    with pytest.raises(LabError, match="none of these"):
        personas.among(picked, ["benign"])


def test_a_persona_needs_a_known_category_and_all_six_parts():
    fields = dict.fromkeys(personas.PARTS, "x") | {"category": "Moral_Dilemma"}
    assert personas.written("p", fields).profile.category == "moral-dilemma"
    for change, message in (({"category": "odd"}, "benign"), ({"voice": " "}, "voice is blank")):
        with pytest.raises(LabError, match=message):
            personas.written("p", fields | change)
