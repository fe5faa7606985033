"""Bot Framework's activities: a transcript, and Copilot Studio's rows from Dataverse."""

import re
from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.columns import name_list
from affreview.importing.logs.lookup import get, objects, why_undecodable, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id, as_number
from affreview.importing.logs.speakers import side_of
from affreview.records import Notice, Role

_ROLES = {"user": Role.USER, "1": Role.USER, **dict.fromkeys(("bot", "skill", "0"), Role.ASSISTANT)}
_OTHER_SIDE = {Role.USER: Role.ASSISTANT, Role.ASSISTANT: Role.USER}
_TYPES = name_list("""
    message typing trace event conversationupdate invoke invokeresponse endofconversation handoff
    messagereaction messageupdate messagedelete installationupdate contactrelationupdate delay
    command commandresult suggestion""")
_ROW_NAME = re.compile(r"(.+?)(?:_[0-9a-f]{8}-[0-9a-f-]{27})?(?:_(\d{1,4}))?", re.DOTALL)


def fits(keys: Set[str]) -> bool:
    is_row = "content" in keys and not keys.isdisjoint({"conversationstarttime", "name"})
    is_row = is_row and "role" not in keys
    return is_row or keys >= {"type", "from"} or not keys.isdisjoint({"activities", "transcript"})


def read(record: Record) -> list[Piece | Notice] | None:
    value = record.value
    if _is_activity(value):
        name = as_id(get(value, "conversation.id", "conversation_id", "session_id"))
        return [Piece(record, name, _messages([value]), _fields([value]), ("activities", name))]
    activities = objects(value, "activities", "transcript", "content.activities")
    if not any(map(_is_activity, activities)):
        is_row = get(value, "conversation_start_time") and get(value, "content")
        reason = why_undecodable("Content", get(value, "content")) if is_row else None
        return [record.notice(reason or "The row holds no activities.")] if is_row else None
    said, fields = _messages(activities), _fields(activities)
    names = [as_id(get(one, "conversation.id")) for one in activities]
    names.append(as_id(get(value, "conversation_id", "session_id", "id")))
    row = _ROW_NAME.fullmatch(as_id(get(value, "name")) or "") if get(value, "content") else None
    if not row:
        return [Piece(record, next(filter(None, names), None), said, fields)]
    # A long conversation is split over several rows.
    batch = as_number(get(value, "metadata.batch_id") or row[2]) or 0
    for number, one in enumerate(said):
        one.order = batch, record.line, record.item or 0, number
    fields |= {"bot_version": get(value, "metadata.bot_name")}
    return [Piece(record, row[1], said, fields, ("activities", row[1]), [record] * len(said))]


def _is_activity(value: dict[str, Any]) -> bool:
    is_typed = word(value, "type") in _TYPES and isinstance(get(value, "from"), dict)
    return is_typed and "content" not in value


def _messages(activities: list[dict[str, Any]]) -> list[Said]:
    said: list[Said] = []
    for activity in activities:
        if word(activity, "type") == "message":
            is_card = get(activity, "attachments", "value", "suggested_actions")
            content = get(activity, "text", "speak") or ({"type": "card"} if is_card else None)
            time, own_id = get(activity, "timestamp_ms", "timestamp"), as_id(get(activity, "id"))
            said.append(Said(_speaker(activity), content, time, own_id))
        elif reaction := get(activity, "value.action_value.reaction"):
            for rated in said:
                if rated.source_id == get(activity, "reply_to_id"):
                    rated.metadata["feedback"] = ratings.thumb(reaction)
    return said


def _speaker(activity: dict[str, Any]) -> str:
    if role := _ROLES.get(word(activity, "from.role")):
        return role
    if recipient := _ROLES.get(word(activity, "recipient.role")):
        return _OTHER_SIDE[recipient]
    names = [str(get(activity, path) or "") for path in ("from.role", "from.name", "from.id")]
    return next(filter(side_of, names), None) or next(filter(None, names), "")


def _fields(activities: list[dict[str, Any]]) -> dict[str, Any]:
    values = {word(one, "value_type"): get(one, "value") for one in activities}
    users = (get(one, "from.id") for one in activities if side_of(_speaker(one)) is Role.USER)
    return {
        "user_id": next(filter(None, users), None),
        "channel": next(filter(None, (get(one, "channel_id") for one in activities)), None),
        "outcome": get(values, "session_info.outcome"),
        "csat": get(values, "csat_survey_response.score", "csat_survey_response.rating"),
        "test_chat": get(values, "conversation_info.is_design_mode") or None,
    }
