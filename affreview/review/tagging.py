"""Tagging a turn or assessing its risk by name, as a script would."""

from dataclasses import replace

from affreview.errors import ReviewError
from affreview.records import Conversation, RiskKind, RiskLevel, Turn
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
    found, tagged = _find_turn(database, conversation, turn)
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


def assess_turn(
    database: Database, conversation: str, turn: int, level: str, *, reviewer: str, kind: str | None
) -> str:
    """Save the reviewer's risk assessment of a turn, and say what was saved."""
    session = ReviewSession(database, reviewer, flags_visible=None)
    found, assessed = _find_turn(database, conversation, turn)
    change = session.assess_risk(
        found, assessed, RiskLevel(level), RiskKind(kind) if kind else None
    )
    apply_rules(database, [found.row])
    return f"Saved on {found.label}. {change.description}."


def _find_turn(database: Database, reference: str, number: int) -> tuple[Conversation, Turn]:
    found = conversations.find(database, reference)
    if turn := found.turn(number):
        return found, turn
    numbers = [each.number for each in found.turns]
    has = extent(numbers[0], numbers[-1]) if numbers else "none"
    raise ReviewError(f"Conversation {found.label} has no turn {number}. It has {has}.")
