"""What a detector would find, made ready for the screen, while its author refines it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from affreview.detectors import lessons, sharing
from affreview.detectors.features import Features
from affreview.detectors.lessons import Answer, Lesson
from affreview.detectors.scoring import Result, Scorer
from affreview.inference.tokens import without_markup
from affreview.masking.masker import Masker
from affreview.records import MESSAGE_GAP, Side, Span, Turn, TurnRef
from affreview.workspace import conversations, detectors, inventory, samples
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector
from affreview.workspace.view_model import DisplayOptions

_LISTED = 30
_LEAST_SCORE = 1e-4  # below it, nothing speaks for a turn


class MarkedText(NamedTuple):
    """One side of a turn, masked, and where its matching sentence starts and ends."""

    text: str
    edges: Sequence[int]

    @property
    def sentence(self) -> str:
        return " ".join(without_markup(self.text[slice(*self.edges)]).split()) if self.edges else ""


class Match(NamedTuple):
    turn_id: str
    where: str
    score: float
    fires: bool
    covered: bool  # the reviewer has asked not to be shown distressing text
    sides: Mapping[Side, MarkedText]


class Preview(NamedTuple):
    matches: list[Match]  # turns that have no answer yet, whether or not the detector fires on them
    fired: int
    turns: int
    findings: int  # that it has learnt from
    quoted: int  # of those findings, the ones that say which words are meant
    not_scanned: int  # turns, in which it can find only phrases
    sentences: list[str]  # the best ones of a few turns that were answered yes


class Previewer(Scorer):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._findings: dict[tuple[str | None, Side], list[Lesson]] = {}
        self._not_scanned = 0

    def preview(
        self,
        detector: Detector,
        answers: Mapping[str, Answer],
        showing: DisplayOptions,
        *,
        borderline: bool = False,
    ) -> Preview:
        """List the best turns or, if `borderline`, those that the detector is least sure of."""
        detector = sharing.tidied(detector)
        if (key := (detector.tag, detector.side)) not in self._findings:
            self._findings[key] = lessons.from_findings(self._database, detector)
        taught = lessons.combined(
            self._findings[key], lessons.from_answers(self._database, answers)
        )
        result = self.score(detector, taught)
        index = result.side_index

        # A sampled turn must first be read with no sign of what a model makes of it.
        hidden = [*samples.digests_awaiting_review(self._database), *(t.digest for t in taught)]
        rows = np.flatnonzero(
            index.is_logged & (result.scores > _LEAST_SCORE) & ~index.mask_of(hidden)
        )
        order = abs(result.scores[rows] - 0.5) if borderline else -result.scores[rows]
        listed = rows[np.argsort(order, kind="stable")[:_LISTED]]
        yeses = index.rows_of([each.digest for each in taught if each.is_match])[:3]
        confirmed = self._matches(detector, result, yeses[yeses >= 0], showing)
        return Preview(
            matches=list(self._matches(detector, result, listed, showing)),
            fired=int((result.fired & index.is_logged).sum()),
            turns=int(index.is_logged.sum()),
            findings=len(self._findings[key]),
            quoted=sum(bool(each.quoted) for each in self._findings[key]),
            not_scanned=self._not_scanned,
            sentences=[
                match.sides[detector.side].sentence
                for match in (confirmed if detector.is_blank else ())
                if not match.covered
            ],
        )

    def _load(self, side: Side) -> Features:
        self._not_scanned = inventory.overview(self._database).not_scanned
        return super()._load(side)

    def _matches(
        self, detector: Detector, result: Result, rows: np.ndarray, showing: DisplayOptions
    ) -> Iterator[Match]:
        index = result.side_index
        wanted = index.conversations[rows].tolist()
        loaded = {each.row: each for each in conversations.load(self._database, wanted)}
        covered = showing.covered_turns(self._database, wanted)
        for row in rows:
            conversation = loaded.get(int(index.conversations[row]))
            turn = conversation.turn(int(index.numbers[row])) if conversation else None
            if not (conversation and turn):
                continue  # its import has been removed
            start = int(result.starts[row])
            spans = detectors.evidence(detector, turn, start if start >= 0 else None)
            masker = showing.masker.within(conversation)
            yield Match(
                turn.id,
                f"{masker.pseudonym(conversation.label)} · turn {turn.number}",
                float(result.scores[row]),
                bool(result.fired[row]),
                TurnRef(conversation.row, turn.number) in covered,
                {side: _marked(turn, side, spans[0] if spans else None, masker) for side in Side},
            )


def _marked(turn: Turn, side: Side, span: Span | None, masker: Masker) -> MarkedText:
    text, edges = "", []
    for message in turn.said_by(side.role):
        text += MESSAGE_GAP * bool(text)
        masked = masker.mask(message.text)
        if span and span.message_id == message.id:
            edges = [len(text) + edge for edge in masked.span_shown(span.start, span.end)]
        text += masked.text
    return MarkedText(text, edges)
