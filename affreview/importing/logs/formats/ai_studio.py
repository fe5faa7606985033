"""A prompt saved by Google AI Studio."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs.lookup import get, objects, word
from affreview.importing.logs.pieces import Piece, Record, Said
from affreview.records import Role


def fits(keys: Set[str]) -> bool:
    return "chunkedprompt" in keys


def read(record: Record) -> list[Piece]:
    value = record.value
    said = [Said(Role.SYSTEM, get(value, "system_instruction"))]
    for chunk in objects(value, "chunked_prompt.chunks"):
        if not get(chunk, "is_thought"):
            role = Role.ASSISTANT if word(chunk, "role") == "model" else Role.USER
            said.append(Said(role, _content(chunk), get(chunk, "create_time")))
    return [Piece(record, None, said, {"model": get(value, "run_settings.model")})]


def _content(chunk: dict[str, Any]) -> Any:
    files = [{"type": name} for name in chunk if name.startswith(("drive", "inline", "youtube"))]
    return get(chunk, "text", "parts") or files
