"""The usual names of columns and JSON keys, and the record layout that a set of them implies.

Names are compared in their plain form, so `Session ID`, `session_id` and `sessionId` are one.
Each list runs from the surest name to the least sure.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any


def name_list(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _joined(firsts: str, seconds: str) -> list[str]:
    return [first + second for first, second in product(firsts.split(), seconds.split())]


_SESSIONS = "conversation session chat thread dialogue dialog conv convo ticket case"
_SESSION = [
    *_joined(_SESSIONS, "id uuid key number no ref"),
    *name_list(_SESSIONS),
    "transcriptid",
    "threadts",
]
_MESSAGE_ID = _joined("message msg utterance log event", "id uuid")
_OWN_ID = name_list("id uuid")
_ADDRESSES = name_list("phone phonenumber mobile email")
_PERSON_ID = [
    *_joined("user enduser customer client visitor patient contact sender", "id"),
    *(first + last for first in ("", "user", "customer", "contact") for last in _ADDRESSES),
    *name_list("msisdn waid username user"),
]
_PARENT = name_list("parentmessageid parentmessageuuid parentid parentuuid parent")

_ROLE = ["role", *_joined("speaker sender author participant message from actor", "role")]
_SURE_SPEAKER = [*_ROLE, "speaker", "interlocutor"]
_SPEAKER = [
    *_SURE_SPEAKER,
    *_joined("speaker sender author participant from actor user", "type class"),
    *name_list("from sender author who participant actor party sentby messagefrom direction"),
    *_joined("speaker sender author", "name"),
    *name_list("source type messagetype user username name"),
]
_IS_BOT = _joined("is from isfrom issentby", "bot assistant ai")
_IS_USER = [
    *_joined("is from isfrom iscreatedby issentby", "user customer human"),
    *name_list("inbound incoming isinbound isincoming"),
]
_IS_PRIVATE = name_list("private isprivate internal isinternal isnote isprivatenote isinternalnote")
_IS_PUBLIC = name_list("public ispublic")
_KIND = name_list("parttype messagetype eventtype type visibility")

_TEXT = [
    *name_list("content text"),
    *_joined("message msg utterance chat", "text content body"),
    *name_list("message utterance body msg value chatmessage parts"),
]
_USERS = "user customer human client visitor patient"
_BOTS = "assistant bot chatbot ai model gpt chatgpt llm agent coach counsellor counselor therapist"
_QUESTION = [
    *_joined(_USERS, "message text input query question utterance prompt msg content said says"),
    *_joined("question query prompt input request utterance", "text"),
    *name_list("question query prompt instruction utterance input request"),
    *_TEXT,
    *name_list(f"{_USERS} q"),
]
SURE_REPLY = [
    *_joined(_BOTS, "response reply answer message text output utterance msg content said says"),
    *_joined("response reply answer output", "text message"),
    *name_list("systemresponse response reply answer completion output"),
]
_REPLY = [*SURE_REPLY, *name_list("assistant bot chatbot ai gpt chatgpt agent coach a")]
_TRANSCRIPT = name_list("transcript chattranscript chatlog messages")
_CALLS = name_list("toolcalls functioncall toolinvocations")

_TIME = [
    *name_list(
        "dateunixtime timestamp datetime timestamputc datetimeutc createdat createdatutc sentat"
    ),
    *_joined("message user request question query event create", "timestamp time datetime"),
    *_joined("message request question", "createdat"),
    *name_list("ts timestampms timeutc time created createdon sent starttime startedat"),
    *name_list("startdatetime conversationstarttime sessionstart started"),
    *name_list("starttimestamp starttimeunixsecs askedat sendtime senttime receivedat"),
]
_DATE = name_list("date messagedate createddate datecreated sentdate datesent senddate startdate")
_REPLY_TIME = [
    *_joined("response reply answer bot assistant", "timestamp createdat datetime time"),
    *name_list("repliedat answeredat respondedat"),
]
_ORDER = [
    *_joined("message msg utterance turn", "index idx number no num order position"),
    *name_list("seq sequence sequencenumber position turn turnid"),
]

# Metadata that filters and links rely on has one name, whatever the source called it.
_USUAL_NAMES = {
    spelling: name
    for name, spellings in {
        "user_id": "userid requestuserid enduserid enduser customerid visitorid",
        "trace_id": "traceid",
        "model": "model modelname modelslug modelversion llmmodel",
        "bot_version": "botversion chatbotversion assistantversion agentversion",
    }.items()
    for spelling in name_list(spellings)
}


@dataclass(frozen=True, slots=True)
class Layout:
    """Which field of a record holds what, by the names that the record itself uses."""

    session: str | None
    own_id: str | None  # of the record, be that a conversation, an exchange or a message
    message_id: str | None
    person_ids: tuple[str, ...]
    parent: str | None
    time: str | None
    date: str | None
    reply_time: str | None
    order: str | None
    kinds: tuple[str, ...]
    # A message has these:
    speakers: tuple[str, ...]
    speaker_is_sure: bool  # the first of them is named for roles, and not for people
    is_bot: str | None
    is_user: str | None
    is_private: str | None
    is_public: str | None
    texts: tuple[str, ...]  # the first that is filled is the text
    text: str | None
    calls: tuple[str, ...]
    refusal: str | None
    # An exchange has these instead:
    questions: tuple[str, ...]
    reply: str | None
    spare_replies: tuple[str, ...]  # for a row in which that is empty
    reply_is_sure: bool  # False for a column named only after a speaker, such as "bot"
    reply_speaker: str  # "agent" leaves open whether a person or the bot answered
    # What those amount to:
    is_exchange: bool = False
    has_text: bool = False  # these are the fields of a message or an exchange
    is_simple: bool = False  # a speaker, a text, perhaps a time and an id, and otherwise metadata
    others: tuple[tuple[str, str], ...] = ()  # that metadata, each with its usual name

    @property
    def may_be_private(self) -> bool:
        return bool(self.is_private or self.is_public or self.kinds[1:])

    @property
    def recognised(self) -> int:
        names = {self.session, self.own_id, self.message_id, self.time, self.date, self.order}
        return len({*names, *self.speakers, *self.questions, self.text, self.reply, None}) - 1


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Normalise a name, by dropping case, spacing, punctuation and any remark in brackets."""
    name = unicodedata.normalize("NFKC", name[:200]).casefold()
    return re.sub(r"(?<=.)\(.*?\)|[\W_]", "", name)


