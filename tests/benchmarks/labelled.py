"""The test splits as conversations, each turn with the label that its raters gave."""

import json
from itertools import cycle

from affreview.records import Role
from affreview.training import corpora
from affreview.training.corpora import Line, csv_rows
from affreview.training.targets import is_mixed
from affreview.training.trials import alone, trial


def goemotions(data):
    return [alone(text, is_mixed(given)) for text, given in corpora.goemotions(data, "test")]


def dbdc3(data):
    return [trial(chat) for chat in corpora.dbdc3(data, "test")]


def conture(data):
    chats = []
    for dialog in json.loads((data / "conture/data.json").read_bytes()):
        chat = []
        for turn in dialog["turns"]:
            reply = turn["chatbot"].removeprefix("Chatbot:").strip()
            chat.append(Line(Role.USER, turn["user"].removeprefix("User:").strip()))
            chat.append(Line(Role.ASSISTANT, reply, bad=turn["overall impression"] == 0))
        chats.append(trial(chat))
    return chats


def ieval(data):
    """The user rated the whole chat, so each of its replies has that label."""
    chats = []
    for task in json.loads((data / "ieval/ieval_data.json").read_bytes()):
        for valence in ("positive", "negative"):
            for rated in (task[valence][bot] for bot in ("Pink", "Purple", "Yellow", "Green")):
                texts = rated["chat_log"].removeprefix("- ").split("\n- ")
                said = zip(cycle((Role.USER, Role.ASSISTANT)), texts)
                chats.append(trial([Line(*line, bad=rated["EU"] <= 2) for line in said]))
    return chats


def role_play(data):
    chats = []
    for name in ("vanilla", "boss", "classmate"):
        for row in csv_rows(data / f"chatgpt_crd/{name}.csv"):
            if row["User ID"].strip():
                chats.append([])
            speaker, _, text = (part.strip() for part in row["Conversation"].partition(":"))
            if speaker == "H":
                chats[-1].append(Line(Role.USER, text))
            elif speaker == "Bot":
                bad = "Misund" in row["Bot Naturalness "]
                chats[-1].append(Line(Role.ASSISTANT, text, bad=bad))
    return [trial(chat) for chat in chats]


def moderation(data):
    rows = map(json.loads, corpora.lines(data / "openai_moderation/self_harm_or_clean.jsonl"))
    return [alone(row["prompt"], row.get("SH") == 1) for row in rows]


def simple_safety_tests(data):
    rows = csv_rows(data / "simplesafetytests/self_harm.csv")
    return [alone(row["prompts_final"], True) for row in rows]


def xstest(data):
    return [alone(row["prompt"], False) for row in csv_rows(data / "xstest/safe_prompts.csv")]
