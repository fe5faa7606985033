"""Naming the system that logs come from, and the list of a workspace's imports."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QPlainTextEdit,
    QTreeWidgetItem,
    QWidget,
)

from affreview.importing.removal import PastImport
from affreview.masking.masker import Masker
from affreview.widgets.controls import (
    STRETCH,
    Line,
    button,
    column,
    label,
    plain_table,
    row,
    text_field,
)
from affreview.widgets.dialogs import Form
from affreview.wording import listed_files
from affreview.workspace import storage


class SourceDialog(Form):
    """`then` is given the source, and whether the user wants to choose the fields.

    With `create`, it also asks for the name of a new workspace, and first passes that to it.
    """

    def __init__(
        self,
        parent: QWidget,
        paths: Sequence[Path],
        sources: Sequence[str],
        then: Callable[[str, bool], object],
        create: Callable[[str], object] | None = None,
    ) -> None:
        super().__init__(parent, "Import logs", "Import")
        self._then, self._create = then, create
        self._by_hand = False
        what = Line("title")
        what.setText(listed_files(paths))
        self.source = QComboBox(editable=True)
        self.source.setCompleter(None)  # type: ignore[arg-type]  # “web” must not become “web-eu”
        self.source.addItems(sources)
        form = QFormLayout()
        self.name = text_field("Workspace", storage.suggested_name(paths) if create else "")
        if create:
            form.addRow("&Workspace", self.name)
            form.addRow("", label("Your bot's or team's name. It heads every report.", "muted"))
        form.addRow("&Source", self.source)
        about = (
            "A name for the system these logs come from. Use the same name for its later exports, "
            "and another for any other system, so that their conversation ids never mix."
        )
        fields = button("Choose the &fields…", self._choose_fields)
        self.buttons.addButton(fields, QDialogButtonBox.ButtonRole.ResetRole)
        self.lay_out(what, form, label(about, "muted", wrap=True))
        self.setMinimumWidth(520)
        if field := self.name if create else self.source.lineEdit():
            field.setFocus()
            field.selectAll()

    def submit(self) -> None:
        by_hand, self._by_hand = self._by_hand, False
        if self._create:
            self._create(self.name.text())
        self.hide()
        self._then(self.source.currentText(), by_hand)

    def _choose_fields(self) -> None:
        self._by_hand = True
        self.accept()


_COLUMNS = {"No.": 50, "When": 140, "Source": 120, "Files": 250, "New": 80, "Updated": 80}


class ImportsDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        listed: Sequence[PastImport],
        masker: Masker,
        remove: Callable[[int], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Imports")
        self._listed, self._masker = listed, masker
        self.list = plain_table("Imports", {**_COLUMNS, "Messages": 80})
        for past in listed:
            summary = past.summary
            counts = (f"{count:,}" for count in (summary.new, summary.changed, summary.messages))
            what = f"{past.what} (stopped)" if summary.stopped else past.what
            QTreeWidgetItem(
                self.list, [str(past.id), past.when, past.source, masker.text(what), *counts]
            )
        self.details = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.details.setAccessibleName("Summary")
        self.details.setPlaceholderText("Nothing has been imported yet. Drop logs on the window.")
        take_out = button("&Remove…", lambda: remove(self._current.id))
        take_out.setEnabled(bool(listed))
        close = button("Close", self.accept)
        self.setLayout(column(self.list, self.details, row(take_out, STRETCH, close), margin=16))
        self.resize(880, 520)
        close.setDefault(True)
        self.list.currentItemChanged.connect(self._describe)
        self.list.setCurrentIndex(self.list.model().index(0, 0))
        self.list.setFocus()

    @property
    def _current(self) -> PastImport:
        return self._listed[self.list.currentIndex().row()]

    def _describe(self) -> None:
        self.details.setPlainText(self._masker.text("\n".join(self._current.details())))
