"""The team's versioned settings, such as its rubric and rules. Every version is kept."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now

ASSIGNMENT = "assignment"
"""Only a workspace that was made from a review pack has this one."""

MASKING = "masking"
"""The team's terms. They may name people, so an erasure drops the earlier versions."""


class Policy(NamedTuple):
    version: int
    value: Any


def latest(database: Database, name: str) -> Policy | None:
    found = database.rows(
        "SELECT version, value FROM policies WHERE name = ? ORDER BY version DESC LIMIT 1", [name]
    )
    return Policy(found[0][0], json.loads(found[0][1])) if found else None


def history(database: Database, name: str) -> list[tuple[datetime, Policy]]:
    """List every version with the time at which it took effect, oldest first."""
    found = "SELECT edited_at, version, value FROM policies WHERE name = ? ORDER BY version"
    return [(at, Policy(n, json.loads(value))) for at, n, value in database.rows(found, [name])]


def store(database: Database, name: str, value: Any) -> Policy:
    with database.writing(Topic.POLICIES, urgent=True):
        version = database.value(
            "SELECT coalesce(max(version), 0) + 1 FROM policies WHERE name = ?", [name]
        )
        edit = name, version, database.actor, now(), json.dumps(value)
        database.rows("INSERT INTO policies VALUES (?, ?, ?, ?, ?)", edit)
        trail.add(database, f"{name} changed", version=version)
    return Policy(version, value)
