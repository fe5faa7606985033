"""Tagging a turn by name, as a script would."""

from dataclasses import replace

from affreview.errors import ReviewError
from affreview.safety.escalations import apply_rules
from affreview.wording import extent
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession


def tag_turn(
    database: Database,
    conversation: str,
    turn: int,
    tag: str,
    *,
    reviewer: str,
    severity: int | None = None,
    note: str | None = None,
) -> str:
    """Add a finding, or update the reviewer's own with this tag here, and say what was saved."""
    session = ReviewSession(database, reviewer, flags_visible=None)
    found = conversations.find(database, conversation)
    tagged = found.turn(turn)
    if tagged is None:
        numbers = [each.number for each in found.turns]
        has = extent(numbers[0], numbers[-1]) if numbers else "none"
        raise ReviewError(f"Conversation {found.label} has no turn {turn}. It has {has}.")
    draft = session.draft(found, session.codebook.named(tag), [tagged])
    finding = session.find_duplicate(found, draft) or draft
    finding = replace(
        finding,
        severity=finding.severity if severity is None else severity,
        note=finding.note if note is None else note,
    )
    change = session.save_finding(found, finding)
    apply_rules(database, [found.row])
    return f"Saved on {found.label}, turn {turn}: {change.description}."
