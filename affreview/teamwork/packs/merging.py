"""Merges a returned pack: a set union of events, made only once all of it has been checked."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from affreview.emotions import EMOTIONS
from affreview.records import RiskLevel, Verdict
from affreview.safety import escalations
from affreview.teamwork.packs import PackError, contents, store
from affreview.teamwork.packs.assigning import Anchors
from affreview.teamwork.packs.contents import Returned, SentEvent
from affreview.teamwork.packs.store import GivenPack
from affreview.wording import counted
from affreview.workspace import codebook, events, trail
from affreview.workspace.codebook import Codebook, Tag
from affreview.workspace.database import Database
from affreview.workspace.event_types import (
    RECORD_TYPES,
    Answer,
    Correction,
    Entry,
    Event,
    Finding,
    Kind,
    Raised,
    Record,
    RiskAssessment,
    RubricAnswer,
)

Offered = Mapping[str, Tag]
"""Each added tag as the latest return has it, by its id."""


def taken_in(codebook: Codebook, earlier: Offered, offered: Offered) -> Codebook:
    """Add the `offered` tags to the codebook, keeping the lead's edits to `earlier` ones."""
    untouched = _placed([tag for tag in codebook.tags if tag.id not in earlier], earlier).tags
    kept = [tag for tag in codebook.tags if tag.id not in earlier or tag not in untouched]
    return _placed(kept, offered)


def _placed(kept: Sequence[Tag], offered: Offered) -> Codebook:
    """Add the offered tags. One whose name is taken is merged into the tag with that name."""
    book, targets = Codebook(0, kept), {}
    for id_ in sorted(offered.keys() - {tag.id for tag in kept}):
        tag = offered[id_]
        namesake = next((other for other in book.tags if other.name == tag.name), None)
        targets[id_] = namesake.id if namesake else tag.merged_into
        name = f"{tag.name}-{id_[:8]}" if namesake else tag.name
        book = book.with_tag(replace(tag, name=name, digit=None, merged_into=None))
    ids = {tag.id for tag in book.tags}
    for id_, target in targets.items():
        if target and target in ids and book.get(target).id != id_:
            book = book.merged(id_, target)
    return book


# Validates a colleague's events and converts them for the lead's workspace, or raises ValueError.

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _parse(sent: SentEvent) -> Record | None:
    """Checks each field's type and range, and refuses fields that the kind does not have."""
    record_type = RECORD_TYPES.get(sent.kind, Raised)
    words = sent.words or {}
    _refuse_unknown(words, record_type.stored_in("words"), "note")
    if not isinstance(words.get("note", ""), str):
        raise ValueError("a note is not text")
    body = dict(sent.body or {})
    if record_type is Raised and body.pop("did", None) != Raised.DID:
        raise ValueError("a pack can raise an escalation, and do nothing else to one")
    if sent.body is None:
        return None
    _refuse_unknown(body, record_type.stored_in("body"))
    return record_type.from_entry(Entry(sent.kind, sent.subject, sent.reviewer, body, words))


def _refuse_unknown(given: Mapping[str, Any], known: Collection[str], *more: str) -> None:
    if unknown := given.keys() - {*known, *more}:
        raise ValueError(f"an event has the unknown field `{min(unknown)}`")


@dataclass(frozen=True, slots=True)
class EventTranslator:
    pack: GivenPack
    tags: Collection[str]  # the ids that a finding may have
    texts: Mapping[str, str]  # of the stored messages, by id

    def event(self, sent: SentEvent, anchors: Anchors) -> Event:
        self._check_subject(sent, anchors)
        self._check_content(sent, anchors)
        body, words = None, sent.words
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
            # Being sent a turn, let alone its notes, hints at the answer.
            True if anchors.listed else sent.flags_visible,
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
        if sent.kind in (Kind.VERDICT, Kind.CORRECTION, Kind.RISK):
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
            case RiskAssessment(level=RiskLevel.NONE, kind=kind) if kind:
                raise ValueError("an assessment of no risk has a kind")
            case Finding(tag=tag) if tag not in self.tags:
                raise ValueError("a finding has a tag that is in no codebook")
            case Finding(turn_id=first, last_turn_id=last) if (first, last) != (None, None):
                if anchors.position(first) > anchors.position(last):
                    raise ValueError("a finding ends before it begins")
            case Correction(emotions=emotions) if not set(emotions) <= set(EMOTIONS):
                raise ValueError("a correction names an unknown emotion")
            case Raised(turn_id=turn):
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


