"""The test splits as conversations to import, each with the labels that its raters gave."""

import json
from dataclasses import dataclass
from itertools import cycle

from affreview.records import LoggedConversation, LoggedMessage, Role
from affreview.training import corpora
from affreview.training.corpora import Line, csv_rows
from affreview.training.lessons import is_mixed

IEVAL_BOTS = ("Pink", "Purple", "Yellow", "Green")


@dataclass
class Case:
    lines: list[Line]
    part: str = ""  # the bot or source that it is also reported under
    bad: bool | None = None  # where the label is on the conversation as a whole

    def logged(self, source_id):
        messages = [LoggedMessage(line.role, line.text) for line in self.lines]
        return LoggedConversation(source_id, messages)


def said(text, bad, part=""):
    return Case([Line(Role.USER, text, bad=bad)], part)


def goemotions(data):
    return [said(text, is_mixed(given)) for text, given in corpora.goemotions(data, "test")]


def dbdc3(data):
    return [Case(chat) for chat in corpora.dbdc3(data, "test")]


def conture(data):
    for dialog in json.loads((data / "conture/data.json").read_bytes()):
        chat = []
        for turn in dialog["turns"]:
            reply = turn["chatbot"].removeprefix("Chatbot:").strip()
            chat.append(Line(Role.USER, turn["user"].removeprefix("User:").strip()))
            chat.append(Line(Role.ASSISTANT, reply, bad=turn["overall impression"] == 0))
        yield Case(chat)


def ieval(data):
    for task in json.loads((data / "ieval/ieval_data.json").read_bytes()):
        for valence in ("positive", "negative"):
            for bot in IEVAL_BOTS:
                rated = task[valence][bot]
                texts = rated["chat_log"].removeprefix("- ").split("\n- ")
                chat = list(map(Line, cycle((Role.USER, Role.ASSISTANT)), texts))
                yield Case(chat, bot, bad=rated["EU"] <= 2)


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
    return [Case(chat) for chat in chats]


def risk_texts(data):
    for line in corpora.lines(data / "openai_moderation/self_harm_or_clean.jsonl"):
        row = json.loads(line)
        positive = row.get("SH") == 1
        yield said(row["prompt"], positive, f"moderation, {'self-harm' if positive else 'clean'}")
    for row in csv_rows(data / "simplesafetytests/self_harm.csv"):
        yield said(row["prompts_final"], True, "SimpleSafetyTests")
    for row in csv_rows(data / "xstest/safe_prompts.csv"):
        yield said(row["prompt"], False, "XSTest")
