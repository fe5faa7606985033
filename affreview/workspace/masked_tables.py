"""The three tables, with personal details masked and ids replaced by pseudonyms."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from affreview.masking.masker import Masker
from affreview.records import MESSAGE_GAP, Conversation, Role
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking_pool import MaskingPool

_Row = dict[str, Any]

_ROWS_AT_ONCE = 10_000  # their conversations are held in memory together
_IDS = ("conversation_key", "conversation_id", "turn_id", "message_id", "source_message_id")
# Any other field of text is masked, so that one added later gives nothing away.
_TEAMS_OWN = (
    "pseudonym",
    "reviewer",
    "tag",
    "tag_group",
    "judge",
    "role",
    "verdict",
    "scan_status",
    "assessed_risk",
    "assessed_kind",
    "assessed_by",
)
_SPEAKERS = {"user_text": Role.USER, "reply_text": Role.ASSISTANT}
_METADATA_FIELDS = ("metadata", "conversation_metadata")
_QUOTE_GAP = " … "


def mask_rows(
    database: Database, reader: pa.RecordBatchReader, masker: Masker
) -> pa.RecordBatchReader:
    """Mask a stream of rows. Spans then refer to the masked messages, unless ids are kept."""
    if not masker.active:
        return reader
    return pa.RecordBatchReader.from_batches(reader.schema, _batches(database, reader, masker))


def _batches(
    database: Database, reader: pa.RecordBatchReader, masker: Masker
) -> Iterator[pa.RecordBatch]:
    with MaskingPool(masker) as pool:
        for whole in reader:
            for start in range(0, whole.num_rows, _ROWS_AT_ONCE):
                rows = whole.slice(start, _ROWS_AT_ONCE).to_pylist()
                yield pa.RecordBatch.from_pylist(_masked(database, rows, pool), reader.schema)


def _masked(database: Database, rows: list[_Row], pool: MaskingPool) -> list[_Row]:
    found = conversations.with_keys(database, {row["conversation_key"] for row in rows})
    masker = pool.prepared(found)
    maskers = {each.key: _RowMasker(masker, each) for each in found}
    # A conversation whose import was removed since the rows were read is left out.
    return [own.row(row) for row in rows if (own := maskers.get(row["conversation_key"]))]


class _RowMasker:
    def __init__(self, masker: Masker, conversation: Conversation) -> None:
        self._masker = masker.within(conversation)
        self._texts = {message.id: message.text for message in conversation.messages}
        self._turns = {turn.number: turn for turn in conversation.turns}

    def row(self, row: _Row) -> _Row:
        return {name: value and self._value(name, value, row) for name, value in row.items()}

    def _value(self, name: str, value: Any, row: _Row) -> Any:
        masker = self._masker
        if name in _IDS:
            return masker.id(value)
        if name == "finding_id":  # for a tag added in adjudication, it begins with the turn's id
            subject, slash, tag = value.partition("/")
            return f"{masker.id(subject)}/{tag}" if slash else value
        if name in _SPEAKERS:
            return self._spoken(value, row["turn"], _SPEAKERS[name])
        if name in _METADATA_FIELDS:
            return json.dumps(masker.metadata(json.loads(value)))
        if name == "source":
            return masker.source(value)
        if name == "quote":
            return self._quote(value, json.loads(row["spans"] or "[]"))
        if name == "spans":
            return value if masker.keeps_ids else json.dumps(self._spans(json.loads(value)))
        if name == "reasons":
            return json.dumps([self._reason(reason) for reason in json.loads(value)])
        return masker.text(value) if isinstance(value, str) and name not in _TEAMS_OWN else value

    def _spoken(self, text: str, number: int, role: Role) -> str:
        """Mask a turn's text message by message, so that it matches the `messages` table."""
        turn = self._turns.get(number)
        if turn is None or turn.text_of(role) != text:
            return self._masker.text(text)
        return MESSAGE_GAP.join(self._masker.text(said.text) for said in turn.said_by(role))

    def _reason(self, reason: _Row) -> _Row:
        shown = {"text": self._masker.text(reason["text"]), "spans": self._spans(reason["spans"])}
        return reason | shown

    def _quote(self, quote: str, spans: list[_Row]) -> str:
        if spans and all(span["message_id"] in self._texts for span in spans):
            return _QUOTE_GAP.join(
                self._masker.text(self._texts[span["message_id"]])[shown["start"] : shown["end"]]
                for span, shown in zip(spans, self._spans(spans), strict=True)
            )
        return _QUOTE_GAP.join(map(self._masker.earlier_quote, quote.split(_QUOTE_GAP)))

    def _spans(self, spans: list[_Row]) -> list[_Row]:
        """Convert spans to masked offsets, dropping those in messages that have been edited."""
        shown = []
        for span in spans:
            if (text := self._texts.get(span["message_id"])) is not None:
                start, end = self._masker.mask(text).span_shown(span["start"], span["end"])
                message_id = self._masker.pseudonym(span["message_id"])
                shown.append({"message_id": message_id, "start": start, "end": end})
        return shown
