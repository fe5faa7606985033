"""The Review view's three panes, moving between turns, and loading the next one ahead."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QStackedWidget

from affreview.documents import markdown
from affreview.errors import AffreviewError, ReviewError, WorkspaceError
from affreview.records import Flag, TurnRef
from affreview.review import batch
from affreview.review.ui import queue_list
from affreview.review.ui.conversation_pane import ConversationPane
from affreview.review.ui.inspector import Inspector
from affreview.review.ui.labelling import Labelling
from affreview.review.ui.queue_pane import QueuePane
from affreview.widgets.action_table import COMMANDS, Handlers, with_key
from affreview.widgets.context import REVIEW, CurrentTurn, View, WorkspaceContext
from affreview.widgets.controls import column, label, splitter
from affreview.widgets.jobs import AFTER_PAINTING_MS, IMPORT, Background
from affreview.widgets.offsets import isolated
from affreview.workspace import listing
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.database import Database
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.view_model import ConversationViewModel, DisplayOptions

_PREFETCH_MS = 10  # after the painting, and before a scan that has paused for the key goes on


class Prefetcher:
    """Holds the next conversation only. Review work goes to the current one, so it stays fresh."""

    def __init__(
        self,
        database: Database,
        background: Background,
        on_arrival: Callable[[], object],
    ) -> None:
        self._database, self._on_arrival = database, on_arrival
        self._background = background  # its own, so that it never waits behind a list
        self._expected: tuple[int, DisplayOptions] | None = None
        self._ready: ConversationViewModel | None = None
        self._waiting = QTimer(background, singleShot=True, interval=_PREFETCH_MS)
        self._waiting.timeout.connect(self._start)
        # Or the first key to meet Markdown would wait for its parser to load.
        self._waiting.timeout.connect(
            lambda: self._background.run(markdown.parser), Qt.ConnectionType.SingleShotConnection
        )

    def expect(self, row: int | None, showing: DisplayOptions) -> None:
        if row is not None and (wanted := (row, showing.of(row))) != self._expected:
            self._expected, self._ready = wanted, None
            self._background.forget(self)
            self._waiting.start()

    def take(self, row: int, showing: DisplayOptions) -> ConversationViewModel:
        ready = self._ready if (row, showing.of(row)) == self._expected else None
        self.drop()
        return ready or self.load(row, showing)

    def peek(self, row: int) -> ConversationViewModel | None:
        return self._ready if self._ready and self._ready.conversation.row == row else None

    def load(self, row: int, showing: DisplayOptions) -> ConversationViewModel:
        return showing.dressed(ConversationViewModel.load(self._database, row))

    def drop(self) -> None:
        self._expected = self._ready = None
        self._background.forget(self)

    def _start(self) -> None:
        if self._expected:
            self._background.run(partial(self.load, *self._expected), self._arrived, key=self)

    def _arrived(self, view_model: ConversationViewModel) -> None:
        self._ready = view_model
        self._on_arrival()


_REFRESH_MS = 15_000  # while a job is storing
_CAUGHT_UP_REFRESH_MS = 2_000  # while the reviewer has read all that it has found
_FIRST_REFRESH_MS = 300  # while there is nothing to review yet
_SETTLE_MS = 400  # the pause in key presses that the recount and the bookmark wait for
_NO_MORE = "Nothing else in this list is unread."


class ReviewView(View):
    TOPICS = ~(Topic.ORDER | Topic.VECTORS | Topic.ESCALATIONS | Topic.PROBLEMS | Topic.LAB)

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._shown: tuple[int, DisplayOptions] | None = None  # the current conversation, and how
        self._recount_due = False
        self._view_models = Prefetcher(
            context.database,
            context.jobs.new_queue(report_errors=False),
            self._prepare_next,
        )
        self.queue = QueuePane(context, self.background)
        self.queue.chooser.filters.show_codebook(context.session.codebook)
        self._left_off = (
            batch.recall_bookmark(self.database, context.session.reviewer, "place") or {}
        )
        self.queue.chooser.state = self._left_off.get("queue", {})
        self.queue.sampled = frozenset(self._left_off.get("sampled", ()))
        context.seen |= set(self._left_off.get("seen", ()))
        self.queue.reload()

        self.conversation = ConversationPane(context)
        self.inspector = Inspector(context.commands, in_pack=context.in_pack)
        self._labelling = Labelling(context, self.conversation, self.inspector.about)

        self.placeholder = label(kind="muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._turn_panes = splitter(self.conversation, self.inspector, stretched=0)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._turn_panes)
        panes = splitter(self.queue, self._stack, stretched=1)
        panes.setSizes([24 * self.fontMetrics().height() - 40, 1000])
        self.setLayout(column(panes))
        self.setFocusProxy(self.queue.list)
        context.commands.listen_in(self.queue.list, self._turn_panes)

        self._refreshing = QTimer(self, singleShot=True)
        self._refreshing.timeout.connect(self._reload)
        self._preparing = QTimer(self, singleShot=True, interval=AFTER_PAINTING_MS)
        self._preparing.timeout.connect(self._prepare_next)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._settle)
        self._labelling.saved.connect(lambda change, move_on: self.saved(change, move_on=move_on))
        self._labelling.place_wanted.connect(self.go_to)
        self._labelling.next_wanted.connect(self.next_unread)
        context.jobs.ended.connect(self._show_advice)
        context.spans_wanted.connect(self.conversation.transcript.point_at)
        self.queue.chosen.connect(lambda place: self._guarded(partial(self.go_to, place)))
        self.queue.listed.connect(self._list_arrived)
        self.conversation.transcript.turn_clicked.connect(self.go_to_turn)
        self.conversation.timeline.turn_clicked.connect(self.go_to_turn)
        self.conversation.transcript.cover_changed.connect(context.refusal_outdated)
        self.conversation.changed.connect(self.redraw)
        self.inspector.finding_clicked.connect(self._labelling.edit)
        self.inspector.reason_clicked.connect(self.conversation.point_at_reason)
        self.inspector.show_codebook(context.session.codebook)

    @property
    def busy(self) -> bool:
        return self._settling.isActive() or self.queue.busy

    @property
    def has_turn(self) -> bool:
        return self._shown is not None

    @property
    def session(self) -> ReviewSession:
        return self.context.session

    @property
    def _showing(self) -> DisplayOptions:
        return self.context.showing_blind(self.queue.blind)

    def handlers(self) -> Handlers:
        pane, queue = self.conversation, self.queue
        on_a_turn: Handlers = {
            **self._labelling.handlers(),
            **pane.handlers(),
            "later": lambda: self.go_to_turn(pane.turn.number + 1),
            "earlier": lambda: self.go_to_turn(pane.turn.number - 1),
        }
        return {
            **{name: partial(self._on_turn, name, handler) for name, handler in on_a_turn.items()},
            **{f"show-{name}": partial(self._show_list, name) for name in queue_list.TITLES},
            "next": partial(queue.step, 1),
            "previous": partial(queue.step, -1),
            "next-unread": self.next_unread,
            "another-batch": queue.another,
            "search": queue.chooser.go_to_search,
            "filters": queue.chooser.go_to_filters,
            "save-filter": queue.chooser.ask_to_save,
            "back": self._go_back,
        }

    def begin(self) -> None:
        """Return to where the reviewer left off."""
        if left_at := self._left_off.get("turn"):
            for _, place in listing.locate(self.database, [left_at]):
                self.go_to(place)
        self.queue.list.setFocus()

    def finish(self) -> None:
        for timer in (self._refreshing, self._preparing, self._settling):
            timer.stop()
        with suppress(WorkspaceError):  # a bookmark is no reason to keep the window open
            self._bookmark()()

    def on_change(self, changes: Changes) -> None:
        """Also while hidden, since the totals in the top bar come from the queue."""
        topics = changes.topics
        if Topic.POLICIES in topics:
            self.queue.chooser.filters.show_detectors()
        if changes.shown:
            if self.context.front != REVIEW:
                self._recount_due = True
                self._settling.start()
        elif changes.partial:
            if topics & self.TOPICS:
                self._refresh_soon()
        elif topics & self.TOPICS:
            if Topic.CODEBOOK in topics:
                self.inspector.show_codebook(self.session.codebook)
                self.queue.chooser.filters.show_codebook(self.session.codebook)
            if Topic.DISPLAY in topics:  # perhaps the reviewer's name
                self.queue.chooser.load_saved()
            self.refresh()
        elif Topic.ORDER in topics:
            self._reload_view_models()
            self.queue.reorder()
        elif Topic.ESCALATIONS in topics:
            self.redraw()

    def _refresh_soon(self) -> None:
        wait = _CAUGHT_UP_REFRESH_MS if self.queue.is_done else _REFRESH_MS
        wait = wait if self.has_turn else _FIRST_REFRESH_MS
        if not self._refreshing.isActive() or self._refreshing.remainingTime() > wait:
            self._refreshing.start(wait)

    def refresh(self) -> None:
        self.redraw()
        self.queue.model.forget_verdicts()
        self.queue.chooser.filters.show_value()
        self._reload()

    def _reload(self) -> None:
        self._refreshing.stop()
        self._reload_view_models()
        self.queue.reload()

    def show_place(self, place: TurnRef) -> None:
        self.go_to(place)
        self.setFocus()

    def show_saved(self, name: str) -> None:
        self.context.view_wanted.emit(REVIEW)
        self.queue.chooser.show_saved(name)

    def _reload_view_models(self) -> None:
        """Of the current conversation, and of the one that was fetched ahead."""
        self._view_models.drop()
        if self._shown:
            row, before = self._shown
            showing = self._showing.of(row)
            if showing == before:
                load = partial(self._view_models.load, row, showing)
                self.background.run(load, self._view_model_arrived, key=self.conversation)
            else:  # what is to be hidden cannot wait behind a list
                self.conversation.update_view_model(self._view_model_for(row))

    def redraw(self) -> None:
        """Bring all that surrounds the conversation in line with it."""
        if not self.has_turn:
            return
        pane = self.conversation
        is_covered = pane.transcript.covers(pane.turn)
        self.context.current = CurrentTurn(pane.view_model, pane.turn, is_covered)
        if self.context.front == REVIEW:
            self.session.flags_visible = not pane.view_model.blind
        pane.mark_escalated()
        is_escalated = pane.turn.id in pane.transcript.escalated
        self.inspector.show_turns(
            self.context.current, pane.selected_turns, self.session, is_escalated=is_escalated
        )
        self.queue.follow(pane.view_model, pane.place)
        self._settling.start()

    def go_to(self, place: TurnRef) -> None:
        pane, view_model = self.conversation, self._view_model_for(place.conversation)
        self.context.refusal_outdated.emit()
        self._labelling.forget_last_verdict()
        self._stack.setCurrentWidget(self._turn_panes)
        pane.transcript.searched = self.queue.chooser.search.text().strip()
        pane.transcript.drop_selection()
        pane.show_turn(
            view_model, view_model.conversation.turn(place.turn) or view_model.conversation.turns[0]
        )
        self._view_models.expect(self.queue.next_conversation(), self._showing)
        self._preparing.start()

    def _prepare_next(self) -> None:
        if self.has_turn and (place := self.queue.next_unread()):
            is_open = place.conversation == self.conversation.place.conversation
            view_model = (
                self.conversation.view_model
                if is_open
                else self._view_models.peek(place.conversation)
            )
            if view_model and (turn := view_model.conversation.turn(place.turn)):
                self.conversation.transcript.prepare(view_model, turn)

    def go_to_turn(self, number: int) -> None:
        if self.conversation.view_model.conversation.turn(number):
            self.go_to(self.conversation.place._replace(turn=number))

    def next_unread(self) -> None:
        if not self.queue.advance():
            self.context.say(_NO_MORE)

    def saved(self, change: Change, verb: str = "Saved", *, move_on: bool = False) -> None:
        """Show an action that has been committed."""
        view_model = self.conversation.view_model = self.conversation.view_model.with_latest_work(
            self.database
        )
        self.queue.model.note(view_model)
        moved = move_on and self._move_on()
        if not moved:
            self.conversation.update_view_model(view_model)
        # While a job refreshes the counts anyway, only unread risk cannot wait for it.
        at_risk = any(Flag.RISK in found.flags for found in view_model.assessments.values())
        self._recount_due |= at_risk or not self._refreshing.isActive()
        at_the_end = f" · {_NO_MORE}" * (move_on and not moved)
        if self.conversation.place.conversation != view_model.conversation.row:
            verb += (
                f" in {isolated(view_model.label)}"  # or “Turn 4” would seem to be the one in view
            )
        self.context.say(f"{verb} · {change.description}{at_the_end}")

    def _view_model_for(self, row: int) -> ConversationViewModel:
        shown = row, self._showing.of(row)
        if shown == self._shown:
            return self.conversation.view_model
        self.background.forget(self.conversation)
        view_model, self._shown = self._view_models.take(*shown), shown
        return view_model

    def _view_model_arrived(self, view_model: ConversationViewModel) -> None:
        pane = self.conversation
        self._guarded(lambda: pane.update_view_model(view_model.with_latest_work(self.database)))

    def _move_on(self) -> bool:
        """On through the queue, or through the conversation if the reviewer is reading that."""
        pane = self.conversation
        later = pane.view_model.conversation.turn(pane.turn.number + 1)
        if later and self.queue.model.places.index(pane.place) is None:
            self.go_to_turn(later.number)
            return True
        return self.queue.advance()

    def _list_arrived(self) -> None:
        self._view_models.expect(self.queue.next_conversation(), self._showing)
        self._show_advice()

    def _show_advice(self) -> None:
        if overview := self.queue.overview:
            advice = "The turn you choose on the left opens here."
            if not overview.turns:
                advice = f"Drop log files here, or {with_key('import them', 'import')}."
            elif overview.not_scanned:
                advice = "The first flagged turn opens here as soon as the scan finds it."
            self.placeholder.setText("Importing…" if self.context.jobs.has(IMPORT) else advice)

    def _settle(self) -> None:
        self.background.run(self._bookmark(), key="bookmark")
        if self._recount_due:
            self._recount_due = False
            self.queue.recount()

    def _bookmark(self) -> Callable[[], None]:
        queue = self.queue
        place: dict[str, Any] = {
            "queue": queue.chooser.lasting_state,
            "sampled": sorted(queue.sampled),
            "seen": sorted(self.context.seen & queue.sampled),
        }
        if self.has_turn:
            place["turn"] = self.conversation.turn.id, self.conversation.place.conversation
        return partial(
            batch.remember_bookmark, self.database, self.session.reviewer, "place", place
        )

    def _show_list(self, name: str) -> None:
        self.context.view_wanted.emit(REVIEW)
        self.queue.chooser.show_list(name)

    def _go_back(self) -> None:
        chooser = self.queue.chooser
        if chooser.picked and chooser.name == queue_list.PICKED:
            chooser.go_to(chooser.picked.before)
            self.context.view_wanted.emit(chooser.picked.view)

    def go_home(self) -> None:
        if self.has_turn:
            self.go_to(self.conversation.place)
            self.conversation.transcript.reveal()
        self.queue.list.setFocus()

    def _on_turn(self, name: str, handler: Callable[[], object]) -> None:
        if COMMANDS[name].saves and self.queue.is_switching:  # it would label the turn being left
            self.context.refuse("The list was still loading, so nothing was saved.")
        elif self.has_turn:
            self._guarded(handler)

    def _guarded(self, handler: Callable[[], object]) -> None:
        try:
            handler()
        except ReviewError as refusal:
            self.context.refuse(refusal)
            self.redraw()
        except AffreviewError as error:
            self.context.complain(error)
