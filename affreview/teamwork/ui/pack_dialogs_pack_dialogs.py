"""Asking for the passphrase to open a pack, to send one back or to merge those that are back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFormLayout, QMessageBox, QWidget

from affreview.teamwork import service
from affreview.teamwork.packs import PackError, PassphraseError, colleague, merging_merging
from affreview.teamwork.ui.pack_dialogs_forms import (
    NewPassphrase,
    PathField,
    SlowForm,
    passphrase_field,
)
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import label, tick_box
from affreview.widgets.dialogs import message, present
from affreview.wording import listed_files

_Outcome = tuple[list[merging_merging.Merged], dict[Path, PackError]]


class _Unlocking(SlowForm):
    def __init__(self, parent: QWidget, title: str, accept: str, about: str) -> None:
        super().__init__(parent, title, accept)
        self.passphrase = passphrase_field()
        form = QFormLayout()
        form.addRow("&Passphrase", self.passphrase)
        self.lay_out(label(about, wrap=True), form)
        self.passphrase.setFocus()


class OpenDialog(_Unlocking):
    def __init__(self, parent: QWidget, file: Path, show: Callable[[Path], object]) -> None:
        about = f"{file.name} opens in a workspace of its own. Open it again later to carry on."
        super().__init__(parent, "Open a review pack", "Open", about)
        self._file, self._show = file, show

    def task(self) -> Callable[[], service.Opened]:
        return partial(service.open_pack, self._file, self.passphrase.text())

    def succeeded(self, result: service.Opened) -> None:
        self._show(result.workspace)


class MergeDialog(_Unlocking):
    def __init__(self, context: WorkspaceContext, files: Sequence[Path]) -> None:
        about = f"Merge {listed_files(files)}. Nobody's answers are overwritten."
        super().__init__(context.widget, "Merge returned packs", "Merge", about)
        self._context, self._files = context, files

    def task(self) -> Callable[[], _Outcome]:
        database, files, passphrase = self._context.database, self._files, self.passphrase.text()

        def merge() -> _Outcome:
            merged, refused = merging_merging.merge_all(database, files, passphrase)
            if not merged and all(isinstance(e, PassphraseError) for e in refused.values()):
                raise refused[files[0]]
            return merged, refused

        return merge

    def succeeded(self, result: _Outcome) -> None:
        merged, refused = result
        said = [each.describe() for each in merged] + [str(error) for error in refused.values()]
        icon = QMessageBox.Icon.Warning if refused else QMessageBox.Icon.Information
        present(message(self._context.widget, "\n\n".join(said), icon))


class ReturnDialog(SlowForm):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context.widget, "Send back this pack", "Write the file")
        self._context = context
        assigned = colleague.required(context.database)
        suggested = service.return_file(Path.home(), assigned.reviewer)
        browse = partial(pickers.to_save, self, "Send back this pack", suggested)
        self._file = PathField("File", suggested, browse)
        form = QFormLayout()
        self._passphrase = NewPassphrase(form)
        form.addRow("&File", self._file)
        self._keep = tick_box("&Keep the pack open, to carry on and send it again", ticked=False)
        form.addRow("", self._keep)
        about = (
            f"This writes your work so far to a file for {assigned.assigned_by}. Use the "
            "passphrase that the pack came with. The pack's workspace is then deleted from this "
            "computer, unless you keep it."
        )
        self.lay_out(label(about, wrap=True), form)
        self._passphrase.setFocus()

    def task(self) -> Callable[[], str]:
        passphrase = self._passphrase.text()
        return partial(service.send_back, self._context.database, self._file.path, passphrase)

    def succeeded(self, result: str) -> None:
        said = f"{result}\n\nSend that file to whoever gave you the pack."
        if self._keep.isChecked():
            present(message(self._context.widget, said, QMessageBox.Icon.Information))
        else:
            doing = "Deleting the pack's workspace…"
            self._context.while_closed(doing, lambda path: f"{said} {service.discard(path)}")
