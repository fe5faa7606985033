"""Choosing what to export."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from pathlib import Path

from PySide6.QtCore import QDate
from PySide6.QtWidgets import QDialogButtonBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from affreview.errors import ExportError
from affreview.exporting.board.period import Period
from affreview.exporting.catalogue import AUDIT, DEPLOYMENT, EXPORTS, LANGFUSE, PERIOD_REPORT
from affreview.exporting.service import ExportOptions
from affreview.widgets import pickers
from affreview.widgets.controls import Choice, button, day_field, label, panel, row, tick_box
from affreview.widgets.dialogs import Form
from affreview.wording import MASKED
from affreview.workspace.filters import Filter

_FORMATS = {
    ".md": "Markdown",
    ".html": "Web page (HTML)",
    ".pdf": "PDF",
    ".csv": "CSV",
    ".json": "JSON",
    ".jsonl": "JSON Lines",
    ".yaml": "YAML",
    ".parquet": "Parquet",
    ".xlsx": "Excel (XLSX)",
}
_SERVER = "server"  # offered beside the formats
_KEPT = " The source's ids are kept, unless they are contact details."
_OMITTED = (
    " Where there is confirmed risk or a safety finding, the user's words are omitted unless you "
    "include them in the preview."
)
_UNMASKED = (
    "The file will hold the logs' own words and ids, including those of users at risk. Keep it "
    "within the team."
)


class ExportDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        stem: Path,
        scopes: dict[str, Filter],
        conversation: tuple[str, str] | None,
        export: Callable[[ExportOptions, Path], object],
        preview: Callable[[ExportDialog, ExportOptions], object],
        send: Callable[[ExportOptions], object],
    ) -> None:
        """`conversation` is the label and key of the open conversation."""
        super().__init__(parent, "Export", "Choose a file…")
        self._owner, self._stem, self._export = parent, stem, export
        self._conversation, self._preview, self._send = conversation, preview, send
        self.what = Choice("Export", ((export.title, what) for what, export in EXPORTS.items()))
        self.format = Choice("Format")
        self.scope = Choice("From", scopes.items())
        self.recent_only = tick_box("&Judge the bot only on conversations since", ticked=False)
        self.released = day_field("Day of the release", QDate.currentDate())
        self._release = panel(row(self.recent_only, self.released, None))
        self.mask_details = tick_box("&Mask personal details", ticked=True)
        self.signed_by = QLineEdit(placeholderText="Leave empty for a draft")
        self.signed_by.setAccessibleName("Signed by")
        self.commentary = QPlainTextEdit(tabChangesFocus=True)
        self.commentary.setAccessibleName("Commentary")
        self.commentary.setPlaceholderText(
            "What the board should know. It is printed as you type it, so name no user."
        )
        first, last = (QDate(day.year, day.month, day.day) for day in Period.last_full_month())
        self.since, self.until = day_field("First day", first), day_field("Last day", last)
        self._period = panel(row(self.since, label("to"), self.until, None))
        self._about = label(kind="muted", wrap=True)
        self._privacy = label(kind="muted", wrap=True)
        self.preview_button = button("&Preview…", self._ask_for_preview)
        self.buttons.addButton(self.preview_button, QDialogButtonBox.ButtonRole.ActionRole)

        self._form = form = QFormLayout()
        form.addRow("&Export", self.what)
        form.addRow("", self._about)
        form.addRow("&Format", self.format)
        form.addRow("F&rom", self.scope)
        form.addRow("", self._release)
        form.addRow("Period", self._period)
        form.addRow("&Commentary", self.commentary)
        form.addRow("&Signed by", self.signed_by)
        form.addRow("", self.mask_details)
        form.addRow("", self._privacy)
        self.lay_out(form, None)
        self.resize(620, 300)
        self.what.currentIndexChanged.connect(self._show_options)
        self.mask_details.toggled.connect(self._show_privacy)
        self._show_options()
        self.format.activated.connect(self._name_next_step)
        self.what.setFocus()

    def accept(self) -> None:
        if self.what.value == PERIOD_REPORT:  # nobody should sign what they have not seen
            self._ask_for_preview()
        else:
            super().accept()

    def submit(self) -> None:
        self.choose_destination(self._order())

    def choose_destination(self, order: ExportOptions) -> None:
        export = self._export
        if self.format.value == _SERVER:
            self.hide()
            self._send(order)
            return
        suggested = self._stem.with_name(f"{self._stem.name} {order.what}{self.format.value}")
        self.hide()
        pickers.to_save(self._owner, "Export", suggested, lambda path: export(order, path))

    def _ask_for_preview(self) -> None:
        try:
            self._preview(self, self._order())
        except ExportError as refusal:
            self.problem.setText(str(refusal))

    def _order(self) -> ExportOptions:
        what = self.what.value
        mask: bool | None = self.mask_details.isChecked()
        if what == PERIOD_REPORT:
            since, until = (date(*day.date().getDate()) for day in (self.since, self.until))
            return ExportOptions(
                what,
                Filter(since=since, until=until),
                signed_by=self.signed_by.text(),
                commentary=self.commentary.toPlainText(),
            )
        if what == DEPLOYMENT:
            released = date(*self.released.date().getDate())
            return ExportOptions(
                what, Filter(since=released if self.recent_only.isChecked() else None)
            )
        if what != AUDIT:
            if mask and EXPORTS[what].keeps_ids:
                mask = None
            return ExportOptions(
                what, self.scope.value if EXPORTS[what].filtered else Filter(), mask
            )
        if not self._conversation:
            raise ExportError("Open the conversation first, in Review or Audit.")
        return ExportOptions(what, mask=mask, conversation=self._conversation[1])

    def _show_options(self) -> None:
        what = self.what.value
        export, is_period = EXPORTS[what], what == PERIOD_REPORT
        about = export.about
        if what == AUDIT and self._conversation:
            about += f"\nConversation {self._conversation[0][:60]}"
        self._about.setText(about)
        formats = [(_FORMATS[suffix], suffix) for suffix in export.shape.value]
        if what == LANGFUSE:
            formats.insert(0, ("Send to a Langfuse server", _SERVER))
        self.format.offer(formats)
        self.mask_details.setChecked(True)
        for field, shown in (
            (self.scope, export.filtered and export.has_words),
            (self._release, what == DEPLOYMENT),
            (self._period, is_period),
            (self.commentary, is_period),
            (self.signed_by, is_period),
            (self.mask_details, export.has_words),
            (self._privacy, export.has_words),
        ):
            self._form.setRowVisible(field, shown)
        self._name_next_step()
        self.preview_button.setVisible(export.masked and not is_period)
        self._show_privacy()

    def _name_next_step(self) -> None:
        where = "Choose a server…" if self.format.value == _SERVER else "Choose a file…"
        self.accept_button.setText("Preview…" if self.what.value == PERIOD_REPORT else where)

    def _show_privacy(self) -> None:
        export = EXPORTS[self.what.value]
        masked = MASKED + _KEPT * export.keeps_ids + _OMITTED * export.masked
        self._privacy.setText(masked if self.mask_details.isChecked() else _UNMASKED)
