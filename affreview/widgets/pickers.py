"""Asking for files."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from affreview.widgets.dialogs import present


def _picker(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object]
) -> QFileDialog:
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.accepted.connect(lambda: then([Path(name) for name in dialog.selectedFiles()]))
    return dialog


def to_open(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object], *, many: bool
) -> None:
    dialog = _picker(parent, title, f"{kinds};;All files (*)", then)
    modes = QFileDialog.FileMode
    dialog.setFileMode(modes.ExistingFiles if many else modes.ExistingFile)
    present(dialog)


def for_folder(parent: QWidget, title: str, then: Callable[[list[Path]], object]) -> None:
    dialog = _picker(parent, title, "", then)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    present(dialog)


def to_save(
    parent: QWidget,
    title: str,
    suggested: Path,
    then: Callable[[Path], object],
    *,
    replaces: bool = True,
) -> None:
    dialog = _picker(parent, title, f"*{suggested.suffix}", lambda paths: then(paths[0]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not replaces)
    dialog.setDefaultSuffix(suggested.suffix)
    dialog.setDirectory(str(suggested.parent))
    dialog.selectFile(suggested.name)
    present(dialog)
