"""An open workspace's imports: running one, asking what it leaves open, confirming a removal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QMessageBox

from affreview.ui.background import Background
from affreview.ui.dialogs import message, present
from affreview.ui.importing.report import Banner, ReportDialog
from affreview.wording import listed_files

if TYPE_CHECKING:
    from affreview.importers import DateOrder, Mapping, Preview
    from affreview.operations.importing import ImportSummary
    from affreview.operations.mappings import Start
    from affreview.ui.workspace_page import WorkspacePage


class Importing(QObject):
    imported = Signal()
    removal_confirmed = Signal(int)

    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self.banner = Banner(self.show_imports)
        self._files = Background(self)  # looks into logs, and has no hold on the workspace
        self._files.failed.connect(self.banner.hide)
        self._records = Background(self)  # lists the imports, and what a removal would take
        self._page, self._database, self._jobs = page, page.database, page.jobs
        for background in (self._files, self._records):
            background.failed.connect(page.complain)

    @property
    def busy(self) -> bool:
        return self._files.busy or self._records.busy

    def finish(self) -> None:
        self._records.close()
        self._files.close(wait=False)

    def start(
        self,
        paths: Sequence[Path],
        source: str,
        date_order: DateOrder | None = None,
        mapping: Mapping | None = None,
        *,
        quiet: bool = False,
        accept: bool = False,
    ) -> None:
        def done(summary: ImportSummary) -> None:
            self.imported.emit()
            if quiet and not (summary.failure or summary.unreadable):
                return
            self.banner.tell(f"{summary.sentence()} Saved in {self._database.path}")
            ask = partial(self.choose_fields, summary.unrecognised, source)
            only_unrecognised = summary.unreadable == summary.unrecognised and not summary.files
            # What a mapping leaves to be assumed was shown in its preview.
            has_news = summary.problems and not (mapping or summary.mappings or accept)
            check = partial(self._check_reading, summary.doubtful, source, date_order, mapping)
            if summary.doubtful and summary.doubtful == summary.unreadable and not summary.files:
                check()
            elif only_unrecognised and not (mapping or summary.stopped):
                ask()
            elif has_news or summary.skipped or summary.unreadable or summary.stopped:
                report = ReportDialog(
                    self._page,
                    summary,
                    settle_dates=lambda o: self.start(summary.ambiguous_dates, source, o, mapping),
                    choose_fields=ask,
                    check_reading=check,
                    take_out=lambda: self.ask_to_remove(summary.id or 0),
                )
                present(report)

        self.banner.hide()
        self._jobs.import_logs(paths, source, date_order, mapping, done, accept=accept)

    def _check_reading(
        self,
        paths: Sequence[Path],
        source: str,
        date_order: DateOrder | None,
        mapping: Mapping | None,
    ) -> None:
        """Show the first conversations of the first file, and ask what to do with all the files."""
        from affreview.operations.importing import first_conversations
        from affreview.ui.importing.reading import CONVERSATIONS_SHOWN, DoubtDialog

        def ask(shown: Preview) -> None:
            dialog = DoubtDialog(
                self._page,
                paths,
                shown,
                self._page.masker,
                import_as_shown=lambda: self.start(paths, source, date_order, mapping, accept=True),
                choose_fields=lambda: self.choose_fields(paths, source),
            )
            present(dialog)

        look = partial(first_conversations, paths[0], date_order, mapping, CONVERSATIONS_SHOWN)
        self._files.run(look, ask, key="fields")

    def choose_fields(self, paths: Sequence[Path], source: str) -> None:
        """Ask for a mapping by the first of the files, and import them all with it."""

        def inspect() -> Start:
            from affreview.operations.importing import log_files
            from affreview.operations.mappings import starting_point

            return starting_point(log_files(paths)[0])

        def ask(start: Start) -> None:
            from affreview.ui.importing.mapping_dialog import MappingDialog

            then = partial(self.start, paths, source, None)
            dialog = MappingDialog(self._page, start, self._files, self._page.masker, then)
            dialog.rejected.connect(lambda: self.banner.tell(f"{names}: no fields were chosen."))
            self.banner.hide()
            present(dialog)

        names = listed_files(paths)
        self.banner.tell(f"Looking into {names}…")
        self._files.run(inspect, ask, key="fields")

    def show_imports(self) -> None:
        from affreview.operations import past_imports
        from affreview.ui.importing.imports_dialog import ImportsDialog

        page = self._page
        self._records.run(
            lambda: past_imports.listed(self._database),
            lambda listed: present(ImportsDialog(page, listed, page.masker, self.ask_to_remove)),
            key="list",
        )

    def ask_to_remove(self, number: int) -> None:
        from affreview.operations import past_imports

        def ask(warning: str) -> None:
            over = QApplication.activeModalWidget() or self._page
            box = message(over, f"Remove import {number}?\n\n{warning}", QMessageBox.Icon.Warning)
            remove = box.addButton("&Remove", QMessageBox.ButtonRole.DestructiveRole)
            box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
            remove.clicked.connect(lambda: self.removal_confirmed.emit(number))
            present(box)

        loss = partial(past_imports.loss, self._database, number)
        self._records.run(lambda: past_imports.warning(loss()), ask, key="removal")
