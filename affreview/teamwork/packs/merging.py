"""Validates a colleague's events and converts them for the lead's workspace, or raises
ValueError.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from affreview.emotions import EMOTIONS
from affreview.records import Verdict
from affreview.safety import escalations_inbox
from affreview.teamwork.packs.assigning_anchors import Anchors
from affreview.teamwork.packs.contents import SentEvent
from affreview.teamwork.packs.store import Given
from affreview.workspace.event_types import (
    RECORD_TYPES,
    Answer,
    Correction,
    Entry,
    Event,
    Finding,
    Kind,
    Record,
    RubricAnswer,
)

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ONLY_RAISED = "a pack can raise an escalation, and do nothing else to one"


class _Raised(Struct, forbid_unknown_fields=True):
    did: str
    turn_id: str


def _parse(sent: SentEvent) -> Record | _Raised | None:
    """Checks each field's type and range, and refuses fields that the kind does not have."""
    record_type = RECORD_TYPES.get(sent.kind)
    words = sent.words or {}
    _refuse_unknown(words, record_type.stored_in("words") if record_type else (), "note")
    if not isinstance(words.get("note", ""), str):
        raise ValueError("a note is not text")
    if sent.body is None:
        return None
    if record_type is None:
        return msgspec.convert(sent.body, _Raised)
    _refuse_unknown(sent.body, record_type.stored_in("body"))
    return record_type.from_entry(Entry(sent.kind, sent.subject, sent.reviewer, sent.body, words))


def _refuse_unknown(given: Mapping[str, Any], known: Collection[str], *more: str) -> None:
    if unknown := given.keys() - {*known, *more}:
        raise ValueError(f"an event has the unknown field `{min(unknown)}`")


@dataclass(frozen=True, slots=True)
class Landing:
    pack: Given
    tags: Collection[str]  # the ids that a finding may have
    texts: Mapping[str, str]  # of the stored messages, by id

    def event(self, sent: SentEvent, anchors: Anchors) -> Event:
        self._check_subject(sent, anchors)
        self._check_content(sent, anchors)
        body, words = None, sent.words
        if sent.body is None and sent.kind is Kind.ESCALATION:
            raise ValueError(_ONLY_RAISED)
        if sent.body is not None:
            body = anchors.stored(sent.body) | self._versions(sent, sent.body, anchors)
            if sent.kind is Kind.FINDING:
                words = self._requoted(words or {}, body.get("spans", []))
        return Event(
            sent.id,
            sent.supersedes,
            sent.origin,
            self._reviewer(sent.reviewer),
            sent.time,
            self.pack.codebook_version,
            sent.flags_visible,
            sent.kind,
            anchors.stored(sent.subject),
            anchors.key,
            None if body is None else json.dumps(body),
            sent.restores,
            json.dumps(words, ensure_ascii=False) if words else None,
        )

    def _reviewer(self, typed: str) -> str:
        """Return the name to store. Other names are marked, so they cannot replace a teammate's
        work.
        """
        assigned = self.pack.reviewer
        is_own = typed.casefold() == assigned.casefold()
        return assigned if is_own else f"{typed} (in the pack for {assigned})"

    def _check_subject(self, sent: SentEvent, anchors: Anchors) -> None:
        if sent.kind in (Kind.VERDICT, Kind.CORRECTION):
            anchors.position(sent.subject)
        elif sent.kind is Kind.RUBRIC:
            key, _, question = sent.subject.partition("/")
            if key != anchors.alias or question not in self.pack.scales:
                raise ValueError("an answer is to a question that was not in the pack's rubric")
        elif not _UUID.fullmatch(sent.subject):
            raise ValueError(f"an event of kind {sent.kind} has no id of its own")

    def _check_content(self, sent: SentEvent, anchors: Anchors) -> None:
        match _parse(sent):
            case Answer(verdict=verdict, degradation=lost) if lost:
                if verdict is not Verdict.MISREAD:
                    raise ValueError("a verdict other than misread has a degradation")
            case Finding(tag=tag) if tag not in self.tags:
                raise ValueError("a finding has a tag that is in no codebook")
            case Finding(turn_id=first, last_turn_id=last) if (first, last) != (None, None):
                if anchors.position(first) > anchors.position(last):
                    raise ValueError("a finding ends before it begins")
            case Correction(emotions=emotions) if not set(emotions) <= set(EMOTIONS):
                raise ValueError("a correction names an unknown emotion")
            case _Raised(did=did, turn_id=turn):
                if did != escalations_inbox.RAISED:
                    raise ValueError(_ONLY_RAISED)
                anchors.position(turn)
            case RubricAnswer(score=score, turn_ids=evidence):
                scale = self.pack.scales[sent.subject.partition("/")[2]]
                if score is not None and not 1 <= score <= scale:
                    raise ValueError("a score is off its question's scale")
                for turn in evidence:
                    anchors.position(turn)

    def _versions(self, sent: SentEvent, body: dict[str, Any], anchors: Anchors) -> dict[str, Any]:
        """Return the fields that say which turn text or rubric was answered, in the
        lead's terms.
        """
        found: dict[str, Any] = {}
        if "turn_digest" in body:
            found["turn_digest"] = anchors.digest(sent.subject)
        if "rubric_version" in body:
            found["rubric_version"] = self.pack.rubric_version
        if sent.kind is Kind.VERDICT:
            found["as_of"] = self.pack.written_at.isoformat()
        return found

    def _requoted(self, words: dict[str, Any], spans: list[dict[str, Any]]) -> dict[str, Any]:
        """Replace masked quotes with the stored text, unless its import has been removed."""
        masked = words.get("quotes", [])
        if len(masked) != len(spans):
            raise ValueError("a finding's quotes do not match its spans")
        quotes = [
            self.texts.get(span["message_id"], "")[span["start"] : span["end"]] or quote
            for span, quote in zip(spans, masked, strict=True)
        ]
        return {**words, "quotes": quotes}
