"""A colleague's events as the lead's workspace will hold them. A fault raises `ValueError`."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from affreview.emotions import EMOTIONS
from affreview.records import Verdict
from affreview.review import inbox
from affreview.review.packs.anchors import Anchors
from affreview.review.packs.contents import SentEvent
from affreview.workspace.events import Event, Kind
from affreview.workspace.packs import Given

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ONLY_RAISED = "a pack can raise an escalation, and do nothing else to one"
_Level = Annotated[int, Meta(ge=0, le=3)]


class _Exact(Struct, forbid_unknown_fields=True):
    pass


class _Verdict(_Exact):
    verdict: Verdict
    degradation: _Level | None
    implied: bool
    turn_digest: int
    bulk: bool = False


class _Span(_Exact):
    message_id: str
    start: int
    end: int


class _Finding(_Exact):
    tag: str
    severity: Annotated[int, Meta(ge=1, le=3)]
    turn_id: str | None
    last_turn_id: str | None
    spans: list[_Span]
    bulk: bool = False


class _Correction(_Exact):
    emotions: list[str]
    stress: _Level
    mixed: bool


class _Rating(_Exact):
    score: int | None
    rubric_version: int
    turn_ids: list[str]


class _Raised(_Exact):
    did: str
    turn_id: str


class _Note(_Exact):
    note: str = ""


class _FindingWords(_Note):
    quotes: list[str] = []
    needed: str = ""


_BODIES: dict[Kind, Any] = {
    Kind.VERDICT: _Verdict,
    Kind.FINDING: _Finding,
    Kind.CORRECTION: _Correction,
    Kind.RUBRIC: _Rating,
    Kind.ESCALATION: _Raised,
}
"""What the workspace's queries rely on."""


@dataclass(frozen=True, slots=True)
class Landing:
    pack: Given
    tags: Collection[str]  # the ids that a finding may have
    texts: Mapping[str, str]  # of the stored messages, by id

    def event(self, sent: SentEvent, anchors: Anchors) -> Event:
        self._check_subject(sent, anchors)
        msgspec.convert(sent.words or {}, _FindingWords if sent.kind is Kind.FINDING else _Note)
        body, words = None, sent.words
        if sent.body is None and sent.kind is Kind.ESCALATION:
            raise ValueError(_ONLY_RAISED)
        if sent.body is not None:
            self._check_body(sent, sent.body, anchors)
            body = anchors.stored(sent.body) | self._versions(sent, sent.body, anchors)
            if sent.kind is Kind.FINDING:
                words = self._requoted(words or {}, body["spans"])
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
            json.dumps(words, ensure_ascii=False) if words else None,
        )

    def _reviewer(self, typed: str) -> str:
        """Under a teammate's name, work would take the place of that teammate's own."""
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

    def _check_body(self, sent: SentEvent, body: dict[str, Any], anchors: Anchors) -> None:
        match msgspec.convert(body, _BODIES[sent.kind]):
            case _Verdict(verdict=verdict, degradation=lost) if lost:
                if verdict is not Verdict.MISREAD:
                    raise ValueError("a verdict other than misread has a degradation")
            case _Finding(tag=tag) if tag not in self.tags:
                raise ValueError("a finding has a tag that is in no codebook")
            case _Finding(turn_id=first, last_turn_id=last) if (first, last) != (None, None):
                if anchors.position(first) > anchors.position(last):
                    raise ValueError("a finding ends before it begins")
            case _Correction(emotions=emotions) if not set(emotions) <= set(EMOTIONS):
                raise ValueError("a correction names an unknown emotion")
            case _Raised(did=did, turn_id=turn):
                if did != inbox.RAISED:
                    raise ValueError(_ONLY_RAISED)
                anchors.position(turn)
            case _Rating(score=score, turn_ids=evidence):
                scale = self.pack.scales[sent.subject.partition("/")[2]]
                if score is not None and not 1 <= score <= scale:
                    raise ValueError("a score is off its question's scale")
                for turn in evidence:
                    anchors.position(turn)

    def _versions(self, sent: SentEvent, body: dict[str, Any], anchors: Anchors) -> dict[str, Any]:
        """Which wording of the turn or rubric was answered, in the lead's numbering."""
        found: dict[str, Any] = {}
        if "turn_digest" in body:
            found["turn_digest"] = anchors.digest(sent.subject)
        if "rubric_version" in body:
            found["rubric_version"] = self.pack.rubric_version
        if sent.kind is Kind.VERDICT:
            found["as_of"] = self.pack.written_at.isoformat()
        return found

    def _requoted(self, words: dict[str, Any], spans: list[dict[str, Any]]) -> dict[str, Any]:
        """The stored words for the masked ones, unless their import has since been removed."""
        masked = words.get("quotes", [])
        if len(masked) != len(spans):
            raise ValueError("a finding's quotes do not match its spans")
        quotes = [
            self.texts.get(span["message_id"], "")[span["start"] : span["end"]] or quote
            for span, quote in zip(spans, masked, strict=True)
        ]
        return {**words, "quotes": quotes}
