"""Sanity checks on a log's first conversations, however they were read.

Field names can mislead, and so can a mapping. A doubt stops the import until a person has looked. A
remark is only reported.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from affreview.importing.logs.columns import layout_of, name_list, plain
from affreview.importing.logs.content import (
    are_names,
    are_sentences,
    is_object_dump,
    is_stream,
    word_count,
)
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.mapping import NeedsMappingError
from affreview.importing.logs.pieces import as_id, quoted_names
from affreview.importing.logs.speakers import side_of, speaker_of
from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Role

_CONVERSATIONS, _MESSAGES = 200, 200  # that are looked at; the second is of each conversation
_CLOCK_SKEW = timedelta(minutes=1)
_NEVER_SPEECH = re.compile(
    "reason|think|thought|alternative|title|summary|subject|topic|context|doc|source|chunk|retriev"
    "|system|instruction|persona|description|comment|feedback|note|useragent|error|tag|tool|expla"
    "|rational|annotat|reference|groundtruth|expected|swipes|intent|citation|scenario|situation"
)
_NAME_FIELDS = frozenset(name_list("from sender author user username name speaker sendername"))
_SIDES = {"users' messages": {Role.USER}, "replies": {Role.ASSISTANT, Role.AGENT}}


class Doubt(NamedTuple):
    cause: str
    options: str  # of `affreview mappings make`, that would settle it

    @property
    def advice(self) -> str:
        return (
            f"{self.cause} To correct that, `affreview mappings make` takes {self.options}. "
            "If the reading is right, add --accept."
        )


class DoubtfulReadingError(NeedsMappingError):
    """The file can be read, but the resulting conversations look wrong."""

    def __init__(self, doubt: Doubt) -> None:
        super().__init__(doubt.advice)
        self.doubt = doubt


class ReadingCheck:
    """Finds the first doubt and all remarks. None of them quotes a message."""

    def __init__(self, conversations: Sequence[LoggedConversation]) -> None:
        self._conversations = conversations[:_CONVERSATIONS]
        self._spoken = [
            [one for one in conversation.messages[:_MESSAGES] if one.role in SPEAKERS]
            for conversation in self._conversations
        ]
        self._unused = _unused_fields(self._conversations)
        self.doubt: Doubt | None = None
        self.remarks: list[str] = []
        if conversations:
            for side, roles in _SIDES.items():
                texts = [one.text for said in self._spoken for one in said if one.role in roles]
                self._check_side(side, texts)
            self._check_unused_text()
            self._check_echoes()
            self._check_times()
            self._check_people()

    def _doubt(self, cause: str, options: str) -> None:
        self.doubt = self.doubt or Doubt(cause, options)

    def _check_side(self, side: str, texts: list[str]) -> None:
        is_users = Role.USER in _SIDES[side]
        option = f"--text or --{'user' if is_users else 'reply'}-text"
        count = len(texts) or sum(map(len, self._spoken))
        wordier = [
            name
            for name, values in self._unused.items()
            if 2 * len(values) >= count and are_sentences(values)
        ]
        is_enough = len(texts) >= (3 if is_users else 1)  # one user may well type anything
        if wordier and (not texts or (is_enough and are_names(texts))):
            what = f"The {side} are only names or labels" if texts else f"There are no {side}"
            self._doubt(
                f"{what}, and the sentences in {quoted_names(wordier)} were not read.",
                option,
            )
        elif texts and (data := sum(map(_is_data, texts))) and not self._asks_for_data():
            if is_enough and 2 * data > len(texts):
                self._doubt(
                    f"Most {side} are JSON or other data, and not words.",
                    f"{option}, which can reach into JSON, as in FIELD.INNER",
                )
            elif not is_users:
                self.remarks.append("Some replies are JSON or other data, and are kept as written.")

    def _asks_for_data(self) -> bool:
        asking = (one for said in self._spoken for one in said if one.role is Role.USER)
        return sum("json" in one.text.lower() for one in asking) * 2 >= len(self._spoken)

    def _check_unused_text(self) -> None:
        used = _size(one.text for said in self._spoken for one in said)
        for name, values in self._unused.items():
            nested = _size(text for value in values for text in _message_texts(value))
            if nested > 2 * used:
                self._doubt(
                    f"Most of the messages are inside {quoted_names([name])}, and were not read.",
                    "--speaker and --text",
                )
            elif 4 * nested > used:
                self.remarks.append(
                    f"{quoted_names([name])} also holds messages. It is kept as metadata."
                )
            elif are_sentences(values) and _size(values) > used:
                self.remarks.append(
                    f"{quoted_names([name])} holds more text than the messages do. "
                    "It is kept as metadata."
                )

    def _check_echoes(self) -> None:
        pairs = [
            (asked.text, reply.text)
            for said in self._spoken
            for asked, reply in pairwise(said)
            if asked.role is Role.USER and reply.role is not Role.USER
        ]
        echoes = {asked for asked, reply in pairs if asked == reply and word_count(asked) > 2}
        if len(echoes) > 1 and 2 * len(echoes) >= len(pairs):
            self._doubt(
                "Most replies only repeat the user's message, so a field may have been read for "
                "both sides.",
                "--speaker and --text",
            )

    def _check_times(self) -> None:
        steps = [
            later - earlier
            for said in self._spoken
            for earlier, later in pairwise(one.time for one in said if one.time)
        ]
        back = sum(step < -_CLOCK_SKEW for step in steps)
        if back > 1 and 4 * back > len(steps):
            self._doubt(
                "Times often run backwards, and sorting by them would part replies from their "
                "messages.",
                "--time",
            )

    def _check_people(self) -> None:
        crowds = [
            (conversation, *crowd)
            for conversation, said in zip(self._conversations, self._spoken, strict=True)
            if (crowd := _most_people(said, by_name=not conversation.source_id))[0] > 1
        ]
        if not crowds:
            return
        field = quoted_names([crowds[0][2]])
        is_usual = 2 * sum(count > 2 for _, count, _ in crowds) > len(self._conversations)
        is_unparted = 2 * sum(not one.source_id for one, _, _ in crowds) > len(self._conversations)
        if is_usual or is_unparted:
            self._doubt(
                f"Several users speak in one conversation, going by {field}.",
                "--conversation, and --reply-conversation if replies name the user elsewhere",
            )
        else:
            self.remarks.append(f"Several users speak in some conversations, going by {field}.")


def _unused_fields(conversations: Iterable[LoggedConversation]) -> dict[str, list[Any]]:
    """Collect metadata values by field, except for fields whose names rule out speech."""
    fields = defaultdict(list)
    for conversation in conversations:
        messages = conversation.messages[:_MESSAGES]
        for metadata in (conversation.metadata, *(message.metadata for message in messages)):
            for name, value in metadata.items():
                fields[name].append(value)
    return {
        name: values for name, values in fields.items() if not _NEVER_SPEECH.search(plain(name))
    }


def _size(values: Iterable[Any]) -> int:
    """Count the characters in the distinct strings among the values."""
    return sum(map(len, {value for value in values if isinstance(value, str)}))


def _is_data(text: str) -> bool:
    if text.startswith(("{", "[{")):
        return decoded(text) is not text or text[1:].lstrip("{ \n").startswith('"')
    return is_stream(text) or ("=" in text[:40] and is_object_dump(text))


def _message_texts(value: Any, depth: int = 0) -> Iterator[Any]:
    value = decoded(value) if depth == 0 else value
    if depth < 50 and isinstance(value, list | dict):
        layout = layout_of(tuple(value) if isinstance(value, dict) else ())
        if isinstance(value, dict) and layout.text and side_of(speaker_of(value, layout)[1]):
            yield value[layout.text]
        for inner in value.values() if isinstance(value, dict) else value[:_MESSAGES]:
            yield from _message_texts(inner, depth + 1)


def _most_people(said: list[LoggedMessage], *, by_name: bool) -> tuple[int, str]:
    """Return the most distinct users that one metadata field shows, and that field's name."""
    people = defaultdict(set)
    for message, following in pairwise([*said, None]):
        if message and message.role is Role.USER:
            # The fields of a row that holds an exchange are on its reply.
            is_exchange = not message.metadata and following and following.time == message.time
            metadata = following.metadata if is_exchange and following else message.metadata
            names = [name for name in message.metadata if by_name and plain(name) in _NAME_FIELDS]
            for name in (*layout_of(tuple(metadata)).person_ids, *names[:1]):
                people[name].add(as_id(metadata[name]))
    return max(((len(ids - {None}), name) for name, ids in people.items()), default=(0, ""))
