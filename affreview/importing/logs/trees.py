"""Conversations in which an edit or a regenerated reply starts a new branch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from affreview.importing.logs.columns import layout_of, plain
from affreview.importing.logs.content import Content
from affreview.importing.logs.pieces import Said, as_id
from affreview.records import SPEAKERS, LoggedMessage, Role
from affreview.speech import split_reply

Node = dict[str, Any]

_NESTING_KEYS = ("children", "replies", "responses", "next", "child_messages")
_PARENT = "parent_message_id"


def active_branch(
    nodes: Mapping[Any, Any], leaf: Any, parent_key: str, read: Callable[[Node], Said | None]
) -> list[Said]:
    """Return the messages from the root to `leaf`, or to the last leaf if none is named.

    The user may have read the replies that were abandoned, so each is kept with the one that took
    its place, as `alternatives`.
    """
    nodes = {str(key): node for key, node in nodes.items() if isinstance(node, dict)}
    tree = _Tree({key: as_id(node.get(parent_key)) for key, node in nodes.items()})

    def speech_at(key: str) -> str | None:
        said = read(nodes[key])
        if not said or said.speaker not in SPEAKERS:
            return None
        return _spoken(said.speaker, Content().add(said.content).text)

    messages, abandoned = [], list[str]()
    for key in tree.branch_to(as_id(leaf)):
        abandoned += tree.abandoned_for(key, speech_at)
        if said := read(nodes[key]):
            if abandoned and said.speaker in SPEAKERS:
                said.metadata["alternatives"], abandoned = abandoned, []
            messages.append(said)
    return messages


def names_parents(messages: list[LoggedMessage]) -> bool:
    """Return whether messages name their parents, so that `latest_branch` may apply."""
    for message in messages[-3:]:
        if message.metadata and layout_of(tuple(message.metadata)).parent:
            return True
    return False


def latest_branch(rows: list[list[LoggedMessage]]) -> list[list[LoggedMessage]]:
    """Return the rows on the path to the newest leaf, or all rows if they are not a tree.

    A parent may also be just the message that is answered, or the top of a thread.
    """
    nodes: dict[str, LoggedMessage] = {}
    by_key = {}
    for row in rows:
        main = next((message for message in row if message.source_id), None)
        if not main or not main.source_id or main.source_id in nodes:
            return rows
        nodes[main.source_id], by_key[main.source_id] = main, row
    parent_keys = {key: layout_of(tuple(node.metadata)).parent or "" for key, node in nodes.items()}
    parents = {key: as_id(node.metadata.get(parent_keys[key])) for key, node in nodes.items()}
    roots = [parent for parent in parents.values() if parent not in nodes]
    tree = _Tree(parents)
    roles = [{by_key[key][0].role is Role.USER for key in keys} for keys in tree.children.values()]
    is_chained = any(
        node.role is Role.USER and parents[key] in nodes for key, node in nodes.items()
    )
    is_named = any(plain(name) == plain(_PARENT) for name in parent_keys.values())
    has_one_root = len(roots) == 1 or (len(set(roots)) == 1 and roots[0] is not None)
    if not (has_one_root and (is_chained or is_named)) or any(len(kinds) > 1 for kinds in roles):
        return rows

    def speech_at(key: str) -> str | None:
        node = nodes[key]
        return _spoken(node.role, node.text) if node.role in SPEAKERS else None

    branch = tree.branch_to(None)
    if not branch or any(nodes[key].role not in SPEAKERS for key in nodes.keys() - set(branch)):
        return rows  # a tool's step, hung beside the reply
    kept = []
    for key in branch:
        node, row = nodes[key], by_key[key]
        if abandoned := tree.abandoned_for(key, speech_at):
            noted = replace(node, metadata={**node.metadata, "alternatives": abandoned})
            row = [noted if message is node else message for message in row]
        kept.append(row)
    return kept


def unnested(entries: list[Any]) -> list[Any]:
    """Flatten messages that nest their replies into one list, in which each names its parent."""
    first = entries[0] if entries else None
    if type(first) is not dict or first.keys().isdisjoint(_NESTING_KEYS):
        return entries
    key = next((key for entry in entries for key in _NESTING_KEYS if _nests(entry, key)), None)
    return list(_descendants(entries, key)) if key else entries


def is_root(value: Any) -> bool:
    """Return whether it is a message with replies nested inside it."""
    return isinstance(value, dict) and any(_nests(value, key) for key in _NESTING_KEYS)


def _nests(entry: Any, key: str) -> bool:
    inner = entry.get(key) if isinstance(entry, dict) else None
    if not (isinstance(inner, list) and inner and isinstance(inner[0], dict)):
        return False
    return 2 * len(inner[0].keys() & entry.keys()) >= len(entry)


def _descendants(roots: list[Any], key: str) -> Iterator[Any]:
    pending: list[tuple[Any, Any]] = [(root, None) for root in reversed(roots)]
    count = 0
    while pending:
        node, parent = pending.pop()
        if not isinstance(node, dict):
            yield node
            continue
        count += 1
        flat = {name: value for name, value in node.items() if name != key}
        layout = layout_of(tuple(flat))
        own_id = flat.setdefault(layout.message_id or "message_id", f"node {count}")
        yield flat if layout.parent else flat | {_PARENT: parent}
        if isinstance(children := node.get(key), list):
            pending += [(child, own_id) for child in reversed(children)]


def _spoken(speaker: str, text: str) -> str:
    return split_reply(text).speech if speaker == Role.ASSISTANT else text


class _Tree:
    def __init__(self, parents: dict[str, str | None]) -> None:
        self._parents = parents
        self.children: defaultdict[str | None, list[str]] = defaultdict(list)
        for key, parent in parents.items():
            self.children[parent].append(key)

    def branch_to(self, leaf: str | None) -> list[str]:
        """Return the path from the root to a leaf. This ends even if the parents form a cycle."""
        parents, at = self._parents, leaf
        if at not in parents:
            at = next((key for key in reversed(parents) if key not in self.children), None)
        branch: dict[str, None] = {}
        while at is not None and at in parents and at not in branch:
            branch[at] = None
            at = parents[at]
        return list(reversed(branch))

    def abandoned_for(self, key: str, speech_at: Callable[[str], str | None]) -> list[str]:
        """Return the first spoken text of each branch that this node replaced."""
        siblings = (other for other in self.children[self._parents[key]] if other != key)
        return [text for other in siblings if (text := self._first_speech(other, speech_at))]

    def _first_speech(self, key: str, speech_at: Callable[[str], str | None]) -> str | None:
        """Return a branch's first spoken text, skipping reasoning and tool calls."""
        for _ in self._parents:
            if text := speech_at(key):
                return text
            if not self.children.get(key):
                break
            key = self.children[key][-1]
        return None
