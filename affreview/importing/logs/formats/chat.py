"""A record that lists a conversation's messages: OpenAI's `messages`, ShareGPT and their like."""

from collections.abc import Set
from functools import lru_cache
from typing import Any

from affreview.importing.logs.columns import layout_of, name_list, plain
from affreview.importing.logs.content import flat_message
from affreview.importing.logs.labels import labelled, opens_with_speaker
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.pieces import Fields, Piece, Record, Said, as_id, is_blank
from affreview.importing.logs.speakers import side_of, speaker_of
from affreview.importing.logs.trees import is_root, unnested

_LIST_KEYS = name_list("""
    messages conversations conversation turns dialogue dialog chat history chathistory transcript
    utterances chatmessages messagelist chatlog conversationhistory conversationlog msgs
    messagestree messagetree
""")
_HOLDER_KEYS = name_list("conversation chat session thread data body request payload root tree")
_REPLY_KEYS = ("response", "completion", "answer", "reply")


def fits(keys: Set[str]) -> bool:
    return any(_places(tuple(keys)))


def read(record: Record) -> list[Piece] | None:
    value = record.value
    found = _split({"messages": value} if isinstance(value, list) else value)
    if found is None:
        return None
    entries, fields = found
    extra = decoded(fields["metadata"]) if "metadata" in fields else None
    if isinstance(extra, dict) and extra.keys().isdisjoint(fields):
        del fields["metadata"]
        fields |= extra
    layout = layout_of(tuple(fields))
    ids = [key for key in (layout.session, layout.own_id) if key and as_id(fields[key])]
    source_id = as_id(fields.pop(ids[0])) if ids else next(iter(_sessions(entries[:1])), None)
    source_id = source_id or as_id(fields.get("call_id"))
    entries = _with_outer_messages(unnested(entries), fields)
    return [Piece(record, source_id, entries, fields, is_listed=True)]


def lists_messages(key: str) -> bool:
    return plain(key) in _LIST_KEYS


def has_many_sessions(entries: list[Any]) -> bool:
    """Return whether the entries name several sessions, and so are the rows of a whole log."""
    return len(_sessions(entries)) > 1


def keyed_by_id(value: Fields) -> list[Fields] | None:
    """Return the conversations of an object such as `{"c1": [...], "c2": [...]}`, or None."""
    names_a_field = len(value) == 1 and next(iter(value)).replace("_", "").isalpha()
    if names_a_field or layout_of(tuple(value)).has_text:
        return None
    listed: list[Fields] = [
        {"id": key, **(inner if isinstance(inner, dict) else {"messages": inner})}
        for key, inner in value.items()
    ]
    return listed if listed and all(map(_split, listed)) else None


def _split(value: Any) -> tuple[list[Any], dict[str, Any]] | None:
    """Split a record into its list of messages and its other fields."""
    lists, holders, others = _places(tuple(value) if isinstance(value, dict) else ())
    for key in lists:
        listed = decoded(value[key]) if isinstance(value[key], str) else value[key]
        if isinstance(listed, list) and _are_messages(listed):
            return listed, _without(value, key)
        if isinstance(listed, list) and (said := _from_strings(listed)):
            return said, _without(value, key)
    for key in holders:
        if is_root(value[key]) and _are_messages([value[key]]):
            return [value[key]], _without(value, key)
        if found := _split(decoded(value[key])):
            return found[0], _without(value, key) | found[1]
    for key in others:
        if not isinstance(listed := decoded(value[key]), list):
            continue
        if lists_one_conversation(listed):
            return listed, _without(value, key)
        if _are_pairs(listed) and _open_with_speakers(listed):
            return _from_strings(listed) or [], _without(value, key)
    return None


@lru_cache(maxsize=256)
def _places(names: tuple[str, ...]) -> tuple[list[str], list[str], list[str]]:
    """Return three lists of the fields in which to look for a record's messages.

    The first are named like a list of messages, the second may wrap such a list, and the third may
    be one under another name.
    """
    layout = layout_of(names)
    free = [name for name in names if name != layout.text or not layout.has_text]
    # In a record that has an id and no text of its own, the list may have any name.
    is_conversation = (layout.session or layout.own_id) and not layout.has_text
    holders = [*_HOLDER_KEYS, *([] if layout.has_text else ["prompt"])]
    return (
        [name for name in free if lists_messages(name)],
        [name for name in free if plain(name) in holders],
        free if is_conversation else [],
    )


def lists_one_conversation(entries: list[Any]) -> bool:
    """Return whether these are surely messages, and not rows that name their conversations."""
    if not entries or not isinstance(entries[0], dict):
        return False
    layout = layout_of(tuple(entries[0]))
    is_message = layout.has_text and not layout.is_exchange and not layout.session
    return is_message and bool(side_of(speaker_of(entries[0], layout)[1]))


def _without(value: Fields, key: str) -> dict[str, Any]:
    rest = dict(value)
    del rest[key]
    return rest


def _are_messages(entries: list[Any]) -> bool:
    for entry in entries:
        if not isinstance(entry, dict):
            continue
        layout = layout_of(tuple(entry))
        if layout.has_text or layout_of(tuple(flat_message(entry))).has_text:
            return not (_split(entry) or (layout.session and has_many_sessions(entries)))
    return False


def _from_strings(entries: list[Any]) -> list[Any] | None:
    """Read messages written as `"User: Hi"`, as `["user", "Hi"]` or as `["Hi", "Hello"]`."""
    if all(isinstance(one, str) and opens_with_speaker(one) for one in entries):
        lines = filter(None, (labelled(one.lstrip()) for one in entries))
        return [Said(line.speaker, line.text, line.time) for line in lines]
    if not _are_pairs(entries):
        return None
    names = ("role", "content") if _open_with_speakers(entries) else ("user", "bot")
    return [dict(zip(names, one, strict=True)) for one in entries]


def _are_pairs(entries: list[Any]) -> bool:
    return all(
        isinstance(one, list) and len(one) == 2 and isinstance(one[0], str) for one in entries
    )


def _open_with_speakers(pairs: list[Any]) -> bool:
    """Return whether the pairs are (speaker, text), and not (question, answer)."""
    return 2 * sum(bool(side_of(name)) for name, _ in pairs) > len(pairs)


def _sessions(entries: list[Any]) -> set[str]:
    ids = set()
    for entry in entries:
        if isinstance(entry, dict) and (layout := layout_of(tuple(entry))).session:
            if not layout.has_text:
                layout = layout_of(tuple(entry := flat_message(entry)))
            ids.add(as_id(entry.get(layout.session or "")) if layout.has_text else None)
    return {found for found in ids if found}


def _with_outer_messages(entries: list[Any], fields: dict[str, Any]) -> list[Any]:
    """Add to the list a system prompt or a last reply that is stored beside it."""
    for key in ("system", "system_prompt"):
        if key in fields and not is_blank(fields[key]) and isinstance(fields[key], str | list):
            entries = [{"role": "system", "content": fields.pop(key)}, *entries]
    for key in _REPLY_KEYS:
        if isinstance(fields.get(key), str) and not is_blank(fields[key]):
            last = entries[-1]
            if isinstance(last, dict) and last.get("role") == "user":
                entries = [*entries, {"role": "assistant", "content": fields.pop(key)}]
    return entries