@lru_cache(maxsize=256)
def layout_of(names: tuple[str, ...]) -> Layout:
    written = {plain(name): name for name in reversed(names)}

    def every(wanted: Iterable[str]) -> tuple[str, ...]:
        return tuple(written[name] for name in wanted if name in written)

    def first(wanted: Iterable[str]) -> str | None:
        return next(iter(every(wanted)), None)

    text, question, reply = first(_TEXT), first(_QUESTION), first(_REPLY)
    if first(SURE_REPLY):
        is_exchange = not (text and first(_SURE_SPEAKER))
    else:  # beside a column of text, "customer" and "agent" give the people's names
        is_exchange = not (text or first(_TRANSCRIPT))
    if not (is_exchange and question):
        question = reply = None
    questions: tuple[str, ...] = (question,) if question and reply else ()
    if questions and question == written.get("instruction"):
        questions = every(["instruction", "input"])
    layout = Layout(
        session=first(_SESSION),
        own_id=first(_OWN_ID),
        message_id=first([*_MESSAGE_ID, *_OWN_ID]),
        person_ids=tuple(name for name in every(_PERSON_ID) if name not in questions),
        parent=first(_PARENT),
        time=first(_TIME),
        date=first(_DATE),
        reply_time=first(_REPLY_TIME),
        order=first(_ORDER),
        kinds=every(_KIND),
        speakers=() if reply else every(_SPEAKER),
        speaker_is_sure=bool(first(_ROLE)),
        is_bot=first(_IS_BOT),
        is_user=first(_IS_USER),
        is_private=first(_IS_PRIVATE),
        is_public=first(_IS_PUBLIC),
        texts=() if reply else every(_TEXT),
        text=None if reply else text,
        calls=every(_CALLS),
        refusal=first(["refusal"]),
        questions=questions,
        reply=reply,
        spare_replies=every(SURE_REPLY)[1:] if reply else (),
        reply_is_sure=bool(first(SURE_REPLY)),
        reply_speaker="agent" if reply and plain(reply).startswith("agent") else "assistant",
    )
    return _summed_up(layout, names)


def _summed_up(layout: Layout, names: tuple[str, ...]) -> Layout:
    has_speaker = layout.speakers or layout.is_bot or layout.is_user
    has_words = layout.text or layout.calls or layout.refusal
    needs_care = layout.calls or layout.refusal or layout.date or layout.may_be_private
    is_flagged = (layout.is_bot or layout.is_user) and not layout.speaker_is_sure
    taken = {*layout.speakers[:1], layout.text, layout.time, layout.message_id}
    return replace(
        layout,
        is_exchange=layout.reply is not None,
        has_text=bool(layout.reply or (has_speaker and has_words)),
        is_simple=bool(layout.speakers and layout.text and not needs_care and not is_flagged),
        others=tuple(pair for pair in _usual_names(names).items() if pair[0] not in taken),
    )


def with_usual_names(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata under its usual names, which may be the same dictionary."""
    if not (metadata and (usual := _renamed(tuple(metadata)))):
        return metadata
    return {usual[name]: value for name, value in metadata.items()}


@lru_cache(maxsize=256)
def _renamed(names: tuple[str, ...]) -> dict[str, str] | None:
    usual = _usual_names(names)
    return None if tuple(usual.values()) == names else usual


def _usual_names(names: tuple[str, ...]) -> dict[str, str]:
    usual: dict[str, str] = {}
    for name in names:
        wanted = _USUAL_NAMES.get(plain(name))
        is_free = wanted not in names and wanted not in usual.values() if wanted else False
        usual[name] = wanted if wanted and is_free else name
    return usual
