"""Asks where to send Langfuse scores."""

import os
from collections.abc import Callable

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from affreview.exporting.langfuse import PUBLIC_KEY, SECRET_KEY, Server
from affreview.widgets.controls import label
from affreview.widgets.dialogs import Form


class LangfuseDialog(Form):
    def __init__(
        self, parent: QWidget, address: str, *, masked: bool, send: Callable[[str, Server], object]
    ) -> None:
        super().__init__(parent, "Send scores to Langfuse", "Send")
        self._send = send
        self.address = QLineEdit(address, placeholderText="https://cloud.langfuse.com")
        self.public_key = _key_field(PUBLIC_KEY, "pk-lf-…")
        self.secret_key = _key_field(SECRET_KEY, "sk-lf-…")
        self.secret_key.setEchoMode(QLineEdit.EchoMode.Password)
        form = QFormLayout()
        form.addRow("&Server", self.address)
        form.addRow("&Public key", self.public_key)
        form.addRow("Secret &key", self.secret_key)
        notes = "masked notes" if masked else "unmasked notes"
        about = (
            f"Each confirmed finding's tag, severity and {notes} leave this computer for that "
            "server. Sending again replaces the same scores, and deletes those whose findings no "
            "longer stand. The keys are not saved."
        )
        self.lay_out(form, label(about, "muted", wrap=True))
        self.setMinimumWidth(520)

    def submit(self) -> None:
        address = self.address.text()
        self._send(address, Server(address, self.public_key.text(), self.secret_key.text()))


def _key_field(variable: str, example: str) -> QLineEdit:
    return QLineEdit(placeholderText=f"From {variable}" if os.environ.get(variable) else example)
