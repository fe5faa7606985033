"""What is kept off the screen: personal details, distressing text, and flags in a blind review."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from affreview.masking.masker import UNMASKED, Masker
from affreview.records import SPEAKERS, Assessment, Conversation, Flag, Place, ScanStatus, Turn
from affreview.workspace import conversations, events, listing
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.listing import Summary
from affreview.workspace.view_model import ConversationViewModel

COVERED = "░░░░░░░░ Covered"

_DISTRESSING = 0.5
_PREVIEW_LENGTH = 140


@dataclass(frozen=True)
class Showing:
    reviewer: str
    masker: Masker = UNMASKED
    cover: bool = False
    markdown: bool = True
    blind: frozenset[int] = frozenset()  # conversations, by row
    all_blind: bool = False

    def is_blind(self, row: int) -> bool:
        return self.all_blind or row in self.blind

    def of(self, row: int) -> Showing:
        """Return the settings that affect one conversation."""
        return replace(self, blind=self.blind & {row})

    def dressed(self, sheet: ConversationViewModel) -> ConversationViewModel:
        """Apply masking, covering and blind review to a view model."""
        if self.is_blind(sheet.conversation.row):
            sheet = sheet.blinded(self.reviewer)
        covered = frozenset(n for n, found in sheet.assessments.items() if self._covers(found))
        masker = self.masker.within(sheet.conversation)
        return replace(sheet, masker=masker, covered=covered, markdown=self.markdown)

    def lines(self, database: Database, rows: Sequence[int]) -> dict[Place, Summary]:
        """Return the summary of each turn in these conversations, masked, covered and blinded."""
        lines = listing.summaries(database, rows)
        if special := [row for row in set(rows) if self.masker.active or self.is_blind(row)]:
            loaded = conversations.load(database, special)
            reviews = events.load_reviews(database, [c for c in loaded if self.is_blind(c.row)])
            for conversation in loaded:
                self._rewrite(conversation, reviews.get(conversation.key), lines)
        return {
            place: replace(line, preview=COVERED) if self._covers(line) else line
            for place, line in lines.items()
        }

    def _rewrite(
        self,
        conversation: Conversation,
        review: ConversationReview | None,
        lines: dict[Place, Summary],
    ) -> None:
        masker = self.masker.within(conversation)
        done = review.blind_for(self.reviewer) if review else None
        label = masker.pseudonym(conversation.label)
        for turn in conversation.turns:
            place = Place(conversation.row, turn.number)
            if not (line := lines.get(place)):
                continue
            if done:
                unknown = ScanStatus.NOT_SCANNED
                line = replace(line, status=unknown, flags=(), distress=None, brought_in=False)
                line = replace(line, verdict=done.verdict(turn))
            if masker.active:
                line = replace(line, conversation=label, preview=_preview(turn, masker))
            lines[place] = line

    def _covers(self, found: Assessment | Summary) -> bool:
        """Return whether to cover a turn. Unscored ones are covered, which keeps a review blind."""
        return self.cover and (
            found.status not in (ScanStatus.SCANNED, ScanStatus.NO_USER_TEXT)
            or Flag.RISK in found.flags
            or (found.distress or 0) >= _DISTRESSING
        )


def _preview(turn: Turn, masker: Masker) -> str:
    """Build a masked preview from whole messages, as the stored one may end inside an address."""
    opener = next(message.role for message in turn.messages if message.role in SPEAKERS)
    masked = " ".join(masker.text(message.text) for message in turn.said_by(opener))
    return " ".join(masked.split())[:_PREVIEW_LENGTH]
