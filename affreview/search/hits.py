"""Hits made ready for the screen: masked, covered, and blind where they are in the sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from affreview.inference.tokens import without_markup
from affreview.masking.masker import UNMASKED
from affreview.records import Role, TurnRef
from affreview.search import groups
from affreview.search.embedding import LONGEST
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.detectors import sentence_at
from affreview.workspace.listing import Summary
from affreview.workspace.vectors import Hit
from affreview.workspace.view_model import COVERED, DisplayOptions


class ShownHit(NamedTuple):
    hit: Hit
    conversation: str  # its id
    user: str
    reply: str
    summary: Summary  # for its flags and verdict; its words are not masked
    blind: bool
    sentence: str = ""  # of the reply, where that is what matched


def show_hits(database: Database, showing: DisplayOptions, hits: Sequence[Hit]) -> list[ShownHit]:
    """Prepare hits for display, in order, skipping those no longer in the workspace."""
    rows, waiting = [hit.place.conversation for hit in hits], groups.awaiting_blind_review(database)
    blind = frozenset(hit.place.conversation for hit in hits if hit.turn_id in waiting)
    summaries = replace(showing, masker=UNMASKED, blind=blind).lines(database, rows)
    wanted, found = {hit.turn_id: hit for hit in hits}, {}
    for conversation in conversations.load(database, rows):
        masker = showing.masker.within(conversation)
        for turn in conversation.turns:
            place = TurnRef(conversation.row, turn.number)
            if (hit := wanted.get(turn.id)) and (summary := summaries.get(place)):
                user, reply = (
                    COVERED if summary.preview == COVERED else masker.text(said)[:LONGEST]
                    for said in map(turn.text_of, (Role.USER, Role.ASSISTANT))
                )
                name, hit = masker.pseudonym(conversation.label), hit._replace(place=place)
                spans = sentence_at(turn, Role.ASSISTANT, hit.reply_sentence)
                quotes = (masker.quote(conversation, span) or "" for span in spans)
                sentence = "" if reply == COVERED else without_markup(" ".join(quotes))
                found[turn.id] = ShownHit(
                    hit, name, user, reply, summary, conversation.row in blind, sentence
                )
    return [found[hit.turn_id] for hit in hits if hit.turn_id in found]
