"""Logs in no known format: inspecting them, and reading them as a mapping says."""

import gzip
import json

import pytest

from affreview.importing.logs.files import json_files
from affreview.importing.logs.inspection import inspect_log
from affreview.importing.logs.mapping import Mapping, MappingError, NeedsMappingError
from affreview.importing.logs.reader import preview, read_log
from tests.support import ODD_LOG

SAID = ["user: Hi there", "assistant: Hello to you"]
TURNS = [("Kim", "Hi there"), ("Ava", "Hello to you")]
ROLES = {"Kim": "user", "Ava": "assistant"}
WHEN = "2025-03-14T09:00:00+00:00"

NESTED = [
    {"ref": {"no": key}, "plan": "pro", "log": [{"by": {"n": n}, "said": t} for n, t in TURNS]}
    for key in "ab"
]
FLAT = "vorgang;wer;was;wann\n" + "".join(f"{k};{n};{t};{WHEN}\n" for k in "ab" for n, t in TURNS)
IN_LIST = {"speaker": "log[].by.n", "text": "log[].said", "conversation": "ref.no"}
TRANSCRIPT = "\n".join(f"{name}: {text}" for name, text in TURNS)
CASES = {
    "table": (FLAT, {"conversation": "vorgang", "speaker": "wer", "text": "was", "time": "wann"}),
    "list in a record": ("\n".join(map(json.dumps, NESTED)), IN_LIST),
    "wrapper": (
        json.dumps({"v": 1, "stuff": NESTED}),
        {name: f"stuff[].{path}" for name, path in IN_LIST.items()},
    ),
    "JSON in a cell": (
        "ref,log\n"
        + "".join(
            '{},"{}"\n'.format(k, json.dumps(NESTED[0]["log"]).replace('"', '""')) for k in "ab"
        ),
        IN_LIST | {"conversation": "ref"},
    ),
    "exchanges": (
        "chat,frage,antwort\na,Hi there,Hello to you\nb,Hi there,Hello to you\n",
        {"conversation": "chat", "user_text": "frage", "reply_text": "antwort"},
    ),
    "labels": (
        f'chat,verlauf\na,"{TRANSCRIPT}"\nb,"{TRANSCRIPT}"\n',
        {"conversation": "chat", "speaker": "verlauf", "text": "verlauf"},
    ),
}


@pytest.fixture
def save(tmp_path):
    def save(text):
        path = tmp_path / "log"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(("text", "paths"), CASES.values(), ids=CASES)
def test_an_unknown_log_is_refused_then_guessed_then_read(read, save, text, paths):
    path = save(text)
    inspection = inspect_log(path)
    with pytest.raises(NeedsMappingError):
        read(path)

    mapping = Mapping(**paths, roles=ROLES if "speaker" in paths else {})
    assert inspection.guess == mapping
    assert inspection.fits(mapping)
    result = read(path, mapping=Mapping.from_json(mapping.to_json()))
    assert (result.ids, result.said, result.notices) == (["a", "b"], [SAID, SAID], [])
    assert preview(path, mapping, most=1).conversations == result.conversations[:1]


def test_two_times_are_not_taken_for_two_speakers(save):
    guess = inspect_log(save("\n".join(ODD_LOG.splitlines()[:3]))).guess
    assert (guess.speaker, guess.time) == ("by", "at")


def test_fields_come_with_examples_and_speakers(save):
    inspection = inspect_log(save(gzip.compress(json.dumps(NESTED).encode())))
    assert inspection.fields == {
        "ref.no": ["a", "b"],
        "plan": ["pro"],
        "log[].by.n": ["Kim", "Ava"],
        "log[].said": ["Hi there", "Hello to you"],
    }
    assert inspection.speakers("log[].by.n") == ["Kim", "Ava"]
    assert not inspection.fits(Mapping(speaker="wer", text="was"))


def test_other_fields_and_times_are_kept(read):
    result = read(NESTED, mapping=Mapping(**IN_LIST, roles=ROLES))
    assert result.conversations[0].metadata == {"plan": "pro"}
    assert read(FLAT, mapping=Mapping(**CASES["table"][1], roles=ROLES)).times == [WHEN] * 4


def test_without_a_conversation_field_each_list_is_one(read):
    result = read(NESTED, mapping=Mapping(speaker="log[].by.n", text="log[].said", roles=ROLES))
    assert (result.ids, result.said) == ([None, None], [SAID, SAID])


