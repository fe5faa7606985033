"""Masking the screen, erasing, backing up, and noting in the trail what was opened."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from affreview.errors import AffreviewError, WorkspaceError
from affreview.masking.masker import UNMASKED, Terms
from affreview.widgets import pickers
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.controls import STRETCH, button, label, plain_table, row, tooltip
from affreview.widgets.dialogs import Form, present
from affreview.widgets.jobs import AFTER_PAINTING_MS, Background
from affreview.workspace import backups, masking, storage, trail
from affreview.workspace.changes import Changes, Topic


class VisibilityWatcher(QObject):
    seen = Signal(str)  # the conversation's key

    def drawn(self, key: str, widget: QWidget) -> None:
        widget.setProperty("conversation", key)
        widget.installEventFilter(self)  # Qt keeps it once, however often it is installed
        if widget.isVisible():
            self.seen.emit(key)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Show:
            self.seen.emit(watched.property("conversation"))
        return False


_KINDS = f"Backups (*{backups.SUFFIX})"


def ask_to_back_up(context: WorkspaceContext, background: Background) -> None:
    from affreview.privacy.backups import back_up, suggested

    def save(path: Path) -> None:
        context.say("Backing up…")
        background.run(
            lambda: back_up(context.database, path),
            lambda made: context.say(f"Backed up to {made}"),
        )

    try:
        pickers.to_save(context.widget, "Back up", suggested(context.database.path), save)
    except AffreviewError as error:
        context.complain(error)


def ask_to_restore(context: WorkspaceContext) -> None:
    from affreview.privacy.backups import restore

    def begin(backup: Path) -> None:
        actor = context.database.actor
        context.while_closed("Restoring the backup…", lambda path: restore(path, backup, actor))

    known = backups.known_backups(context.database)
    present(RestoreDialog(context.widget, [path for path in known if path.is_file()], begin))


def ask_to_restore_unopened(
    parent: QWidget, then: Callable[[Path, Callable[[], str]], object]
) -> None:
    """For a damaged or lost workspace. `then` gets its path, and the task that restores it."""
    from affreview.privacy.backups import restore

    def ask_where(paths: list[Path]) -> None:
        backup = paths[0]
        name = backup.parent.name.removesuffix(" backups")
        in_usual_folder = name != backup.parent.name
        place = backup.parent.with_name(name) if in_usual_folder else backup.with_suffix("")
        pickers.to_save(
            parent,
            "Restore as",
            Path(f"{place}{storage.SUFFIX}"),
            lambda path: then(path, lambda: restore(path, backup)),
            replaces=False,  # nothing is: whatever has the name is kept among the backups
        )

    pickers.to_open(parent, "Restore a backup", _KINDS, ask_where, many=False)


class RestoreDialog(Form):
    def __init__(self, parent: QWidget, known: list[Path], begin: Callable[[Path], object]) -> None:
        super().__init__(parent, "Restore a backup", "&Restore")
        self._begin = begin
        self._paths: list[Path] = []
        self.list = plain_table("Backups", {"Backup": 330, "Size": 90, "Folder": 200})
        self.list.itemDoubleClicked.connect(self.accept)
        self._none = label("No backup of this workspace was found. Make one with File, Back up.")
        for path in known:
            self._offer(path)
        effect = (
            "Logs and review work go back to how the backup has them. The workspace as it is now "
            "is kept as another backup. The audit trail carries on, and erasures stand."
        )
        other = button("&Another file…", self._ask_for_file)
        self.lay_out(label(effect, wrap=True), self.list, row(other, self._none, STRETCH))
        self._none.setVisible(not known)
        self.resize(760, 420)
        self.list.setFocus()

    def submit(self) -> None:
        if not self._paths:
            raise WorkspaceError("Choose a backup first.")
        self._begin(self._paths[self.list.currentIndex().row()])

    def _ask_for_file(self) -> None:
        pickers.to_open(self, "Choose a backup", _KINDS, lambda p: self._offer(p[0]), many=False)

    def _offer(self, path: Path) -> None:
        status = path.stat()
        item = QTreeWidgetItem([path.stem, f"{status.st_size / 1e6:,.1f} MB", str(path.parent)])
        written = f"Last written {datetime.fromtimestamp(status.st_mtime):%Y-%m-%d %H:%M}"
        item.setToolTip(0, tooltip(str(path), written))
        self._paths.insert(0, path)
        self.list.insertTopLevelItem(0, item)
        self.list.setCurrentItem(item)
        self._none.hide()


_SETTING = "masked"


class Privacy(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        masked = context.settings.store.value(_SETTING, False, type=bool)
        context.masker = masking.masker(self.database) if masked else UNMASKED
        self._last_opened: tuple[str, str, bool] | None = None
        self._unrecorded: deque[tuple[str, str, dict[str, object]]] = deque()
        self._writing = QTimer(self, singleShot=True, interval=AFTER_PAINTING_MS)
        self._writing.timeout.connect(lambda: self.background.run(self._write, key="trail"))
        self._sightings = VisibilityWatcher(self)
        self._sightings.seen.connect(self._seen)
        context.conversation_drawn.connect(self._sightings.drawn)
        context.changed.connect(self._on_change)

    @property
    def busy(self) -> bool:
        return self._writing.isActive()

    def handlers(self) -> Handlers:
        return {
            "mask": lambda: self._set_masked(not self.context.masker.active),
            "masking": self._ask_for_terms,
            "erase": self._ask_to_erase,
            "back-up": lambda: ask_to_back_up(self.context, self.background),
            "restore": lambda: ask_to_restore(self.context),
        }

    def _on_change(self, changes: Changes) -> None:
        """A command may have changed the team's masking terms."""
        in_use = self.context.masker
        if Topic.POLICIES in changes.topics and in_use.active:
            latest = masking.masker(self.database)
            if latest.terms != in_use.terms:
                self.context.masker = latest
                self.context.announce(Topic.DISPLAY)

    def _seen(self, key: str) -> None:
        """Drawing the same one again adds nothing."""
        seen = key, self.database.actor, self.context.masker.active
        if seen != self._last_opened:
            self._last_opened = seen
            self._record("opened", conversation=key, masked=self.context.masker.active)

    def _set_masked(self, masked: bool) -> None:
        if masked != self.context.masker.active:
            self._record(f"masking switched {'on' if masked else 'off'}")
        self.context.masker = masking.masker(self.database) if masked else UNMASKED
        self.context.settings.store.setValue(_SETTING, masked)
        self.context.settings.store.sync()
        self.context.announce(Topic.DISPLAY)
        self.context.say(
            "Personal details are masked. Some may be missed." if masked else "Masking is off."
        )

    def finish(self) -> None:
        self._sightings.blockSignals(True)
        self._writing.stop()
        self._write()  # closing drops the tasks that were waiting

    def _record(self, action: str, **details: object) -> None:
        self._unrecorded.append((action, self.database.actor, details))
        if not self._writing.isActive():
            self._writing.start()

    def _write(self) -> None:
        trail.record_all(self.database, self._unrecorded)

    def _ask_for_terms(self) -> None:
        from affreview.privacy.ui.dialogs import MaskingDialog

        def save(terms: Terms, masked: bool) -> None:
            masking.store_terms(self.database, terms)
            self._set_masked(masked)

        view_model = self.context.open_view_model
        shown = view_model.conversation if view_model and not view_model.covered else None
        present(MaskingDialog(self.context, shown, save))

    def _ask_to_erase(self) -> None:
        from affreview.privacy.ui.dialogs import EraseDialog

        view_model = self.context.open_view_model
        present(EraseDialog(self.context, view_model.conversation if view_model else None))
