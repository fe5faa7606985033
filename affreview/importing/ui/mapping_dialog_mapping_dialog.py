"""Saying which field of a log holds what, with a preview that follows each choice."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QDialogButtonBox, QLineEdit, QWidget

from affreview.errors import AffreviewError
from affreview.importing import saved_mappings
from affreview.importing.logs.mapping import Mapping, MappingError
from affreview.importing.logs.reader_previews import Preview, preview
from affreview.importing.saved_mappings import Start
from affreview.importing.ui.mapping_dialog import FieldForm
from affreview.importing.ui.mapping_dialog_reading import (
    CONVERSATIONS_SHOWN,
    preview_table,
    show_conversations,
)
from affreview.masking.masker import Masker
from affreview.widgets.controls import STRETCH, Line, button, column, label, row, tick_box
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs_background import Background

_NOTICES_SHOWN = 2


class MappingDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        start: Start,
        background: Background,
        masker: Masker,
        then: Callable[[Mapping], object],
    ) -> None:
        super().__init__(parent, "Choose the fields", "Import")
        self._start, self._background, self._then = start, background, then
        self._masker = masker
        self._obstacle: str | None = None  # to importing, as the latest preview found
        self._import_is_due = False  # asked for before the preview had come
        self._is_previewing = False
        self._is_doubtful = False

        title = Line("title")
        title.setText(start.path.name)
        self.form = FieldForm(start.inspection, start.mapping, masker)
        self.form.setFixedWidth(430)
        self.preview = preview_table()
        self._notices = label(kind="muted", wrap=True)
        heading = label("How the first records are read", "heading")

        self.remember = tick_box("&Remember for files like this one, as", ticked=True)
        self.name = QLineEdit(start.name)
        self.name.setAccessibleName("The mapping's name")
        self.name.setFixedWidth(220)
        self.remember.toggled.connect(self.name.setEnabled)
        self._forget_button = button("For&get the saved mapping", self._forget)
        if start.is_saved:
            self.buttons.addButton(self._forget_button, QDialogButtonBox.ButtonRole.ResetRole)

        halves = row(self.form, column(heading, self.preview, self._notices), spacing=18)
        about = label("Say which field holds what. The choices start as guesses.", "muted")
        self.lay_out(
            column(title, about, spacing=2), halves, row(self.remember, self.name, STRETCH)
        )
        self.resize(1120, 650)
        self.form.changed.connect(self._read_again)
        self.finished.connect(lambda: background.forget(self))
        self.form.shape.setFocus()
        self._read_again()

    def accept(self) -> None:
        self._import_is_due = self._is_previewing
        if not self._import_is_due:
            super().accept()

    def submit(self) -> None:
        if self._obstacle:
            raise MappingError(self._obstacle)
        mapping = replace(self.form.mapping(), accepted=self._is_doubtful)
        if self.remember.isChecked():
            saved_mappings.save(self.name.text(), self._start.inspection.layout, mapping)
        self.hide()
        self._then(mapping)

    def _read_again(self) -> None:
        self._import_is_due = False
        try:
            mapping, path = self.form.mapping(), self._start.path
        except MappingError as error:
            self._background.forget(self)
            self._show(Preview(problem=str(error)))
        else:
            self._is_previewing = True
            self._background.run(
                lambda: preview(path, mapping, most=CONVERSATIONS_SHOWN), self._show, key=self
            )

    def _show(self, shown: Preview) -> None:
        self._is_previewing = False
        self._obstacle = shown.problem
        if shown.needs_date_order:
            self._obstacle = "The dates could be read in two ways. Say what 01/02 means."
        self._is_doubtful = shown.doubt is not None
        self.problem.setText(self._obstacle or (shown.doubt.cause if shown.doubt else ""))
        reasons = {("Skipped: " if n.skipped else "") + n.reason: None for n in shown.notices}
        self._notices.setText("\n".join(list(reasons)[:_NOTICES_SHOWN]))
        self._notices.setVisible(bool(reasons))
        show_conversations(self.preview, shown.conversations, self._masker)
        if self._import_is_due and not shown.doubt:  # which has to be seen first
            self.accept()

    def _forget(self) -> None:
        try:
            saved_mappings.forget(self._start.name)
        except AffreviewError as error:
            self.problem.setText(str(error))
        else:
            self._forget_button.setText("Forgotten")
            self._forget_button.setEnabled(False)
            self.remember.setChecked(False)
