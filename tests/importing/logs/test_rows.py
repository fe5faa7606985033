"""What the rows of a table mean: columns, speakers, sessions, order and metadata."""

import json

import pytest

from affreview.importing.logs import spilling
from affreview.importing.logs.files import tables
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from tests.importing.logs.logs import as_csv

SAID = ["user: Hi", "assistant: Hello"]


@pytest.mark.parametrize(
    "table",
    [
        "conversation_id,role,content\n1,user,Hi\n1,assistant,Hello",
        " Session ID , SPEAKER ,Message Text\n1,Customer,Hi\n1,BOT,Hello",
        "text,senderType,chatId\nHi,visitor:,1\nHello,Virtual Agent,1",
        "thread,from,body\n1,Ｕｓｅｒ,Hi\n1,CoachBot,Hello",
        "ticket,sender,direction,message\n1,Kim,inbound,Hi\n1,Ava,outbound,Hello",
        "session,is_bot,text\n1,FALSE,Hi\n1,TRUE,Hello",
        "session,role,text,user,agent\n1,user,Hi,kim,v3\n1,bot,Hello,kim,v3",
        "session_id,User Message,Bot Response\n1,Hi,Hello",
        "session,user,prompt,completion,model\n1,kim,Hi,Hello,v3",
        "session,sender,message,reply\n1,kim,Hi,Hello",
        "session,Human,AI\n1,Hi,Hello",
        "id,Question (EN),Answer (EN)\n1,Hi,Hello",
    ],
)
def test_usual_names(read, table):
    result = read(table)
    assert (result.ids, result.said, result.skipped) == (["1"], [SAID], [])


@pytest.mark.parametrize(
    "table", ["customer,agent,transcript\nKim,Sam,Hi", "customer,agent,message\nKim,Sam,Hi"]
)
def test_peoples_names_are_not_taken_for_an_exchange(read, table):
    with pytest.raises(NeedsMappingError):
        read(table)


def test_interleaved_sessions_with_ids_that_are_equal_as_numbers(read):
    ids = ["007", "7", "9007199254740992", "9007199254740993"]
    rows = [f"{key},user,Hi" for key in ids] + [f"{key},bot,Hello" for key in reversed(ids)]
    result = read("\n".join(["session,role,text", *rows]))
    assert (result.ids, result.said) == (ids, [SAID] * 4)


def test_a_session_that_spans_the_file_does_not_hold_up_the_rest(read):
    others = [f"{number},user,Yo" for number in range(1500)]
    result = read("\n".join(["session,role,text", "long,user,Hi", *others, "long,bot,Hello"]))
    assert len(set(result.ids)) == 1501
    assert result.ids[0] != "long"
    assert result.said[result.ids.index("long")] == SAID


def test_metadata_goes_to_the_conversation_where_it_is_constant(read):
    result = read(
        "session,message_id,role,text,plan,score,note\n1,m1,user,Hi,pro,,\n1,m2,bot,Hello,pro,5, "
    )
    (conversation,) = result.conversations
    assert conversation.metadata == {"plan": "pro"}
    assert [(m.source_id, m.metadata) for m in conversation.messages] == [
        ("m1", {}),
        ("m2", {"score": "5"}),
    ]


def test_words_that_look_like_missing_values_are_messages(read):
    assert read("question,answer\nNA,None\nnull,0").said == [
        ["user: NA", "assistant: None"],
        ["user: null", "assistant: 0"],
    ]


def test_either_side_of_an_exchange_may_be_missing(read):
    expected = [["assistant: Welcome", *SAID, "user: Bye"]]
    assert read("session,query,response\n1,,Welcome\n1,Hi,Hello\n1,Bye,").said == expected
    rows = [{"response": "Welcome"}, {"query": "Hi", "response": "Hello"}, {"query": "Bye"}]
    assert read("\n".join(json.dumps({"session": 1, **row}) for row in rows)).said == expected


def test_exchanges_without_a_session_stand_alone(read):
    rows = [{"query": "Hi", "response": "Hello"}] * 2
    for text in json.dumps(rows), json.dumps(rows, indent=2), "query,response\nHi,Hello\nHi,Hello":
        result = read(text)
        assert (result.ids, result.said) == ([None, None], [SAID, SAID])


def test_replies_written_as_lists_are_unwrapped_only_where_all_are(read):
    table = "question,answer\nHi,\"['', 'Hello.', 'How are you?']\"\n"
    assert read(table).said == [["user: Hi", "assistant: Hello.\n\nHow are you?"]]
    assert read(table + "Hi,Hello").said[0][1] == "assistant: ['', 'Hello.', 'How are you?']"


