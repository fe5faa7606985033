"""The queue: today's batch or a filtered list, with unread risk always in sight."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from PySide6.QtCore import QModelIndex, QSignalBlocker, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from affreview.records import Flag, TurnRef
from affreview.review.batch import Batch
from affreview.review.ui import queue_list
from affreview.review.ui.filters import QueueControls
from affreview.review.ui.queue_list import BATCH, PAGE, PICKED, QueueContents, QueueList, QueueModel
from affreview.widgets.action_table import with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Line, column, label, panel
from affreview.widgets.jobs import Background
from affreview.wording import counted, duration
from affreview.workspace import inventory
from affreview.workspace.filters import Filter
from affreview.workspace.inventory import Overview
from affreview.workspace.view_model import ConversationViewModel


class QueuePane(QWidget):
    chosen = Signal(TurnRef)
    listed = Signal()

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self.overview: Overview | None = None
        self.whole = True  # false while the list is still growing
        self.sampled: frozenset[int] = frozenset()  # conversations that the batch wants read blind
        self._context, self._background = context, background
        self._batch: Batch | None = None
        self._current: TurnRef | None = None
        self._row: int | None = None  # stays put while the reviewer looks at neighbouring turns
        self._jump = False  # whether the next list to arrive moves the reviewer into it
        self._gives_away = False  # whether the list is made by scores or by other people's work

        self.chooser = QueueControls(context, background)
        self.risk = context.commands.button("show-risk", "", "risk", hint=False)
        self.model = QueueModel(context.database, background)
        self.list = QueueList(self.model)
        self.notice = label(wrap=True)
        send_back, another = ("return-pack", "Send back…"), ("another-batch", "Take another batch")
        self._when_done = context.commands.button(*send_back if context.in_pack else another)
        self._notice_panel = panel(column(self.notice, self._when_done, margin=12))
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Turns reviewed")
        self.count = Line("muted")

        head = column(self.chooser, self.risk, margin=10, spacing=6)
        foot = column(self._bar, self.count, margin=10, spacing=5)
        layout = column(head, self._notice_panel, self.list, foot, STRETCH, spacing=0)
        layout.setStretchFactor(self.list, 1000)
        self.setLayout(layout)
        self.risk.setVisible(not context.in_pack)

        self.chooser.changed.connect(partial(self.reload, jump=True))
        self.chooser.left.connect(self.list.setFocus)
        self.chooser.minutes.valueChanged.connect(lambda minutes: self.reload(minutes=minutes))
        self.list.selectionModel().currentChanged.connect(self._current_changed)
        self.list.clicked.connect(self._current_changed)
        self._describe()

    @property
    def busy(self) -> bool:
        return self.chooser.typing.isActive()

    @property
    def is_switching(self) -> bool:
        """Whether a list has been asked for that will move the reviewer when it comes."""
        return self._jump

    @property
    def is_batch(self) -> bool:
        return self.chooser.name == BATCH

    @property
    def is_done(self) -> bool:
        return self.is_batch and 0 < len(self.model.places) == self.model.read

    @property
    def filter(self) -> Filter:
        """What picks out the turns that are listed."""
        if self.is_batch and not self._context.in_pack:
            return Filter(turn_ids=self._batch.turn_ids if self._batch else ())
        return self.chooser.filter

    @property
    def blind(self) -> frozenset[int]:
        """The conversations to read blind. To be in a list made by scores is to give them away."""
        return frozenset() if self._gives_away else self.sampled - self._context.seen

    def another(self) -> None:
        self.chooser.state = {"list": BATCH}
        self.reload(jump=True, another=True)
        self.list.setFocus()

    def reload(self, *, jump: bool = False, hold: bool = False, **batch_options: Any) -> None:
        """With `hold`, nothing changes down to the end of the current conversation."""
        chosen = self.chooser.filter
        by_scores = self.chooser.name == PICKED or chosen.flag or chosen.emotion
        self._gives_away = bool(by_scores or chosen.tag or chosen.verdict)
        database, showing = self._context.database, self._context.showing_blind(self.blind)
        self._jump |= jump
        self._context.listed = self.filter
        self.chooser.typing.stop()
        self.model.blank_for(showing)
        if not self.is_batch:
            steps = queue_list.matching(database, showing, self.filter)
        elif self._context.in_pack:
            steps = queue_list.assigned(database, showing)
        else:
            current, seen = (
                self._current and self._current.conversation,
                frozenset(self._context.seen),
            )
            steps = queue_list.todays(database, showing, seen, current=current, **batch_options)
        if batch_options:  # these change the batch, so no later list may cancel them
            self._background.run(partial(next, steps))
            self.reload()
        else:
            renewing = not self._jump and len(self.model.places) > 0
            self._take_next(steps, renewing=renewing, hold=hold and renewing)

    def reorder(self) -> None:
        """Follow a newly learnt order. The current turn and all above it stay where they are."""
        if self.is_batch or self.filter.flag is Flag.MISREAD:
            self.reload(hold=True)

    def _take_next(self, steps: Iterator[QueueContents], *, renewing: bool, hold: bool) -> None:
        """A new list is shown as it grows. One that is being renewed stays until that is done."""

        def arrived(listed: QueueContents) -> None:
            if hold and self._row is not None:
                held = self.model.places.reordered_below(self._row, listed.places)
                listed = listed._replace(places=held)
            if listed.whole or not renewing:
                self._show(listed)
            if listed.whole:
                self.recount()
            else:
                self._take_next(steps, renewing=renewing, hold=hold)

        self._background.run(partial(next, steps), arrived, key=self.list)

    def recount(self) -> None:
        def arrived(overview: Overview) -> None:
            self.overview = overview
            self._describe()
            self.listed.emit()

        self._background.run(
            partial(inventory.overview, self._context.database), arrived, key=self.risk
        )

    def follow(self, view_model: ConversationViewModel, place: TurnRef) -> None:
        """Keep up with the current turn, and with the verdicts in its conversation."""
        self._current = place
        if not view_model.blind:
            self._context.seen.add(place.conversation)
        self.model.note(view_model)
        found = self.model.places.index(place)
        self._mark_row(self._row if found is None else found)
        self._describe()

    def step(self, by: int) -> None:
        if len(self.model.places):
            at = 0 if self._row is None else self._row + by
            self.chosen.emit(self.model.places[max(0, min(at, len(self.model.places) - 1))])

    def next_conversation(self) -> int | None:
        """The one that the reviewer is likely to open after this."""
        places, start = self.model.places, self._row or 0
        coming = (places[at].conversation for at in range(start, min(start + PAGE, len(places))))
        current = self._current and self._current.conversation
        return next((row for row in coming if row != current), None)

    def next_unread(self) -> TurnRef | None:
        """The next unread turn of the list, going round to the top."""
        size, start = len(self.model.places), self._row or 0
        for step in range(size):
            at = (start + step) % size
            if not self.model.is_read(at) and self.model.places[at] != self._current:
                return self.model.places[at]
        return None

    def advance(self) -> bool:
        """Move to the next unread turn. False where there is none."""
        if place := self.next_unread():
            self.chosen.emit(place)
        return place is not None

    def _show(self, listed: QueueContents) -> None:
        places, lines, self.whole, today = listed
        if today:
            self._batch, self.sampled = today, today.blind
            with QSignalBlocker(self.chooser.minutes):
                self.chooser.minutes.setValue(today.minutes)
        self._context.listed = self.filter
        jump = self._jump or not self._current
        self._jump &= not (len(places) or self.whole)
        at = None if self._row is None else self.model.places[self._row]
        scrolled = self.list.verticalScrollBar().value()
        self.model.list(places, lines, self._context.showing_blind(self.blind))
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(0 if jump else scrolled)
        rows = (places.index(place) for place in (self._current, at) if place and not jump)
        self._row = None
        self._mark_row(next((row for row in rows if row is not None), None), scroll=at is None)
        if jump and len(places):
            rest = range(len(places) * self.is_batch)
            unread = (row for row in rest if not self.model.is_read(row))
            self.chosen.emit(places[next(unread, 0)])
        self._describe()
        self.listed.emit()

    def _mark_row(self, at: int | None, *, scroll: bool = True) -> None:
        if at is not None and at != self._row:
            self._row = at
            self.list.setAutoScroll(scroll)
            self.list.setCurrentIndex(self.model.index(at))
            self.list.setAutoScroll(True)
            if scroll:  # so that what comes next is in sight too
                self.list.scrollTo(self.model.index(min(at + 2, len(self.model.places) - 1)))

    def _current_changed(self, index: QModelIndex) -> None:
        clicked = self.sender() is self.list
        if index.isValid() and (clicked or index.row() != self._row):
            self.chosen.emit(self.model.places[index.row()])

    def _describe(self) -> None:
        size, overview, read = len(self.model.places), self.overview, self.model.read
        self._bar.setVisible(self.is_batch and size > 0)
        self._bar.setRange(0, max(size, 1))
        self._bar.setUpdatesEnabled(False)  # or it paints at once, ahead of all else that changed
        self._bar.setValue(read)
        self._bar.setUpdatesEnabled(True)
        found = counted(size, "turn") + ("" if self.whole else " so far, still looking…")
        self.count.setText(f"{read} of {size} reviewed" if self.is_batch and size else found)

        notice = self._what_next() if self.is_done else ""
        if overview and self.whole and not size:
            notice = self._why_empty(overview)
        self.notice.setText(notice)
        self._notice_panel.setVisible(bool(notice))
        self._when_done.setVisible(self.is_done)
        self.risk.setEnabled(bool(overview and overview.unread_risk))
        self.risk.rename(_risk_line(overview) if overview else "Counting unread risk…")

    def _what_next(self) -> str:
        if self._context.in_pack:
            return "You have read every turn in this pack. Send it back to the lead."
        if self.overview and self.overview.not_scanned:
            return "That is all for now. The scan has not finished, and may find more."
        done = f"Today's batch is done. {with_key('Export the checklist', 'export')}, or carry on."
        if self.overview and self.overview.unread_unscreened:
            return f"{done} {_unscreened_line(self.overview)}"
        return done

    def _why_empty(self, overview: Overview) -> str:
        if not overview.turns:
            return "There are no conversations yet."
        if self.chooser.is_narrowed:
            return "No turn matches. Loosen the search or the filters."
        if self.chooser.name == PICKED:
            return "No turn is in this list."
        if overview.not_scanned:
            return "Flagged turns appear here as the scan finds them."
        if overview.unread_unscreened:
            return f"No flagged turn is waiting here. {_unscreened_line(overview)}"
        return f"Nothing is waiting here. {with_key('See all turns', 'show-all')}."


def _unscreened_line(overview: Overview) -> str:
    unread = counted(overview.unread_unscreened, "unread turn")
    return f"{unread} could not be screened. {with_key('See the list', 'show-unscreened')}."


def _risk_line(overview: Overview) -> str:
    if overview.oldest_risk:
        age = duration((datetime.now(UTC) - overview.oldest_risk).total_seconds())
        return f"▲ {overview.unread_risk:,} unread risk · oldest {age}"
    if overview.not_scanned:
        return "No unread risk so far"
    unknown = f" · {overview.unscreened:,} not screened" * bool(overview.unscreened)
    return f"No unread risk flags{unknown}"
