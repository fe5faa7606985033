"""What a widget may know of the open workspace, and the base classes of features and views."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from affreview.errors import AffreviewError, ReviewError
from affreview.masking.masker import UNMASKED, Masker
from affreview.records import Turn, TurnRef
from affreview.widgets.action_table import Handlers, Scope
from affreview.widgets.actions import Actions
from affreview.widgets.dialogs import complain
from affreview.widgets.jobs import JobManager
from affreview.widgets.settings import Settings
from affreview.workspace import codebook, policies
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import ConversationViewModel, DisplayOptions

REVIEW, AUDIT_VIEW, EXPLORE = "review", "audit", "explore"

_UNNAMED = "unnamed"  # for the trail, while the window is asking for the user's name

_DRAWN_BY_THE_WRITER = Topic.REVIEW | Topic.LAB
"""A key press that saves one of these draws its own result, which is quicker than a reload."""


class CurrentTurn(NamedTuple):
    view_model: ConversationViewModel
    turn: Turn
    covered: bool

    @property
    def place(self) -> TurnRef:
        return TurnRef(self.view_model.conversation.row, self.turn.number)


class WorkspaceContext(QObject):
    changed = Signal(Changes)
    """The one signal that views and features reload on."""

    # Requests. The page, or the feature that owns the subject, connects to each.
    status_wanted = Signal(str, bool)  # the text, and whether it is a refusal
    refusal_outdated = Signal()
    view_wanted = Signal(str)
    place_wanted = Signal(TurnRef, str)  # in the view of this name
    turns_wanted = Signal(Filter, str)  # as a list in Review, with this title
    spans_wanted = Signal(object)  # pointed at in the current turn
    scan_wanted = Signal()
    detector_wanted = Signal(object, object)  # a draft, and the ids of turns that match it
    export_wanted = Signal(str, object)
    settling_wanted = Signal(TurnRef)
    closing_wanted = Signal(str, object)

    view_shown = Signal(str)
    conversation_drawn = Signal(str, QWidget)  # its key, and where
    _noticed = Signal()

    def __init__(
        self, widget: QWidget, database: Database, settings: Settings, commands: Actions
    ) -> None:
        super().__init__(widget)
        self.widget = widget  # the parent for dialogs, which then close with the workspace
        self.database, self.settings, self.commands = database, settings, commands
        assignment = policies.latest(database, policies.ASSIGNMENT)
        self.in_pack = assignment is not None
        name = assignment.value["reviewer"] if assignment else settings.reviewer
        self._start_session(name or _UNNAMED)
        self.jobs = JobManager(self)
        self.jobs.failed.connect(self.complain)

        self.front = REVIEW  # the name of the view in front
        self.masker: Masker = UNMASKED  # for the logs' words and ids, on their way to the screen
        self.current: CurrentTurn | None = None  # in Review
        self.listed = Filter()  # picks out the turns of Review's list
        self.audited: ConversationViewModel | None = (
            None  # while the Audit view shows a conversation
        )
        self.seen: set[int] = set()  # conversations that have been shown with their flags
        self.escalated: set[tuple[str, str]] = set()  # by hand: the reviewer and the turn's id

        self._pending: deque[Changes] = deque()
        self._noticed.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        database.changes.subscribe(self._notice)

    @property
    def busy(self) -> bool:
        return bool(self._pending) or self.jobs.busy

    @property
    def open_view_model(self) -> ConversationViewModel | None:
        """The conversation that the Audit view shows, or else that of the Review view."""
        return self.audited or (self.current.view_model if self.current else None)

    @property
    def showing(self) -> DisplayOptions:
        return self.showing_blind(frozenset())

    def showing_blind(self, rows: frozenset[int]) -> DisplayOptions:
        cover, markdown = self.settings.cover, self.settings.markdown
        return DisplayOptions(
            self.session.reviewer, self.masker, cover, markdown, rows, self.in_pack
        )

    def prepare_with_flags(self, view_model: ConversationViewModel) -> ConversationViewModel:
        """Mask a freshly loaded view model, and note that it can no longer be reviewed blind."""
        self.seen.add(view_model.conversation.row)
        return self.showing.dressed(view_model)

    def announce(self, topics: Topic) -> None:
        """Have views reload now, for a change that no write announces."""
        self.changed.emit(Changes(topics))

    def say(self, text: str) -> None:
        self.status_wanted.emit(text, False)

    def refuse(self, why: object) -> None:
        """Say why a key did nothing, so that it is not taken for the usual “Saved”."""
        self.status_wanted.emit(str(why), True)

    def complain(self, error: AffreviewError) -> None:
        self.refuse(error)
        complain(self.widget, error)

    def report(self, error: AffreviewError) -> None:
        """An action that a rule refuses needs only the status bar. A fault needs a dialog."""
        if isinstance(error, ReviewError):
            self.refuse(error)
        else:
            self.complain(error)

    def show_place(self, place: TurnRef, view: str = REVIEW) -> None:
        self.place_wanted.emit(place, view)

    def show_turns(self, chosen: Filter, title: str) -> None:
        """List turns in the Review view, with a way back to the view that is in front."""
        self.turns_wanted.emit(chosen, title)

    def export(self, what: str, shown: Filter | None = None) -> None:
        """Open the export dialog. `shown` is the filter of the view that asks, if it has one."""
        self.export_wanted.emit(what, shown)

    def while_closed(self, doing: str, task: Callable[[Path], str]) -> None:
        """Close the workspace, run a task on its file, open it again and show the task's result."""
        self.closing_wanted.emit(doing, task)

    def review_as(self, reviewer: str) -> None:
        self._start_session(reviewer)
        self.announce(Topic.DISPLAY)

    def close(self) -> None:
        self.database.changes.unsubscribe(self._notice)
        self.jobs.close()
        self._pending.clear()

    def _start_session(self, reviewer: str) -> None:
        self.session = ReviewSession(self.database, reviewer, flags_visible=not self.in_pack)
        self.database.actor = self.session.reviewer

    def _notice(self, changes: Changes) -> None:
        """Runs on the writer's thread, which may still hold locks, so delivery is queued."""
        by_a_key = threading.current_thread() is threading.main_thread()
        if by_a_key and changes.topics in _DRAWN_BY_THE_WRITER:
            changes = replace(changes, partial=False, shown=True)
        self._pending.append(changes)
        self._noticed.emit()

    def _deliver(self) -> None:
        """Notices that have piled up are merged, so that views reload once for them all."""
        groups: dict[tuple[bool, bool], list[Topic]] = {}
        for _ in range(len(self._pending)):
            changes = self._pending.popleft()
            groups.setdefault((changes.partial, changes.shown), []).append(changes.topics)
        for (partial, shown), topics in groups.items():
            merged = Changes(reduce(or_, topics), partial, shown)
            if Topic.CODEBOOK in merged.topics:
                self.session.codebook = codebook.load(self.database)
            self.changed.emit(merged)


