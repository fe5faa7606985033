"""Choosing what to export."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFormLayout, QWidget

from affreview.operations.exporting import SUFFIXES, Scope
from affreview.ui import pickers
from affreview.ui.widgets import Choice, Form, label

_CONTENTS = {
    "checklist": ("Fix checklist", "Each tag with its count, examples and a suggested fix."),
    "tags": ("Tags", "A row for each finding."),
    "turns": ("Turns", "A row for each turn, with its scores, flags and verdict."),
    "messages": ("Messages", "A row for each message, as it was imported."),
}
_FORMATS = {
    ".md": "Markdown",
    ".html": "Web page (HTML)",
    ".pdf": "PDF",
    ".csv": "CSV",
    ".jsonl": "JSON Lines",
    ".parquet": "Parquet",
    ".xlsx": "Excel (XLSX)",
}


class ExportDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        stem: Path,
        listed: Scope,
        export: Callable[[str, Path, Scope], object],
    ) -> None:
        super().__init__(parent, "Export", "Choose a file…")
        self._owner, self._stem, self._export = parent, stem, export
        self._what = Choice("Export", ((title, what) for what, (title, _) in _CONTENTS.items()))
        self._format = Choice("Format")
        scopes = [("Everything", Scope())] + [(listed.words, listed)] * (listed != Scope())
        self._scope = Choice("From", scopes)
        self._about = label(kind="muted")
        form = QFormLayout()
        form.addRow("&Export", self._what)
        form.addRow("", self._about)
        form.addRow("&Format", self._format)
        form.addRow("F&rom", self._scope)
        self.lay_out(form, label("Exports hold the logs' own words, unmasked.", "muted"))
        self.setMinimumWidth(520)
        self._what.currentIndexChanged.connect(self._offer_formats)
        self._offer_formats()
        self._what.setFocus()

    def submit(self) -> None:
        what, scope, export = self._what.value, self._scope.value, self._export
        suggested = self._stem.with_name(f"{self._stem.name} {what}{self._format.value}")
        self.hide()
        pickers.to_save(self._owner, "Export", suggested, lambda path: export(what, path, scope))

    def _offer_formats(self) -> None:
        self._about.setText(_CONTENTS[self._what.value][1])
        self._format.offer((_FORMATS[suffix], suffix) for suffix in SUFFIXES[self._what.value])
