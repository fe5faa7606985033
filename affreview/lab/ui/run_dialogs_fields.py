"""Controls that the lab's dialogs share."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget

from affreview.errors import LabError
from affreview.widgets import pickers
from affreview.widgets.controls import button, row, text_field


class FileField(QWidget):
    def __init__(self, name: str, text: str, hint: str, kinds: str) -> None:
        super().__init__()
        self.line = text_field(name, text, hint)
        browse = button(
            "Browse…", lambda: pickers.to_open(self, name, kinds, self._chosen, many=False)
        )
        browse.setAccessibleName(f"Browse: {name}")
        self.setLayout(row(self.line, browse))
        self.setFocusPolicy(self.line.focusPolicy())  # or its label's key would pass it by
        self.setFocusProxy(self.line)

    @property
    def text(self) -> str:
        return self.line.text().strip()

    def _chosen(self, paths: Sequence[Path]) -> None:
        self.line.setText(str(paths[0]))


def model_field(name: str, text: str, hint: str = "") -> FileField:
    usual = "A GGUF file, or an address such as http://localhost:8080/v1#model"
    return FileField(name, text, hint or usual, "GGUF models (*.gguf)")


def paragraph(name: str, text: str, lines: int, hint: str = "") -> QPlainTextEdit:
    made = QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True)
    made.setAccessibleName(name)
    made.setFixedHeight(lines * made.fontMetrics().lineSpacing() + 20)
    return made


class Consent(QCheckBox):
    """It appears once there is a warning, and a tick holds for that warning alone."""

    def __init__(self) -> None:
        super().__init__("I &understand that log text will be sent there")
        self._warning: str | None = None
        self.hide()

    def require(self, warning: str | None) -> None:
        if warning != self._warning:
            self._warning = warning
            self.setChecked(False)
            self.setVisible(bool(warning))
        if warning and not self.isChecked():
            self.setFocus()
            raise LabError(f"▲ {warning} Tick the box to go on.")
