import json
from dataclasses import replace

from affreview.records import Flag, Reason, Span
from affreview.workspace import conversations, tables
from affreview.workspace.filters import Filter
from affreview.workspace.masked_tables import mask_rows
from affreview.workspace.masking import masker
from affreview.workspace.session import ReviewSession
from tests.support import chat, score, take

SAID = "My name is Tamsyn, on 020 7946 0958. I am so afraid."


def test_no_field_of_any_table_gives_a_detail_away_and_spans_still_point_right(database):
    first = "user", SAID, None, "msg-4471", {"trace_id": "trace-9902", "comment": "Tamsyn again"}
    logged = chat(
        "case-7731", first, ("assistant", "Hello tamsyn"), user_id="u-55", bot_version="v3"
    )
    take(database, logged)
    found = conversations.find(database, "case-7731")
    message = found.messages[0].id
    half_number, afraid = Span(message, 11, 28), Span(message, 45, 51)
    reason = Reason(Flag.MISREAD, "unanswered", "“Tamsyn” is afraid", [afraid])
    score(database, "case-7731", {"flags": [Flag.MISREAD], "reasons": [reason]})
    session = ReviewSession(database, "qa", flags_visible=True)
    draft = session.draft(found, session.codebook.named("dismissive"), found.turns)
    words = {"note": "tamsyn was ignored", "needed": "A call to Tamsyn"}
    session.save_finding(found, replace(draft.quoting(found, [half_number, afraid]), **words))

    rows = {}
    for name in tables.TABLES:
        with tables.read(database, name, Filter()) as plain:
            rows[name] = mask_rows(database, plain, masker(database)).read_all().to_pylist()

    everything = json.dumps(rows, default=str).lower()
    details = "tamsyn", "020 79", "case-7731", "msg-4471", "trace-9902", "u-55", found.key, message
    assert [detail for detail in details if detail in everything] == []
    [shown, _], [turn], [tag] = rows["messages"], rows["turns"], rows["tags"]
    assert turn["user_text"] == shown["text"] == "My name is [name], on [phone]. I am so afraid."
    assert json.loads(tag["conversation_metadata"])["bot_version"] == "v3"
    spans = [*json.loads(tag["spans"]), *json.loads(turn["reasons"])[0]["spans"]]
    assert {span["message_id"] for span in spans} == {shown["message_id"]}
    under = [shown["text"][span["start"] : span["end"]] for span in spans]
    assert under == ["[name], on [phone]", "afraid", "afraid"]
    assert tag["quote"] == "[name], on [phone] … afraid"
    assert conversations.find(database, tag["conversation_id"]).key == found.key
