"""The three panes together, and how the reviewer moves between turns."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from affreview.errors import AffreviewError, ReviewError, WorkspaceError
from affreview.records import Flag, Place
from affreview.review.session import Change, ReviewSession
from affreview.review.sheet import Sheet
from affreview.ui.background import Background
from affreview.ui.commands import Actions, Handlers, key_of
from affreview.ui.review.details import DetailsDialog
from affreview.ui.review.inspector import Inspector
from affreview.ui.review.labelling import Labelling
from affreview.ui.review.prefetch import Prefetcher
from affreview.ui.review.queue_pane import ALL, BATCH, MIXED, RISK, QueuePane
from affreview.ui.widgets import column, label, present
from affreview.workspace import bookmarks, listing

_REFRESH_MS = 15_000  # while a job is storing
_FIRST_REFRESH_MS = 300  # while there is nothing to review yet
_SETTLE_MS = 1_000  # from a key press to the recount and the bookmark


class ReviewView(QWidget):
    said = Signal(str)
    failed = Signal(AffreviewError)

    def __init__(self, session: ReviewSession, actions: Actions) -> None:
        super().__init__()
        self.session = session
        self._database = session.database
        self.has_turn = False
        self._recount_due = False
        self._background = Background(self)
        self._sheets = Prefetcher(session.database, self)
        self.queue = QueuePane(session, self._background)
        self.queue.filters.show_codebook(session.codebook)
        self._left_off = bookmarks.recall(self._database, session.reviewer, "place") or {}
        self.queue.state = self._left_off.get("queue", {})
        self.queue.reload()

        # pyqtgraph is slow to load, so it does that while the queue is being worked out.
        from affreview.ui.review.conversation_pane import ConversationPane

        self.conversation = ConversationPane(actions)
        self.inspector = Inspector(actions)
        self._labelling = Labelling(self)

        self.placeholder = label(kind="muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._desk = _splitter((self.conversation, 1), (self.inspector, 0))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._desk)
        panes = _splitter((self.queue, 0), (self._stack, 1))
        panes.setSizes([24 * self.fontMetrics().height() - 40, 1000])
        self.setLayout(column(panes))
        actions.listen_in(self.queue.list, self._desk)

        self._refreshing = QTimer(self, singleShot=True)
        self._refreshing.timeout.connect(self.refresh)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._settle)
        self._background.failed.connect(self.failed)
        self.queue.chosen.connect(lambda place: self._guarded(partial(self.go_to, place)))
        self.queue.listed.connect(self._list_arrived)
        self.conversation.transcript.turn_clicked.connect(self.go_to_turn)
        self.conversation.timeline.turn_clicked.connect(self.go_to_turn)
        self.inspector.finding_clicked.connect(self._labelling.edit)
        self.inspector.reason_clicked.connect(self._point_at_reason)
        self.inspector.show_codebook(session)

    @property
    def busy(self) -> bool:
        return self._background.busy or self._settling.isActive() or self.queue.busy

    def handlers(self) -> Handlers:
        pane, transcript, queue = self.conversation, self.conversation.transcript, self.queue
        on_a_turn: Handlers = {
            **self._labelling.handlers(),
            "later": lambda: self.go_to_turn(pane.turn.number + 1),
            "earlier": lambda: self.go_to_turn(pane.turn.number - 1),
            "run-later": partial(self._extend_run, 1),
            "run-earlier": partial(self._extend_run, -1),
            "next-words": partial(transcript.step_selection, 1),
            "previous-words": partial(transcript.step_selection, -1),
            "keep-words": transcript.keep_selection,
            "scroll-down": partial(transcript.scroll_pages, 0.8),
            "scroll-up": partial(transcript.scroll_pages, -0.8),
            "fold": transcript.toggle_folds,
            "details": lambda: present(DetailsDialog(self, pane.sheet.conversation, pane.turn)),
            "undo": lambda: self._replayed(self.session.undo(), "Undone", "undo"),
            "redo": lambda: self._replayed(self.session.redo(), "Redone", "redo"),
        }
        return {
            **{name: partial(self._on_turn, handler) for name, handler in on_a_turn.items()},
            **{
                f"show-{name}": partial(queue.show_list, name) for name in (BATCH, RISK, MIXED, ALL)
            },
            "next": partial(queue.step, 1),
            "previous": partial(queue.step, -1),
            "next-unread": self.next_unread,
            "another-batch": queue.another,
            "search": self._search,
            "filters": queue.go_to_filters,
            "home": self._home,
        }

    def begin(self) -> None:
        """Return to where the reviewer left off."""
        if left_at := self._left_off.get("turn"):
            for _, place in listing.locate(self._database, [left_at]):
                self.go_to(place)
        self.queue.list.setFocus()

    def finish(self) -> None:
        self._refreshing.stop()
        self._settling.stop()
        self._sheets.close()
        self._background.close()
        with suppress(WorkspaceError):  # a bookmark is no reason to keep the window open
            self._bookmark()()

    def use(self, session: ReviewSession) -> None:
        self.session = self.queue.session = session
        self.codebook_changed()

    def codebook_changed(self) -> None:
        self._show_codebook()
        self._show()
        self.queue.reload()

    def restyle(self) -> None:
        self.conversation.restyle()
        if self.has_turn:
            self.conversation.update_sheet(self.conversation.sheet)
            self._show()

    def turns_changed(self) -> None:
        self.queue.model.forget_verdicts()
        self.refresh()

    def refresh_soon(self) -> None:
        if not self._refreshing.isActive():
            self._refreshing.start(_REFRESH_MS if self.has_turn else _FIRST_REFRESH_MS)

    def refresh(self) -> None:
        """Take in what a job has stored, without moving the turn in hand."""
        self._refreshing.stop()
        self._sheets.drop()
        self.queue.reload()
        if self.has_turn:
            row = self.conversation.sheet.conversation.row
            load = partial(Sheet.load, self._database, row)
            self._background.run(load, self._sheet_arrived, key=self.conversation)

    def _sheet_arrived(self, sheet: Sheet) -> None:
        if self.has_turn and self.conversation.sheet.conversation.key == sheet.conversation.key:
            self._guarded(lambda: self._update(sheet.with_latest_work(self._database)))

    def go_to(self, place: Place) -> None:
        pane = self.conversation
        same = self.has_turn and pane.sheet.conversation.row == place.conversation
        sheet = pane.sheet if same else self._sheets.take(place.conversation)
        if turn := sheet.conversation.turn(place.turn):
            self.has_turn = True
            self._stack.setCurrentWidget(self._desk)
            pane.transcript.searched = self.queue.search.text().strip()
            pane.transcript.drop_selection()
            pane.show_turn(sheet, turn)
            self._show()
            self._sheets.expect(self.queue.next_conversation())

    def go_to_turn(self, number: int) -> None:
        self.go_to(self.conversation.place._replace(turn=number))

    def _move_on(self) -> bool:
        """On through the queue, or through the conversation if the reviewer is reading that."""
        pane = self.conversation
        later = pane.sheet.conversation.turn(pane.turn.number + 1)
        if later and self.queue.model.places.index(pane.place) is None:
            self.go_to_turn(later.number)
            return True
        return self.queue.advance()

    def next_unread(self) -> None:
        if not self.queue.advance():
            self.said.emit("Nothing else in this list is unread.")

    def saved(self, change: Change, verb: str = "Saved", *, move_on: bool = False) -> None:
        """Show an action that has been committed."""
        sheet = self.conversation.sheet = self.conversation.sheet.with_latest_work(self._database)
        self.queue.model.note(sheet)
        if not (move_on and self._move_on()):
            self._update(sheet)
        # While a job refreshes the counts anyway, only unread risk cannot wait for it.
        at_risk = any(Flag.RISK in found.flags for found in sheet.assessments.values())
        self._recount_due |= at_risk or not self._refreshing.isActive()
        self.said.emit(f"{verb} · {change.description}")

    def _replayed(self, change: Change | None, verb: str, command: str) -> None:
        if change is None:
            raise ReviewError(f"There is nothing to {command}.")
        self.go_to(change.place)
        self.saved(change, verb)

    def _update(self, sheet: Sheet) -> None:
        self.conversation.update_sheet(sheet)
        self._show()

    def _show(self) -> None:
        if self.has_turn:
            pane = self.conversation
            self.inspector.show_turns(pane.sheet, pane.turn, pane.in_hand, self.session)
            self.queue.follow(pane.sheet, pane.place)
            if not self._settling.isActive():
                self._settling.start()

    def _show_codebook(self) -> None:
        self.inspector.show_codebook(self.session)
        self.queue.filters.show_codebook(self.session.codebook)

    def _list_arrived(self) -> None:
        self._sheets.expect(self.queue.next_conversation())
        if overview := self.queue.overview:
            self.placeholder.setText(
                "The turn you choose on the left opens here."
                if overview.turns
                else f"Drop log files here, or import them with {key_of('import')}."
            )

    def _settle(self) -> None:
        self._background.run(self._bookmark(), key="bookmark")
        if self._recount_due:
            self._recount_due = False
            self.queue.recount()

    def _bookmark(self) -> Callable[[], None]:
        place: dict[str, Any] = {"queue": self.queue.state}
        if self.has_turn:
            place["turn"] = self.conversation.turn.id, self.conversation.place.conversation
        database, reviewer = self._database, self.session.reviewer
        return partial(bookmarks.remember, database, reviewer, "place", place)

    def _extend_run(self, by: int) -> None:
        self.conversation.extend_run(by)
        self._show()

    def _point_at_reason(self, index: int) -> None:
        pane = self.conversation
        pane.transcript.drop_selection()
        pane.transcript.point_at(pane.sheet.assessments[pane.turn.number].reasons[index].spans)

    def _search(self) -> None:
        self.queue.search.setFocus()
        self.queue.search.selectAll()

    def _home(self) -> None:
        if self.has_turn:
            self.go_to(self.conversation.place)
        self.queue.list.setFocus()

    def _on_turn(self, handler: Callable[[], object]) -> None:
        if self.has_turn:
            self._guarded(handler)

    def _guarded(self, handler: Callable[[], object]) -> None:
        try:
            handler()
        except ReviewError as refusal:
            self.said.emit(str(refusal))
            self._show()
        except AffreviewError as error:
            self.failed.emit(error)


def _splitter(*panes: tuple[QWidget, int]) -> QSplitter:
    splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
    for index, (pane, stretch) in enumerate(panes):
        splitter.addWidget(pane)
        splitter.setStretchFactor(index, stretch)
    return splitter
