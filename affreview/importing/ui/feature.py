"""An open workspace's imports: running one, asking what it leaves open, confirming a removal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QMessageBox

from affreview.importing.ui.report import ReportDialog
from affreview.jobs import JobContext, Progress
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.controls import Banner
from affreview.widgets.dialogs import message, present
from affreview.widgets.jobs import IMPORT
from affreview.wording import listed_files
from affreview.workspace.opening import RepairedDatabase

if TYPE_CHECKING:
    from affreview.importing.logs.mapping import Mapping
    from affreview.importing.logs.reader import Preview
    from affreview.importing.logs.times import DateOrder
    from affreview.importing.saved_mappings import Start
    from affreview.importing.service import ImportSummary


class Importing(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.banner = Banner({"All imports": self.show_imports})
        self._files = context.jobs.new_queue(wait_on_close=False)  # it reads only log files
        self._files.failed.connect(self.banner.hide)

    def handlers(self) -> Handlers:
        return {"imports": self.show_imports}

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
        """Import ahead of any scan, and scan afterwards unless it was stopped."""
        jobs = self.context.jobs

        def work(job: JobContext) -> ImportSummary:
            from affreview.importing.service import import_logs

            return import_logs(
                self.database,
                paths,
                source=source,
                date_order=date_order,
                mapping=mapping,
                accept=accept,
                job=job,
            )

        def done(summary: ImportSummary) -> None:
            jobs.set_outcome(Progress(""))
            if not summary.stopped:
                self.context.scan_wanted.emit()
            if quiet and not (summary.failure or summary.unreadable):
                return
            self.banner.tell(f"{summary.sentence()} Saved in {self.database.path}")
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
                    self.context.widget,
                    summary,
                    settle_dates=lambda o: self.start(summary.ambiguous_dates, source, o, mapping),
                    choose_fields=ask,
                    check_reading=check,
                    take_out=lambda: self.ask_to_remove(summary.id or 0),
                )
                present(report)

        self.banner.hide()
        jobs.start(IMPORT, "Importing", work, done)

    def _check_reading(
        self,
        paths: Sequence[Path],
        source: str,
        date_order: DateOrder | None,
        mapping: Mapping | None,
    ) -> None:
        """Show the first conversations of the first file, and ask what to do with all the files."""
        from affreview.importing.service import first_conversations
        from affreview.importing.ui.mapping_dialog import CONVERSATIONS_SHOWN, DoubtDialog

        def ask(shown: Preview) -> None:
            dialog = DoubtDialog(
                self.context.widget,
                paths,
                shown,
                self.context.masker,
                import_as_shown=lambda: self.start(paths, source, date_order, mapping, accept=True),
                choose_fields=lambda: self.choose_fields(paths, source),
            )
            present(dialog)

        look = partial(first_conversations, paths[0], date_order, mapping, CONVERSATIONS_SHOWN)
        self._files.run(look, ask, key="fields")

    def choose_fields(self, paths: Sequence[Path], source: str) -> None:
        """Ask for a mapping by the first of the files, and import them all with it."""

        def inspect() -> Start:
            from affreview.importing.saved_mappings import starting_point
            from affreview.importing.service import log_files

            return starting_point(log_files(paths)[0])

        def ask(start: Start) -> None:
            from affreview.importing.ui.mapping_dialog import MappingDialog

            then = partial(self.start, paths, source, None)
            dialog = MappingDialog(
                self.context.widget, start, self._files, self.context.masker, then
            )
            dialog.rejected.connect(lambda: self.banner.tell(f"{names}: no fields were chosen."))
            self.banner.hide()
            present(dialog)

        names = listed_files(paths)
        self.banner.tell(f"Looking into {names}…")
        self._files.run(inspect, ask, key="fields")

    def show_imports(self) -> None:
        from affreview.importing import removal
        from affreview.importing.ui.dialogs import ImportsDialog

        context = self.context
        self.background.run(
            lambda: removal.list_imports(self.database),
            lambda listed: present(
                ImportsDialog(context.widget, listed, context.masker, self.ask_to_remove)
            ),
            key="list",
        )

    def ask_to_remove(self, number: int) -> None:
        from affreview.importing import removal

        actor = self.database.actor

        def task(path: Path) -> str:
            with RepairedDatabase(path) as database:
                database.actor = actor
                return removal.remove_import(database, number)

        def ask(warning: str) -> None:
            over = QApplication.activeModalWidget() or self.context.widget
            box = message(over, f"Remove import {number}?\n\n{warning}", QMessageBox.Icon.Warning)
            remove = box.addButton("&Remove", QMessageBox.ButtonRole.DestructiveRole)
            box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
            remove.clicked.connect(lambda: self.context.while_closed("Removing the import…", task))
            present(box)

        loss = partial(removal.loss, self.database, number)
        self.background.run(lambda: removal.removal_warning(loss()), ask, key="removal")
