"""The queue: today's batch or a filtered list, with unread risk always in sight."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from PySide6.QtCore import QModelIndex, QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QProgressBar, QSpinBox, QWidget

from affreview.records import Flag, Place
from affreview.review import batch
from affreview.review.batch import Batch
from affreview.review.session import ReviewSession
from affreview.review.sheet import Sheet
from affreview.ui.background import Background
from affreview.ui.commands import key_of
from affreview.ui.review.filter_panel import FilterPanel
from affreview.ui.review.queue_list import PAGE, QueueList, QueueModel
from affreview.ui.widgets import STRETCH, Choice, Line, button, column, label, panel, row
from affreview.wording import counted, duration
from affreview.workspace import listing
from affreview.workspace.filters import Filter
from affreview.workspace.listing import Overview, Places, Summary

BATCH, RISK, MIXED, ALL = "batch", "risk", "mixed", "all"

_LISTS = {BATCH: "Today's batch", RISK: "Unread risk", MIXED: "Mixed emotions", ALL: "All turns"}
_PRESETS: dict[str, dict[str, Any]] = {
    RISK: {"flag": Flag.RISK, "unread": True},
    MIXED: {"flag": Flag.MIXED},
}


class _Listed(NamedTuple):
    places: Places
    lines: Mapping[Place, Summary]
    whole: bool
    batch: Batch | None = None


class QueuePane(QWidget):
    chosen = Signal(Place)
    listed = Signal()

    def __init__(self, session: ReviewSession, background: Background) -> None:
        super().__init__()
        self.session = session
        self.overview: Overview | None = None
        self._background = background
        self._batch: Batch | None = None
        self._in_hand: Place | None = None
        self._row: int | None = None  # stays put while the reviewer looks at neighbouring turns
        self._jump = False  # whether the next list to arrive moves the reviewer into it
        self.whole = True  # false while the list is still growing

        self.which = Choice("List", ((title, name) for name, title in _LISTS.items()))
        self.minutes = QSpinBox(minimum=5, maximum=480, singleStep=5, suffix=" min")
        self.minutes.setValue(batch.DEFAULT_MINUTES)
        self.minutes.setKeyboardTracking(False)
        self.minutes.setAccessibleName("Time you have")
        self.minutes.setToolTip("The time you have. The batch is sized to your pace.")
        self.search = QLineEdit(placeholderText=f"Search  {key_of('search')}")
        self.search.setClearButtonEnabled(True)
        self._filters_button = button(
            "Filters", lambda: self._show_filters(self.filters.isHidden())
        )
        self.filters = FilterPanel(session.database, background)
        self.filters.hide()
        self.risk = button("", lambda: self.show_list(RISK), "risk")
        self.model = QueueModel(session.database, background)
        self.list = QueueList(self.model)
        self.notice = label(wrap=True)
        self._another = button(f"Take another batch ({key_of('another-batch')})", self.another)
        self._notice_panel = panel(column(self.notice, self._another, margin=12))
        self._bar = QProgressBar(textVisible=False)
        self.count = Line("muted")

        top = row(self.which, self.minutes)
        top.setStretchFactor(self.which, 1)
        head = column(
            top, row(self.search, self._filters_button), self.filters, self.risk, margin=10
        )
        foot = column(self._bar, self.count, margin=10, spacing=5)
        layout = column(head, self._notice_panel, self.list, foot, STRETCH, spacing=0)
        layout.setStretchFactor(self.list, 1000)
        self.setLayout(layout)

        self._typing = QTimer(self, singleShot=True, interval=250)
        self._typing.timeout.connect(self._narrow)
        self.which.activated.connect(lambda: self.show_list(self.which.value))
        self.minutes.valueChanged.connect(lambda minutes: self.reload(minutes=minutes))
        self.search.textChanged.connect(lambda: self._typing.start())
        self.search.returnPressed.connect(self._finish_typing)
        self.filters.typed.connect(self._typing.start)
        self.filters.changed.connect(self._narrow)
        self.list.selectionModel().currentChanged.connect(self._current_changed)
        self.list.clicked.connect(self._current_changed)
        self._describe()

    @property
    def busy(self) -> bool:
        return self._typing.isActive()

    @property
    def is_batch(self) -> bool:
        return bool(self.which.value == BATCH)

    @property
    def filter(self) -> Filter:
        """What picks out the turns that are listed."""
        if self.is_batch:
            return Filter(turn_ids=self._batch.turn_ids if self._batch else ())
        preset = _PRESETS.get(self.which.value, {})
        return replace(self.filters.filter, text=self.search.text().strip(), **preset)

    @property
    def state(self) -> dict[str, Any]:
        return {"list": self.which.value, "search": self.search.text(), **self.filters.state}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self.which.value = state.get("list")
        self.filters.state = state
        self.filters.flag.setEnabled(self.which.value not in _PRESETS)
        with QSignalBlocker(self.search):
            self.search.setText(state.get("search", ""))

    def show_list(self, name: str) -> None:
        """Go to a list as it stands, with no filter on it."""
        self.state = {"list": name}
        self.reload(jump=True)
        self.list.setFocus()

    def another(self) -> None:
        self.state = {"list": BATCH}
        self.reload(jump=True, another=True)
        self.list.setFocus()

    def go_to_filters(self) -> None:
        """Open the filters, or close them if they have the focus already."""
        self._show_filters(not self.filters.isAncestorOf(self.window().focusWidget()))

    def _show_filters(self, wanted: bool) -> None:
        self.filters.setVisible(wanted)
        if wanted:
            self.filters.find_fields()
            (
                self.filters.flag if self.filters.flag.isEnabled() else self.filters.emotion
            ).setFocus()
        else:
            self.list.setFocus()

    def reload(self, *, jump: bool = False, **batch_options: Any) -> None:
        database, reviewer, chosen = self.session.database, self.session.reviewer, self.filter
        is_batch, in_hand = self.is_batch, self._in_hand and self._in_hand.conversation
        self._jump |= jump
        self._typing.stop()

        def listed() -> Iterator[_Listed]:
            if is_batch:
                today = batch.todays(database, reviewer, in_hand=in_hand, **batch_options)
                rows = [place.conversation for place in today.places]
                yield _Listed(today.places, listing.summaries(database, rows), True, today)
                return
            lines: dict[Place, Summary] = {}
            for places, whole in listing.places(database, chosen):
                rows = [place.conversation for place in islice(places, PAGE) if place not in lines]
                lines = lines | (listing.summaries(database, rows) if rows else {})
                yield _Listed(places, lines, whole)

        if batch_options:  # these change the batch, so no later list may cancel them
            self._background.run(partial(next, listed()))
            self.reload()
        else:
            self._take_next(listed(), renewing=not self._jump and len(self.model.places) > 0)

    def _take_next(self, steps: Iterator[_Listed], *, renewing: bool) -> None:
        """A new list is shown as it grows. One that is being renewed stays until that is done."""

        def arrived(listed: _Listed) -> None:
            if listed.whole or not renewing:
                self._show(listed)
            if listed.whole:
                self.recount()
            else:
                self._take_next(steps, renewing=renewing)

        self._background.run(partial(next, steps), arrived, key=self.list)

    def recount(self) -> None:
        def arrived(overview: Overview) -> None:
            self.overview = overview
            self._describe()
            self.listed.emit()

        database = self.session.database
        self._background.run(lambda: listing.overview(database), arrived, key=self.risk)

    def follow(self, sheet: Sheet, place: Place) -> None:
        """Keep up with the turn in hand, and with the verdicts in its conversation."""
        self._in_hand = place
        self.model.note(sheet)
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
        in_hand = self._in_hand and self._in_hand.conversation
        return next((row for row in coming if row != in_hand), None)

    def advance(self) -> bool:
        """Move to the next unread turn, going round to the top. False where there is none."""
        size, start = len(self.model.places), self._row or 0
        for step in range(size):
            at = (start + step) % size
            if not self.model.verdict(at) and self.model.places[at] != self._in_hand:
                self.chosen.emit(self.model.places[at])
                return True
        return False

    def _narrow(self) -> None:
        if self.is_batch and (self.search.text() or self.filters.filter != Filter()):
            self.which.value = ALL
        self.reload(jump=True)

    def _finish_typing(self) -> None:
        if self._typing.isActive():
            self._narrow()
        self.list.setFocus()

    def _show(self, listed: _Listed) -> None:
        places, lines, self.whole, today = listed
        if today:
            self._batch = today
            with QSignalBlocker(self.minutes):
                self.minutes.setValue(today.minutes)
        jump = self._jump or not self._in_hand
        self._jump &= not (len(places) or self.whole)
        at = None if self._row is None else self.model.places[self._row]
        scrolled = self.list.verticalScrollBar().value()
        self.model.list(places, lines)
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(0 if jump else scrolled)
        rows = (places.index(place) for place in (self._in_hand, at) if place and not jump)
        self._row = None
        self._mark_row(next((row for row in rows if row is not None), None), scroll=at is None)
        if jump and len(places):
            unread = (r for r in range(len(places)) if not (today and self.model.verdict(r)))
            self.chosen.emit(places[next(unread, 0)])
        self._describe()
        self.listed.emit()

    def _mark_row(self, at: int | None, *, scroll: bool = True) -> None:
        if at is not None and at != self._row:
            self._row = at
            self.list.setAutoScroll(scroll)
            self.list.setCurrentIndex(self.model.index(at))
            self.list.setAutoScroll(True)

    def _current_changed(self, index: QModelIndex) -> None:
        clicked = self.sender() is self.list
        if index.isValid() and (clicked or index.row() != self._row):
            self.chosen.emit(self.model.places[index.row()])

    def _describe(self) -> None:
        size, overview = len(self.model.places), self.overview
        read = self.model.read
        self.minutes.setVisible(self.is_batch)
        self._bar.setVisible(self.is_batch and size > 0)
        self._bar.setRange(0, max(size, 1))
        self._bar.setUpdatesEnabled(False)  # or it paints at once, ahead of all else that changed
        self._bar.setValue(read)
        self._bar.setUpdatesEnabled(True)
        found = counted(size, "turn") + ("" if self.whole else " so far, still looking…")
        self.count.setText(f"{read} of {size} reviewed" if self.is_batch else found)
        active = self.filters.in_force
        self._filters_button.setText(f"Filters ({active})" if active else "Filters")

        done = self.is_batch and 0 < size == read
        notice = "Today's batch is done. Export the checklist, or carry on." if done else ""
        if overview and self.whole and not size:
            notice = self._why_empty(overview)
        self.notice.setText(notice)
        self._notice_panel.setVisible(bool(notice))
        self._another.setVisible(done)
        self.risk.setEnabled(bool(overview and overview.unread_risk))
        self.risk.setText(_risk_line(overview) if overview else "Counting unread risk…")

    def _why_empty(self, overview: Overview) -> str:
        if not overview.turns:
            return "There are no conversations yet."
        if self.filters.in_force or self.search.text():
            return "No turn matches. Loosen the search or the filters."
        if overview.not_scanned:
            return "Flagged turns appear here as the scan finds them."
        return f"Nothing is waiting here. See all turns with {key_of('show-all')}."


def _risk_line(overview: Overview) -> str:
    if overview.oldest_risk:
        age = duration((datetime.now(UTC) - overview.oldest_risk).total_seconds())
        return f"▲ {overview.unread_risk:,} unread risk · oldest {age}"
    return "No unread risk so far" if overview.not_scanned else "No unread risk flags"
