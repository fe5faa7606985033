"""Parts that the dialogs for packs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QWidget

from affreview.errors import AffreviewError
from affreview.teamwork.packs import PackError
from affreview.user import expanded
from affreview.widgets.controls import button, row, text_field
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs_background import Background


class SlowForm(Form):
    """A form whose work takes a while, and which stays open if that is refused."""

    def __init__(self, parent: QWidget, title: str, accept: str) -> None:
        super().__init__(parent, title, accept)
        self.setMinimumWidth(520)
        self._accept_text = accept
        self._background = Background(self)
        self._background.failed.connect(self._refused)
        self.finished.connect(lambda: self._background.close())

    def task(self) -> Callable[[], Any]:
        """What to do off the window's thread, from what has been entered."""
        raise NotImplementedError

    def succeeded(self, result: Any) -> None:
        """Called as the dialog closes."""
        raise NotImplementedError

    def accept(self) -> None:
        if self._background.busy:
            return
        try:
            self._background.run(self.task(), self._finished)
        except AffreviewError as error:
            self._refused(error)
        else:
            self.problem.clear()
            self.accept_button.setText("Working…")

    def reject(self) -> None:
        if not self._background.busy:  # the work would be done all the same, and not be shown
            super().reject()

    def _refused(self, error: AffreviewError) -> None:
        self.accept_button.setText(self._accept_text)
        self.problem.setText(str(error))
        if isinstance(typing := self.focusWidget(), QLineEdit):
            typing.selectAll()

    def _finished(self, result: object) -> None:
        QDialog.accept(self)
        self.succeeded(result)


def passphrase_field(name: str = "Passphrase") -> QLineEdit:
    made = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
    made.setAccessibleName(name)
    return made


class NewPassphrase:
    """Typed twice, since a slip would lock the file for good."""

    def __init__(self, form: QFormLayout) -> None:
        self._first, self._again = passphrase_field(), passphrase_field("Passphrase again")
        form.addRow("&Passphrase", self._first)
        form.addRow("A&gain", self._again)

    def setFocus(self) -> None:
        self._first.setFocus()

    def text(self) -> str:
        if self._first.text() != self._again.text():
            raise PackError("The two passphrases differ.")
        return self._first.text()


class PathField(QWidget):
    def __init__(
        self, name: str, path: Path, browse: Callable[[Callable[[Path], object]], object]
    ) -> None:
        super().__init__()
        self._typed = text_field(name, str(path))
        choose = button("Choose…", lambda: browse(lambda chosen: self._typed.setText(str(chosen))))
        self.setLayout(row(self._typed, choose))
        self.setFocusProxy(self._typed)

    @property
    def path(self) -> Path:
        return Path.home() / expanded(self._typed.text().strip())