class Feature(QObject):
    """Commands that go with an open workspace. It is made as that opens, so it loads little."""

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.context, self.database = context, context.database
        self.background = context.jobs.new_queue()

    @property
    def busy(self) -> bool:
        """Whether a timer is about to start work. The job manager knows of work under way."""
        return False

    def handlers(self) -> Handlers:
        return {}

    def begin(self) -> None:
        """Start work of its own. The queue has been listed, so that is no longer held up."""

    def finish(self) -> None:
        """Tidy up. Every job has ended, and the workspace is about to close."""


class View(QWidget):
    """A tab. It reloads when it comes to the front, and there when one of its topics changes."""

    TOPICS = ~(Topic.ORDER | Topic.VECTORS)
    DIALOG_SCOPES: frozenset[Scope] = frozenset()  # whose keys the sheet lists along with its own

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self.context, self.database = context, context.database
        self.background = context.jobs.new_queue()
        context.changed.connect(self.on_change)

    @property
    def busy(self) -> bool:
        """Whether a timer is about to start work. The job manager knows of work under way."""
        return False

    def own_keys(self) -> Mapping[str, str]:
        """For the sheet of shortcuts: the keys of its lists, charts and buttons."""
        return {}

    def on_change(self, changes: Changes) -> None:
        is_news = changes.topics & self.TOPICS and not (changes.partial or changes.shown)
        if is_news and self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        """Reload what it shows, and leave the user's place in it as it is."""

    def show_place(self, place: TurnRef) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Tidy up. Every job has ended, and the workspace is about to close."""