@dataclass(frozen=True, slots=True)
class Merged:
    file: str
    reviewer: str  # to whom the pack was assigned
    added: int  # events
    known: int
    escalated: int  # turns, by the reviewer's hand
    left_out: int  # conversations with work that have since been erased or removed
    other_names: Sequence[str]  # under which work in it was saved
    new_tags: Sequence[str]
    assessed: int  # turns, for risk

    def describe(self) -> str:
        said = f"Merged {counted(self.added, 'change')} from {self.reviewer}."
        if not self.added:
            said = f"{self.file} holds nothing new from {self.reviewer}."
        if self.escalated:
            said += f" It escalates {counted(self.escalated, 'turn')}: see the inbox."
        if self.assessed:
            said += (
                f" It assesses the risk in {counted(self.assessed, 'turn')}, which can open or "
                "close escalations."
            )
        if self.other_names:
            said += f" Some of it counts as the work of {', '.join(self.other_names)}."
        if self.new_tags:
            said += f" New in the codebook: {', '.join(self.new_tags)}."
        if self.left_out:
            said += (
                f" Work on {counted(self.left_out, 'erased or removed conversation')} is left out."
            )
        return said


def merge_all(
    database: Database, paths: Sequence[Path], passphrase: str
) -> tuple[list[Merged], dict[Path, PackError]]:
    """Merge several packs. Return the results, and the error for each pack that was refused."""
    merged, refused = [], {}
    for path in paths:
        try:
            merged.append(merge(database, path, passphrase))
        except PackError as error:
            refused[path] = error
    if any(each.added for each in merged):
        escalations.apply_rules(database)  # some are about findings
    return merged, refused


def merge(database: Database, path: Path, passphrase: str) -> Merged:
    returned = contents.read(path, Returned, passphrase)
    given = store.given(database, returned.pack)
    if given is None:
        raise PackError(
            f"{path.name} answers a pack that {database.name} did not give out. "
            "Merge it into the workspace that did."
        )
    stored = (msgspec.json.decode(each, type=Anchors) for each in store.anchors(database, given.id))
    anchors = {each.alias: each for each in stored}
    keys = [each.key for each in anchors.values()]
    added = msgspec.json.encode(returned.tags).decode()
    receipt = store.Receipt(returned.written_at, returned.origin, added)
    receipts = store.receipts(database)
    book = codebook.load(database)
    worked_on = {sent.conversation for sent in returned.events}

    with contents.refusing(path):
        if not worked_on <= set(given.aliases):
            raise ValueError("an event is on a conversation that was not in the pack")
        grown = taken_in(book, _offered(receipts), _offered([*receipts, receipt]))
        landing = EventTranslator(
            given, {tag.id for tag in grown.tags}, store.texts(database, keys)
        )
        landed = [
            landing.event(sent, anchors[sent.conversation])
            for sent in returned.events
            if sent.conversation in anchors
        ]
        new = _not_yet_held(database, landed)

    if set(grown.tags) != set(book.tags):
        codebook.save(database, grown, given.reviewer)
    if new or receipt not in receipts:
        with events.merging(database, new):
            if receipt not in receipts:
                store.acknowledge(database, given.id, receipt)
            trail.add(
                database,
                "pack merged",
                file=str(path.resolve()),
                pack=given.id,
                reviewer=given.reviewer,
                conversations=sorted({event.conversation_key for event in landed}),
                events=trail.event_marks(new),
            )
    return Merged(
        path.name,
        given.reviewer,
        added=len(new),
        known=len(landed) - len(new),
        escalated=sum(event.kind == Kind.ESCALATION for event in new),
        assessed=len({event.subject for event in new if event.kind == Kind.RISK}),
        left_out=len(worked_on - anchors.keys()),
        other_names=sorted({event.reviewer for event in landed} - {given.reviewer}),
        new_tags=sorted({tag.name for tag in grown.in_use} - {tag.name for tag in book.tags}),
    )


def _offered(receipts: Sequence[store.Receipt]) -> Offered:
    listed = (msgspec.json.decode(receipt.tags, type=list[Tag]) for receipt in sorted(receipts))
    return {tag.id: tag for tags in listed for tag in tags}


def _not_yet_held(database: Database, landed: Sequence[Event]) -> list[Event]:
    held = events.with_ids(database, [event.id for event in landed])
    # The words are not compared, since a quote depends on what was stored at the time.
    # Nor is `restores`, which 0.1.0 dropped when it merged a newer pack.
    if any(event.id in held and held[event.id][:-2] != event[:-2] for event in landed):
        raise ValueError("an event differs from the one with its id that is here already")
    return [event for event in landed if event.id not in held]
