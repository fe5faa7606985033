import json
from dataclasses import replace

from affreview.masking.masker import Masker, Terms
from affreview.records import Flag, Reason, Span
from affreview.workspace import conversations, masking_pool, tables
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


def test_child_processes_share_the_work_and_give_the_same_rows(database, monkeypatch):
    def masked():
        with tables.read(database, "turns", Filter()) as plain:
            return mask_rows(database, plain, own).read_all().to_pylist()

    take(database, *(chat(f"c{n}", f"{SAID} {n}", f"Plan {n} is Project Heron") for n in range(4)))
    own = Masker(database.secret, Terms(hide=("project heron",)))
    alone = masked()
    assert alone[3]["reply_text"] == "Plan 3 is [term]"

    monkeypatch.setattr(masking_pool, "_LEAST_SHARE", 1)
    monkeypatch.setattr(masking_pool, "cores", lambda: 2)
    searched, find = [], Masker.find
    monkeypatch.setattr(Masker, "find", lambda *given: searched.append(given) or find(*given))
    assert masked() == alone
    searched_here = {text for each, text in searched if each is own}
    assert len(searched_here) == 4  # of the eight messages

    monkeypatch.setattr(masking_pool.Child, "answer", lambda *_: None)  # as when a child is killed
    assert masked() == alone
