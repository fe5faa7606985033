"""Follows problems while a workspace is open: queues their recurrences, and shows the digest."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog

from affreview.widgets.action_table import Handlers
from affreview.widgets.context import AUDIT_VIEW, Feature, WorkspaceContext
from affreview.widgets.controls import STRETCH, Banner, button, column, label, plain_list, row
from affreview.widgets.dialogs import present
from affreview.wording import counted
from affreview.workspace import recurrences
from affreview.workspace.changes import Changes, Topic

if TYPE_CHECKING:
    from affreview.insights.digest import Digest

_MAY_CHANGE_THE_QUEUE = Topic.SCORES | Topic.DETECTIONS | Topic.PROBLEMS


class Following(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.banner = Banner({"Read them": self._list_recurrences, "What's new": self._show_digest})
        self._announced: set[str] = set()  # the ids of queued turns
        context.changed.connect(self._on_change)

    def handlers(self) -> Handlers:
        return {"digest": self._show_digest, "show-recurrences": self._list_recurrences}

    def begin(self) -> None:
        """Commands may have imported and scanned while the window was closed."""
        self.background.run(self._refresh, self._announce, key=self.banner)

    def _on_change(self, changes: Changes) -> None:
        if changes.topics & _MAY_CHANGE_THE_QUEUE and not changes.partial:
            self.begin()

    def _refresh(self) -> list[recurrences.QueuedTurn]:
        if recurrences.has_problems(self.database):  # what follows is slow to import
            from affreview.insights.recurrences import refresh

            refresh(self.database)
        return recurrences.unread(self.database)

    def _announce(self, unread: list[recurrences.QueuedTurn]) -> None:
        ids = {turn.turn_id for turn in unread}
        if ids != self._announced:
            self.context.announce(Topic.ORDER)  # so that today's batch takes them in
        if ids - self._announced:
            named = ", ".join(f"P-{n}" for n in sorted({turn.problem for turn in unread}))
            self.banner.tell(f"{counted(len(ids), 'newer turn')} may show {named} again.")
        elif not ids:
            self.banner.hide()
        self._announced = ids

    def _list_recurrences(self) -> None:
        # On this thread, since a verdict typed ahead of the list would land on the wrong turn.
        self.banner.hide()
        if unread := recurrences.unread(self.database):
            self.context.show_turns(recurrences.as_filter(unread), "Likely recurrences")
        else:
            self.context.refuse("No likely recurrence of a problem is waiting to be read.")

    def _show_digest(self) -> None:
        from affreview.insights import digest

        context = self.context
        whose = self.database, context.session.reviewer, digest.IN_THE_WINDOW

        def show(made: Digest) -> None:
            dialog = DigestDialog(context, made)
            dialog.accepted.connect(
                lambda: self.background.run(partial(digest.mark_read, *whose, made))
            )
            present(dialog)

        self.background.run(partial(digest.build, *whose, context.masker), show, key="digest")


class DigestDialog(QDialog):
    """Accepting it marks the digest as read. Opening a line leaves it for later."""

    def __init__(self, context: WorkspaceContext, digest: Digest) -> None:
        super().__init__(context.widget)
        self.setWindowTitle("What's new")
        self._context, self._items = context, digest.items
        self.heading = label(digest.heading, "title")
        self.lines = plain_list("News", spacing=4)
        self.lines.addItems([item.text for item in digest.items])
        self.lines.setCurrentRow(0)
        self.lines.setVisible(bool(digest.items))
        self.lines.itemActivated.connect(self._open)
        hint = label(
            "Double-click a line, or press Enter, to read its turns." * bool(digest.items), "muted"
        )
        buttons = row(
            hint, STRETCH, button("&Mark as read", self.accept), button("Close", self.reject)
        )
        self.setLayout(column(self.heading, self.lines, buttons, margin=16))
        self.resize(720, 420 if digest.items else 100)
        self.lines.setFocus()

    def _open(self) -> None:
        item = self._items[self.lines.currentRow()]
        if item.turns:
            self.reject()
            self._context.show_turns(item.turns, f"New: {item.name or item.kind.replace('-', ' ')}")
        elif item.kind == "escalations":
            self.reject()
            self._context.view_wanted.emit(AUDIT_VIEW)
