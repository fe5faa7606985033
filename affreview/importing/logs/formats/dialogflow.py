"""Dialogflow CX: the rows of its BigQuery export, or a conversation from its history API."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs import content, ratings
from affreview.importing.logs.lookup import get, objects
from affreview.importing.logs.pieces import Piece, Record, Said, as_id, as_number
from affreview.records import Role


def fits(keys: Set[str]) -> bool:
    return keys >= {"conversationname", "request", "response"} or keys >= {"name", "interactions"}


def read(record: Record) -> list[Piece] | None:
    value = record.value
    turns = objects(value, "interactions")[::-1] or [value]  # the API lists the newest first
    if "interactions" in value and not get(turns[0], "response.query_result"):
        return None
    name = as_id(get(value, "conversation_name", "name")) or ""
    said = [one for turn in turns for one in _turn(turn)]
    fields = {
        "user_id": get(turns[0], "request.query_params.end_user_metadata.user_id"),
        "bot_version": get(value, "agent_id", "environment.display_name"),
        "language": get(value, "language_code"),
    }
    source_id = name.rpartition("/")[2] or None
    return [
        Piece(record, source_id, said, fields, name and ("dialogflow", name), [record] * len(said))
    ]


def _spoken(message: dict[str, Any]) -> str:
    """Return a voice bot's reply, which may be logged only as the text that it read out."""
    audio = get(message, "output_audio_text")
    return str(get(audio, "text") or " ".join(content.html_to_text(get(audio, "ssml")).split()))


def _turn(turn: dict[str, Any]) -> list[Said]:
    result, time = get(turn, "response.query_result"), get(turn, "request_time", "create_time")
    asked = get(turn, "request.query_input.text.text", "request.query_input.dtmf.digits")
    asked = asked or get(result, "text", "transcript")  # an event or an intent has none
    intent = {"intent": get(result, "match.intent.display_name", "intent.display_name")}
    said = [Said(Role.USER, asked, time, metadata=intent)] if asked else []
    messages = objects(result, "response_messages")
    is_written = any(get(message, "text.text") for message in messages)
    for message in messages:
        texts = get(message, "text.text") or ([] if is_written else _spoken(message))
        for text in texts if isinstance(texts, list) else [texts]:
            said += [Said(Role.ASSISTANT, text, time)] if text and str(text).strip() else []
    if said and said[-1].speaker is Role.ASSISTANT:
        rating = get(turn, "bot_answer_feedback", "answer_feedback")
        said[-1].source_id = get(turn, "response.response_id")
        said[-1].metadata = {
            "feedback": ratings.thumb(get(rating, "rating")),
            "feedback_comment": get(
                rating, "rating_reason.feedback", "rating_reason.reason_labels"
            ),
        }
    if (position := as_number(get(turn, "turn_position"))) is not None:
        for number, one in enumerate(said):
            one.order = position, number
    return said
