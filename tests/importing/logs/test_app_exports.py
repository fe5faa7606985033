"""Exports of chat apps, in which a conversation is a tree."""

import io
import json
import zipfile

import pytest

SAID = ["user: Hi", "assistant: Hello"]


def node(parent, role, text, kind="text", **fields):
    content = {"content_type": kind, "parts": [text]}
    message = {"author": {"role": role}, "content": content, "create_time": 1750000000, **fields}
    return {"parent": parent, "message": {"id": text, "metadata": {}} | message}


def chatgpt(key="c", leaf="new", **nodes):
    mapping = {
        "root": {"parent": None, "message": None},
        "q": node("root", "user", "Hi") | {"children": ["old", "new"]},
        "new": node("q", "assistant", "Hello", metadata={"model_slug": "m"}),
        "old": node("q", "assistant", "Go away"),
    }
    return {"id": key, "create_time": 1750000000, "current_node": leaf, "mapping": mapping | nodes}


def test_the_active_branch_is_the_conversation(read):
    result = read([chatgpt()])
    assert (result.ids, result.said) == (["c"], [SAID])
    (chat,) = result.conversations
    assert chat.metadata["model"] == "m"
    assert chat.messages[1].metadata == {"model": "m", "alternatives": ["Go away"]}


def test_parents_that_run_in_a_circle(read):
    assert read([chatgpt(root={"parent": "new", "message": None})]).said == [SAID]


def test_custom_instructions_are_not_the_users_words(read):
    content = {"content_type": "user_editable_context", "user_instructions": "Be brief"}
    root = node(None, "user", "", content=content)
    assert read([chatgpt(root=root)]).said == [["system: Be brief", *SAID]]


@pytest.mark.parametrize(
    ("last", "said"),
    [
        (node("new", "assistant", "find()", recipient="browser"), ["tool: find()"]),
        (node("new", "assistant", "", content={"content_type": "thoughts", "thoughts": []}), []),
        (node("new", "user", "x", metadata={"is_visually_hidden_from_conversation": True}), []),
        (node("new", "assistant", ""), []),
        (
            node("new", "assistant", "\ue203Rain\ue204.\ue200cite\ue202t0\ue201"),
            ["assistant: Rain."],
        ),
        (
            node("new", "user", {"content_type": "image_asset_pointer"}, "multimodal_text"),
            ["user: [image]"],
        ),
        (
            node(
                "new",
                "user",
                {"content_type": "audio_transcription", "text": "Yo"},
                "multimodal_text",
            ),
            ["user: Yo"],
        ),
    ],
)
def test_what_is_dialogue(read, last, said):
    result = read(chatgpt(leaf="last", last=last))
    assert (result.said, result.notices) == ([SAID + said], [])


def test_one_odd_conversation_costs_nothing(read):
    odd = chatgpt("b")
    del odd["create_time"]
    for key in "q", "new":
        del (
            odd["mapping"][key]["message"]["metadata"],
            odd["mapping"][key]["message"]["create_time"],
        )
    result = read([chatgpt("a"), odd, chatgpt("c")])
    assert (result.ids, result.said, result.notices) == (["a", "b", "c"], [SAID] * 3, [])


def test_an_export_in_numbered_pieces_with_its_thumbs(read):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("conversations-001.json", json.dumps([chatgpt("b", leaf="old")]))
        archive.writestr("conversations-000.json", json.dumps([chatgpt("a")]))
        archive.writestr(
            "message_feedback.json", '[{"message_id": "Go away", "rating": "thumbsDown"}]'
        )
    result = read(file.getvalue())
    assert (result.ids, result.notices) == (["a", "b"], [])
    assert [c.messages[1].metadata.get("feedback") for c in result.conversations] == [None, "down"]


def test_claude(read):
    def message(key, parent, sender, text, *blocks):
        return {
            "uuid": key,
            "parent_message_uuid": parent,
            "sender": sender,
            "text": text,
            "content": list(blocks),
        }

    blocks = {"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hello"}
    messages = [
        message("q", "0", "human", "Hi"),
        message("new", "q", "assistant", "Hmm Hello", *blocks),
        message("old", "q", "assistant", "Go away"),
    ]
    chat = {"uuid": "c", "account": {"uuid": "kim"}, "chat_messages": messages}
    shell = {"uuid": "d", "chat_messages": [message("q", None, "human", "")]}
    result = read([chat | {"current_leaf_message_uuid": "new"}, shell])
    assert (result.ids, result.said, len(result.skipped)) == (["c"], [SAID], 1)
    assert result.conversations[0].metadata == {"user_id": "kim"}


def test_open_webui(read):
    reply = '<details type="reasoning" done="true">\n> Hmm\n</details>\nHello'
    nodes = {
        "q": {"parentId": None, "role": "user", "content": "Hi", "timestamp": 1750000000},
        "new": {
            "parentId": "q",
            "role": "assistant",
            "content": reply,
            "annotation": {"rating": "-1"},
        },
        "old": {"parentId": "q", "role": "assistant", "content": "Go away"},
    }
    chat = {"messages": list(nodes.values()), "history": {"messages": nodes, "currentId": "new"}}
    result = read([{"id": "c", "user_id": "kim", "chat": chat}, {"id": "", **chat}])
    assert (result.ids, result.said) == (["c", None], [SAID, SAID])
    assert result.conversations[0].messages[1].metadata["feedback"] == "down"


def test_ai_studio(read):
    chunks = [("user", "Hi", False), ("model", "Hmm", True), ("model", "Hello", False)]
    listed = [{"role": role, "text": text, "isThought": thought} for role, text, thought in chunks]
    saved = {"systemInstruction": {}, "chunkedPrompt": {"chunks": listed, "pendingInputs": []}}
    assert read(saved).said == [SAID]