def test_a_large_wrapper_has_the_same_paths_as_a_small_one(read, monkeypatch):
    monkeypatch.setattr(json_files, "_PORTION", 50)
    text, paths = CASES["wrapper"]
    assert read(text, mapping=Mapping(**paths, roles=ROLES)).said == [SAID, SAID]


def test_the_layout_follows_the_fields_and_not_the_values(save):
    def layout(records):
        return inspect_log(save(json.dumps(records))).layout

    other_day = [{"plan": None, "log": [{"said": "Yo", "by": None}], "ref": 7}] * 9
    assert layout([*other_day, {**NESTED[0], "rare": 1}]) == layout(NESTED)
    assert layout([{**record, "more": 1} for record in NESTED]) != layout(NESTED)
    assert layout({"data": NESTED}) != layout({"data": [{"q": "Hi"}]})


@pytest.mark.parametrize(
    ("speakers", "roles", "expected"),
    [
        ("0 1", {"0": "assistant", "1": "user"}, "assistant user"),
        ("customer Agent", {"agent": "agent"}, "user agent"),
        ("user Ava Max", {"Ava": "assistant", "Max": None}, "user assistant"),
    ],
)
def test_roles_alone_settle_the_speakers_of_a_known_format(read, speakers, roles, expected):
    table = "session,role,text\n" + "".join(f"1,{name},Hi\n" for name in speakers.split())
    result = read(table, mapping=Mapping(roles=roles))
    assert [message.role for message in result.conversations[0].messages] == expected.split()


@pytest.mark.parametrize("speakers", ["0 1", "Kim Sam", "user Ava Max"])
def test_speakers_that_cannot_be_told_apart_are_asked_about(read, speakers):
    with pytest.raises(NeedsMappingError, match=f"“{speakers.split()[-1]}”"):
        read("session,role,text\n" + "".join(f"1,{name},Hi\n" for name in speakers.split()))


def test_a_table_without_names_keeps_its_first_row(read):
    mapping = Mapping(conversation="column 1", speaker="column 2", text="column 3")
    assert read("1,user,Hi there\n1,bot,Hello to you\n", mapping=mapping).said == [SAID]


def test_a_preview_gives_a_reason_or_asks_for_the_date_order(save):
    path = save(FLAT.replace(WHEN, "04/03/2025 09:00"))
    assert "no field “nope”" in preview(path, Mapping(speaker="wer", text="nope")).problem
    mapping = Mapping(**CASES["table"][1], roles=ROLES)
    shown = preview(path, mapping)
    assert (shown.problem, shown.needs_date_order, len(shown.conversations)) == (None, True, 2)
    shown = preview(path, Mapping(**CASES["table"][1], roles=ROLES, date_order="mdy"))
    assert (shown.needs_date_order, shown.conversations[0].messages[0].time.month) == (False, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        ('{"txet": "a"}', "no “txet”"),
        ('{"text": 1}', "path of a field"),
        ('{"text": "a"}', "field for the speaker"),
        ('{"user_text": "a", "reply_text": "a"}', "another for the reply"),
        ('{"text": "a", "reply_text": "b"}', "not both"),
        ('{"roles": []}', "must be an object"),
        ('{"roles": {"Ava": "robot"}}', "role of “Ava”"),
        ('{"date_order": "ymd"}', "dmy"),
    ],
)
def test_a_bad_mapping_names_its_fault(text, cause):
    with pytest.raises(MappingError, match=cause):
        Mapping.from_json(text)


def test_progress_is_reported_and_can_cancel_the_first_pass(save):
    path = save("session,role,text\n" + "".join(f"{n},user,{'Hi ' * 100}\n" for n in range(4000)))
    shares = []
    assert len(list(read_log(path, progress=shares.append))) == 4000
    assert shares == sorted(shares)
    assert shares[0] < 0.2 < 0.8 < shares[-1] <= 1

    def cancel(share):
        if share > 0.2:
            raise KeyError

    with pytest.raises(KeyError):
        next(read_log(path, progress=cancel))


def test_exchanges_listed_newest_first_keep_each_question_before_its_reply(read):
    table = "chat,frage,antwort,wann,plan\n1,Bye,Ciao,1750000009,pro\n1,Hi,Yo,1750000000,pro"
    mapping = Mapping(conversation="chat", user_text="frage", reply_text="antwort", time="wann")
    result = read(table, mapping=mapping)
    assert result.said == [["user: Hi", "assistant: Yo", "user: Bye", "assistant: Ciao"]]
    assert result.conversations[0].metadata == {"plan": "pro"}
