"""Naming the system that logs come from, before they are imported."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QDialogButtonBox, QFormLayout, QWidget

from affreview.widgets.controls import Line, button, label
from affreview.widgets.dialogs import Form
from affreview.wording import listed_files


class SourceDialog(Form):
    """`then` is given the source, and whether the user wants to choose the fields."""

    def __init__(
        self,
        parent: QWidget,
        paths: Sequence[Path],
        sources: Sequence[str],
        then: Callable[[str, bool], object],
    ) -> None:
        super().__init__(parent, "Import logs", "Import")
        self._then = then
        self._by_hand = False
        what = Line("title")
        what.setText(listed_files(paths))
        self.source = QComboBox(editable=True)
        self.source.setCompleter(None)  # type: ignore[arg-type]  # “web” must not become “web-eu”
        self.source.addItems(sources)
        form = QFormLayout()
        form.addRow("&Source", self.source)
        about = (
            "A name for the system these logs come from. Use the same name for its later exports, "
            "and another for any other system, so that their conversation ids never mix."
        )
        fields = button("Choose the &fields…", self._choose_fields)
        self.buttons.addButton(fields, QDialogButtonBox.ButtonRole.ResetRole)
        self.lay_out(what, form, label(about, "muted", wrap=True))
        self.setMinimumWidth(520)
        self.source.setFocus()
        if field := self.source.lineEdit():
            field.selectAll()

    def submit(self) -> None:
        self.hide()
        self._then(self.source.currentText(), self._by_hand)

    def _choose_fields(self) -> None:
        self._by_hand = True
        self.accept()
