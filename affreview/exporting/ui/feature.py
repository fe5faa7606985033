"""Exports, from any view."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from affreview.exporting.catalogue import LANGFUSE
from affreview.jobs import Progress
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.dialogs import present
from affreview.workspace.filters import Filter

if TYPE_CHECKING:
    from affreview.exporting.langfuse import Server
    from affreview.exporting.service import ExportOptions
    from affreview.exporting.ui.dialog import ExportDialog


class Exporting(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._folder: Path | None = None  # that the last export went to
        self._address = ""  # of the Langfuse server that scores last went to
        self._commentary = ""  # kept, so that the lead can close the dialog to check something
        context.export_wanted.connect(self.ask)

    def handlers(self) -> Handlers:
        return {"export": self.ask}

    def ask(self, what: str = "checklist", shown: Filter | None = None) -> None:
        """`shown` is what the view in front is narrowed to, in place of the queue's filter."""
        from affreview.exporting.service import in_words
        from affreview.exporting.ui.dialog import ExportDialog

        context = self.context
        book = context.session.codebook
        filters = (shown, Filter()) if shown else (Filter(), context.listed)
        scopes = {in_words(chosen, book, context.masker): chosen for chosen in filters}
        view_model = context.open_view_model
        named = (view_model.label, view_model.conversation.key) if view_model else None
        stem = (self._folder or Path.home()) / self.database.name
        dialog = ExportDialog(
            context.widget, stem, scopes, named, self._export, self._preview, self._ask_for_server
        )
        dialog.what.value = what
        dialog.signed_by.setText(context.session.reviewer)
        dialog.commentary.setPlainText(self._commentary)
        dialog.commentary.textChanged.connect(lambda: self._keep_commentary(dialog))
        present(dialog)

    def _keep_commentary(self, dialog: ExportDialog) -> None:
        self._commentary = dialog.commentary.toPlainText()

    def _preview(self, dialog: ExportDialog, order: ExportOptions) -> None:
        from affreview.exporting.ui.preview import PreviewDialog

        def save(previewed: ExportOptions) -> None:
            dialog.choose_destination(previewed)
            dialog.close()

        preview = PreviewDialog(dialog, self.database, self.background, order, save)
        if order.what == LANGFUSE:
            preview.accept_button.setText(dialog.accept_button.text())
        present(preview)

    def _export(self, order: ExportOptions, path: Path) -> None:
        from affreview.exporting.service import to_file

        self._folder = path.parent
        self.context.say("Exporting…")
        self.background.run(lambda: to_file(self.database, order, path), self.context.say)

    def _ask_for_server(self, order: ExportOptions) -> None:
        from affreview.exporting.service import to_langfuse
        from affreview.exporting.ui.langfuse_dialog import LangfuseDialog

        jobs = self.context.jobs

        def send(address: str, server: Server) -> None:
            self._address = address
            work = partial(to_langfuse, self.database, order, server)
            doing = f"Sending scores to {server.host}"
            jobs.start(LANGFUSE, doing, work, lambda said: jobs.set_outcome(Progress(said)))

        masked = order.mask is not False
        present(LangfuseDialog(self.context.widget, self._address, masked=masked, send=send))
