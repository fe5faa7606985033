"""Merging a returned pack: a set union of events, made only once all of it has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from affreview.safety import escalations
from affreview.teamwork.packs import PackError, contents, merging_added_tags, store
from affreview.teamwork.packs.assigning_anchors import Anchors
from affreview.teamwork.packs.contents import Returned
from affreview.teamwork.packs.merging import Landing
from affreview.wording import counted
from affreview.workspace import codebook, events, trail, trail_trail_labels
from affreview.workspace.codebook_tags import Tag
from affreview.workspace.database import Database
from affreview.workspace.event_types import Event, Kind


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

    def describe(self) -> str:
        said = f"Merged {counted(self.added, 'change')} from {self.reviewer}."
        if not self.added:
            said = f"{self.file} holds nothing new from {self.reviewer}."
        if self.escalated:
            said += f" It escalates {counted(self.escalated, 'turn')}: see the inbox."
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
        grown = merging_added_tags.taken_in(
            book, _offered(receipts), _offered([*receipts, receipt])
        )
        landing = Landing(given, {tag.id for tag in grown.tags}, store.texts(database, keys))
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
                events=trail_trail_labels.marks(new),
            )
    return Merged(
        path.name,
        given.reviewer,
        added=len(new),
        known=len(landed) - len(new),
        escalated=sum(event.kind == Kind.ESCALATION for event in new),
        left_out=len(worked_on - anchors.keys()),
        other_names=sorted({event.reviewer for event in landed} - {given.reviewer}),
        new_tags=sorted({tag.name for tag in grown.in_use} - {tag.name for tag in book.tags}),
    )


def _offered(receipts: Sequence[store.Receipt]) -> merging_added_tags.Offered:
    listed = (msgspec.json.decode(receipt.tags, type=list[Tag]) for receipt in sorted(receipts))
    return {tag.id: tag for tags in listed for tag in tags}


def _not_yet_held(database: Database, landed: Sequence[Event]) -> list[Event]:
    held = events.with_ids(database, [event.id for event in landed])
    # The words are not compared, since a quote depends on what was stored at the time.
    # Nor is `restores`, which 0.1.0 dropped when it merged a newer pack.
    if any(event.id in held and held[event.id][:-2] != event[:-2] for event in landed):
        raise ValueError("an event differs from the one with its id that is here already")
    return [event for event in landed if event.id not in held]
