"""What the workspace page expects of its parts."""

from collections.abc import Mapping

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from affreview.records import Place
from affreview.widgets.action_table import Handlers, Scope
from affreview.widgets.context import WorkspaceContext
from affreview.workspace.changes import Changes, Topic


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

    def show_place(self, place: Place) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Tidy up. Every job has ended, and the workspace is about to close."""
