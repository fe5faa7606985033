"""Backing up and restoring from the window."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from affreview.errors import AffreviewError, WorkspaceError
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, button, label, plain_table, row, tooltip
from affreview.widgets.dialogs import Form, present
from affreview.widgets.jobs_background import Background
from affreview.workspace import backups, storage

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

    known = backups.known(context.database)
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