@pytest.mark.parametrize(
    ("speakers", "roles", "is_told"),
    [
        ("customer agent", "user assistant", True),
        ("customer agent bot", "user agent assistant", False),
        ("client counsellor human_agent", "user assistant agent", True),
        ("customer operator", "user agent", False),
        ("system user system", "system user assistant", True),
        ("user system assistant", "user system assistant", False),
        ("user Ava", "user assistant", True),
        ("Kim bot Sam", "user assistant user", True),
    ],
)
def test_roles_that_depend_on_who_else_speaks(read, speakers, roles, is_told):
    result = read("session,speaker,text\n" + "".join(f"1,{s},Hi\n" for s in speakers.split()))
    assert [message.role for message in result.conversations[0].messages] == roles.split()
    assert (bool(result.notices), result.skipped) == (is_told, [])


def test_a_bot_anywhere_in_the_file_makes_the_agent_a_person(read):
    result = read("session,role,text\n1,user,Hi\n1,agent,Hello\n2,user,Hi\n2,bot,Hello")
    assert result.said == [["user: Hi", "agent: Hello"], SAID]


def test_bad_rows_are_reported_without_their_words(read):
    result = read(
        "session,role,text,type\n1,user,Hi,\n1,my secret,x,\n1,,secret,\n1,user,,\n"
        ",user,secret,\n1,admin,secret,note\n1,bot,Hello,"
    )
    assert (result.said, result.skipped) == ([SAID], [3, 4, 5, 6, 7])
    assert "secret" not in result.told


@pytest.mark.parametrize(
    ("table", "ids", "told"),
    [
        ("session,role,text\n1,user,Hi\n,bot,Hello\n2,user,Hi\n,bot,Hello", ["1", "2"], "above"),
        ("id,role,text\n1,user,Hi\n2,user,Hi\n2,bot,Hello\n1,bot,Hello", ["1", "2"], "by “id”"),
        ("id,user_id,role,text\n1,k,user,Hi\n2,k,bot,Hello", ["k"], "by “user_id”"),
        ("id,role,text\n1,user,Hi\n2,bot,Hello", [None], "read as one"),
        ("session,q,a\n1.23457E+15,Hi,Hello", ["1.23457E+15"], "rounded"),
    ],
)
def test_an_assumption_about_sessions_is_reported(read, table, ids, told):
    result = read(table)
    assert (result.ids, result.said, result.skipped) == (ids, [SAID] * len(ids), [])
    assert told in result.told


@pytest.mark.parametrize(
    ("column", "rows", "order"),
    [
        ("turn", ["user,c,10", "user,a,9", "bot,b,9"], "abc"),
        ("turn", ["user,a,1", "user,b,2", "user,c,1"], "abc"),
        ("time", ["bot,b,1750000002", "user,a,1750000001"], "ab"),
        ("time", ["user,c,1750000002", "bot,b,1750000001", "user,a,1750000001"], "abc"),
        ("time", ["user,a,1750000002", "bot,b,1750000001"], "ab"),
        ("time", ["user,a,1750000002", "bot,b,1750000001", "user,c,1750000003"], "abc"),
    ],
)
def test_order(read, column, rows, order):
    (conversation,) = read("\n".join([f"role,text,{column}", *rows])).conversations
    assert "".join(message.text for message in conversation.messages) == order


def test_a_lone_exchanges_rating_stays_on_its_reply(read):
    (conversation,) = read("q,a,plan,feedback\nHi,Hello,pro,down").conversations
    assert conversation.metadata == {"plan": "pro", "feedback": "down"}
    assert conversation.messages[1].metadata == {"feedback": "down"}


def test_a_name_is_one_speaker_however_its_accent_is_stored(read):
    log = "chat,speaker,text\n1,user,Hi\n1,Chlo\u00e9,Hello\n1,user,Bye\n1,Chloe\u0301,Goodbye\n"
    assert read(log).said == [["user: Hi", "assistant: Hello", "user: Bye", "assistant: Goodbye"]]
    as_agent = read(log, mapping=Mapping(roles={"CHLO\u00c9": "agent"}))
    assert as_agent.said == [["user: Hi", "agent: Hello", "user: Bye", "agent: Goodbye"]]


def test_a_table_is_parsed_once_and_waits_on_disk_for_its_ends(read, tmp_path, monkeypatch):
    rows = [(f"c{n % 700}", ("user", "bot")[n // 700], f"Message {n}") for n in range(1400)]
    parsed, shares, real = [], [], tables.Record
    monkeypatch.setattr(spilling, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(tables, "Record", lambda *given: parsed.append(1) or real(*given))
    log = as_csv("conversation_id role text", *rows)
    result = read(log, scratch=tmp_path, progress=shares.append)
    assert result.said == [
        [f"user: Message {n}", f"assistant: Message {n + 700}"] for n in range(700)
    ]
    assert len(parsed) < 1.5 * len(rows)  # its first rows are a sample too
    assert shares == sorted(shares) and shares[-1] > 0.5 and not list(tmp_path.iterdir())
