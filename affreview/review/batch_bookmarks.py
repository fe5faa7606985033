"""Each reviewer's saved position and filters. Unlike review work, these are overwritten."""

import json
from typing import Any

from affreview.workspace.database import Database


def recall(database: Database, reviewer: str, name: str) -> Any:
    found = database.rows(
        "SELECT value FROM bookmarks WHERE reviewer = ? AND name = ?", [reviewer, name]
    )
    return json.loads(found[0][0]) if found else None


def remember(database: Database, reviewer: str, name: str, value: Any) -> None:
    with database.writing():
        database.rows("DELETE FROM bookmarks WHERE reviewer = ? AND name = ?", [reviewer, name])
        database.rows(
            "INSERT INTO bookmarks VALUES (?, ?, ?)",
            [reviewer, name, json.dumps(value, default=str)],
        )
