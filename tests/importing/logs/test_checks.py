"""Columns whose names mislead, and readings that are questioned."""

import json

import pytest

from affreview.importing.logs.checks import DoubtfulReadingError
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.reader import preview
from tests.importing.logs.logs import (
    ANSWERED,
    ASKED,
    ASKED_AGAIN,
    SAID,
    START,
    TURNS,
    as_csv,
    as_lines,
    seconds,
)

PAIRS = [(TURNS[at][1], TURNS[at + 1][1]) for at in (0, 2)]


@pytest.mark.parametrize(
    "log",
    [
        as_csv("chat user q assistant a", *([1, "Kim", q, "Pip", a] for q, a in PAIRS)),
        as_csv("chat author is_bot text", *([1, "Gemini", r != "user", t] for r, t in TURNS)),
        as_csv("chat role content body", *([1, r, t * (r == "user"), t] for r, t in TURNS)),
        as_csv("username question answer", *(["kim", *pair] for pair in PAIRS)),
        as_csv("phone role text", *(["+1555", *turn] for turn in TURNS)),
    ],
)
def test_values_outrank_names(read, log):
    assert read(log).said == [SAID]


def test_a_flag_tells_staff_from_the_bot(read):
    rows = ["user", 0, ASKED], ["agent", 1, ANSWERED], ["agent", 0, "Sam here."]
    assert read(as_csv("sender is_bot text", *rows)).said == [[*SAID[:2], "agent: Sam here."]]


def test_a_user_beside_a_customer_is_asked_about(read):
    log = as_csv(
        "ticket sender text", [1, "Customer", ASKED], [1, "Bot", ANSWERED], [1, "User", "Hi"]
    )
    with pytest.raises(NeedsMappingError, match="--agent User"):
        read(log)
    assert read(log, mapping=Mapping(roles={"User": "agent"})).said == [[*SAID[:2], "agent: Hi"]]


@pytest.mark.parametrize(
    ("column", "hidden"), [("is_private", "t"), ("public", "0"), ("type", "note")]
)
def test_a_mapping_lets_no_private_note_in(read, column, hidden):
    log = as_csv(f"wer was {column}", ["user", ASKED, ""], ["bot", "Rude man", hidden])
    result = read(log, mapping=Mapping(speaker="wer", text="was"))
    assert (result.said, result.skipped) == ([SAID[:1]], [3])


def test_a_replys_time_is_read_and_its_delay_is_not(read):
    for written, expected in (START + 6, 6), (40_000, 0):
        log = as_csv("q a time response_time", [ASKED, ANSWERED, START, written])
        assert seconds(read(log)) == [0, expected]
    wrapped = {"q": ASKED, "a": ANSWERED, "time": {"$date": {"$numberLong": f"{START}000"}}}
    assert seconds(read(as_lines(wrapped))) == [0, 0]


BETWEEN = [["+11", "RailBot", ASKED], ["RailBot", "+11", ANSWERED], ["+12", "RailBot", ASKED_AGAIN]]
DOUBTFUL = {
    "only names": (
        as_csv("customer bot wrote got", *(["Kim", "Pip", *pair] for pair in PAIRS)),
        Mapping(user_text="wrote", reply_text="got"),
    ),
    "no replies": (
        as_csv("sender message answer_v2", *(["user", *pair] for pair in PAIRS)),
        Mapping(user_text="message", reply_text="answer_v2"),
    ),
    "JSON": (
        as_csv("q a", *([q, json.dumps({"out": {"msg": a}})] for q, a in PAIRS)),
        Mapping(user_text="q", reply_text="a.out.msg"),
    ),
    "repeat the user": (
        as_csv("input output shown", *([q, q, a] for q, a in PAIRS)),
        Mapping(user_text="input", reply_text="shown"),
    ),
    "backwards": (
        as_csv(
            "role text time", *([*TURNS[at % 4], START + 900 * (at % 2 == 0)] for at in range(6))
        ),
        Mapping(speaker="role", text="text"),
    ),
    "Several users": (
        as_csv("from to body", *BETWEEN),
        Mapping(conversation="from", reply_conversation="to", speaker="from", text="body"),
    ),
}


@pytest.mark.parametrize("cause", DOUBTFUL)
def test_a_doubt_is_settled_by_a_mapping_or_by_accepting(read, tmp_path, cause):
    log, mapping = DOUBTFUL[cause]
    (path := tmp_path / "log.csv").write_text(log)
    with pytest.raises(DoubtfulReadingError, match=f"{cause}.*takes --.*--accept"):
        read(path)
    assert read(path, mapping=mapping).said[0][:2] == SAID[:2]
    accepted = read(path, mapping=Mapping(accepted=True))
    assert cause in accepted.told
    shown = preview(path)
    assert cause in shown.doubt.cause and shown.conversations == accepted.conversations


def test_a_wrong_mapping_is_questioned_too(read):
    log = as_csv("name q a", *(["Pip", *pair] for pair in PAIRS))
    with pytest.raises(DoubtfulReadingError, match="“a”"):
        read(log, mapping=Mapping(user_text="q", reply_text="name"))
