import json

import openpyxl
import pytest

from affreview.errors import ReviewError
from affreview.masking.masker import Masker
from affreview.review.tagging import tag_turn
from affreview.review.verdicts import Loaded, load_verdicts
from tests.support import chat, table, take

HEADER = "conversation_id,turn,verdict\n"
ROWS = [("007", 1, "misread"), ("007", 2, "fine"), ("b", 1, "other-problem")]


@pytest.fixture(autouse=True)
def _logs(database):
    take(database, chat("007", "One", "Two", "Three", "Four"), chat("b", "Five", "Six"))


@pytest.fixture
def load(database, tmp_path):
    def loaded(content, reviewer="Kim"):
        (path := tmp_path / "labels").write_bytes(content.encode())
        return load_verdicts(database, path, reviewer)

    return loaded


def stored(database):
    rows = (row for row in table(database, "turns") if row["verdict"])
    return [(row["conversation_id"], row["turn"], row["verdict"]) for row in rows]


def objects():
    return [dict(zip(HEADER.strip().split(","), row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "007,1,misread\n007,2,fine\nb,1,other-problem\n007,1,misread\n",
        "\ufeffMarch\r\n\r\nVerdict;Turn;Conversation ID;Note\r\n"
        "Misread ;1,0;007;bad\r\nFINE;2;007;\r\n;;;\r\nOther problem;1;b;\r\n",
        "\n".join(map(json.dumps, objects())),
        json.dumps({"labels": objects()}, indent=2),
    ],
    ids=["plain", "as a spreadsheet saves it", "JSON Lines", "JSON"],
)
def test_a_table_is_loaded_once_however_often_it_is_given(database, load, content):
    assert load(content) == Loaded(added=3, changed=0, unchanged=0, blank=0)
    assert load(content) == Loaded(added=0, changed=0, unchanged=3, blank=0)
    assert stored(database) == ROWS
    assert database.rows("SELECT DISTINCT reviewer, flags_visible FROM events") == [("Kim", None)]
    assert database.value("SELECT count(*) FROM events") == 3


def test_a_workbook_may_have_other_sheets(database, tmp_path):
    book = openpyxl.Workbook()
    for row in (("who", "hours"), ("Kim", 3), ("Sam", 4)):
        book.active.append(row)
    sheet = book.create_sheet("Labels")
    for row in (HEADER.strip().split(","), *ROWS):
        sheet.append(row)
    book.save(path := tmp_path / "labels.xlsx")
    load_verdicts(database, path, "Kim")
    assert stored(database) == ROWS


def test_a_later_table_replaces_a_verdict_and_a_blank_leaves_one_alone(database, load):
    load(HEADER + "007,1,fine\n007,2,fine\n")
    assert load(HEADER + "007,1,misread\n007,2,\n") == Loaded(0, 1, 0, 1)
    assert stored(database) == ROWS[:2]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("c,1,fine", "No conversation has the id “c”"),
        ("7,1,fine", "may have dropped zeros"),
        ("b,2,fine", "has no turn 2. It has turn 1"),
        ("b,one,fine", "must be a whole number"),
        ("b,1,1", "The verdict is “1”. Use one of: fine, misread"),
        (",1,fine", "no conversation_id"),
        ("007,1,fine", "Line 2 gives this turn another verdict"),
    ],
)
def test_one_wrong_row_is_named_and_nothing_is_saved(database, load, row, words):
    with pytest.raises(ReviewError, match=f"Line 4: .*{words}"):
        load(f"{HEADER}007,1,misread\n007,2,fine\n{row}\n")
    assert not stored(database)


def test_an_id_is_found_however_its_accents_are_encoded(database, load):
    take(database, chat("caf\u00e9", "Seven", "Eight"))
    assert load(HEADER + "cafe\u0301,1,fine\n").added == 1


def test_a_table_without_the_columns_is_refused(load):
    with pytest.raises(ReviewError, match="needs rows with conversation_id, turn and verdict"):
        load("chat,turn,label\n007,1,fine\nb,1,fine\n")


def test_a_verdict_cannot_contradict_the_reviewers_own_tag(database, load):
    tag_turn(database, "b", 1, "missed-emotion", reviewer="Kim")
    with pytest.raises(ReviewError, match="tags on this turn rule out"):
        load(HEADER + "b,1,fine\n")
    assert load(HEADER + "b,1,fine\n", reviewer="Sam").added == 1


def test_an_id_in_two_sources_needs_its_source_and_a_masked_id_will_do(database, load):
    take(database, chat("b", "Seven", "Eight"), source="other")
    with pytest.raises(ReviewError, match="2 conversations have the id"):
        load(HEADER + "b,1,fine\n")
    masked = Masker(database.secret).pseudonym("007")
    load(f"source,{HEADER}other,b,1,fine\nlogs,{masked},2,fine\n")
    judged = [row["user_text"] for row in table(database, "turns") if row["verdict"]]
    assert judged == ["Three", "Seven"]
