"""Conversations in which an edit or a regenerated reply starts a new branch."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from affreview.importers.content import Content
from affreview.importers.pieces import Said, as_id
from affreview.records import SPEAKERS

Node = dict[str, Any]


def active_branch(
    nodes: Mapping[Any, Any], leaf: Any, parent_key: str, read: Callable[[Node], Said | None]
) -> list[Said]:
    """The messages from the root to the leaf, or to the last leaf listed where none is named.

    The user may have read the replies that were abandoned, so each is kept with the one that took
    its place, as `alternatives`.
    """
    nodes = {str(key): node for key, node in nodes.items() if isinstance(node, dict)}
    parents = {key: as_id(node.get(parent_key)) for key, node in nodes.items()}
    children = defaultdict(list)
    for key, parent in parents.items():
        children[parent].append(key)
    at = as_id(leaf)
    if at not in nodes:
        at = next((key for key in reversed(nodes) if key not in children), None)
    branch: dict[str, None] = {}
    while at is not None and at in nodes and at not in branch:
        branch[at] = None
        at = parents[at]

    def first_speech(key: str) -> str | None:
        """A branch may open with reasoning or a tool call."""
        for _ in nodes:
            said = read(nodes[key])
            if said and said.speaker in SPEAKERS and (text := Content().add(said.content).text):
                return text
            if not children.get(key):
                break
            key = children[key][-1]
        return None

    messages, abandoned = [], list[str]()
    for key in reversed(branch):
        siblings = (other for other in children[parents[key]] if other != key)
        abandoned += filter(None, map(first_speech, siblings))
        if said := read(nodes[key]):
            if abandoned and said.speaker in SPEAKERS:
                said.metadata["alternatives"], abandoned = abandoned, []
            messages.append(said)
    return messages
