"""What a fix checklist says, apart from how it is laid out. Every string is untrusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Example:
    """One finding, quoted. The texts are already shortened, and any may be empty."""

    source: str
    conversation: str
    turns: str  # "turn 3", "turns 3-5" or "whole conversation"
    severity: int
    user_text: str
    reply_text: str
    quotes: Sequence[str]
    note: str
    needed: str


@dataclass(frozen=True, slots=True)
class Item:
    """One tag, and so one thing to fix."""

    tag: str
    group: str
    definition: str
    fix: str
    count: int
    conversations: int
    by_severity: Mapping[int, int]
    examples: Sequence[Example]


@dataclass(frozen=True, slots=True)
class Checklist:
    workspace: str
    created: datetime
    scope: str  # "All findings", or the filter in words
    reviewed_turns: int
    total_turns: int
    items: Sequence[Item]  # most harmful first
