"""Doing the right thing with pack files, however they reached the window."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from affreview.review.packs import SUFFIX, PackError, sealing
from affreview.review.packs.sealing import Direction
from affreview.ui import pickers
from affreview.ui.dialogs import complain, present
from affreview.ui.teamwork.pack_dialogs import MergeDialog, OpenDialog

if TYPE_CHECKING:
    from affreview.ui.window import MainWindow
    from affreview.ui.workspace_page import WorkspacePage

_KINDS = f"Review packs (*{SUFFIX})"


def open_packs(window: MainWindow, files: Sequence[Path] = ()) -> None:
    """Open a pack to review, or merge returned ones. With no files, ask for one."""
    if not files:
        title = "Open a review pack"
        pickers.to_open(window, title, _KINDS, lambda some: open_packs(window, some), many=False)
        return
    try:
        if sealing.direction_of(files[0]) is Direction.TO_REVIEW:
            present(OpenDialog(window, files[0], window.open_workspace))
        elif window.page and not window.page.in_pack:
            present(MergeDialog(window.page, files))
        else:
            raise PackError(
                f"{files[0].name} holds a reviewer's answers. Open the workspace that gave the "
                "pack out, and then this file."
            )
    except PackError as error:
        complain(window, error)


def ask_for_returns(page: WorkspacePage) -> None:
    def merge(files: list[Path]) -> None:
        present(MergeDialog(page, files))

    pickers.to_open(page, "Merge returned packs", _KINDS, merge, many=True)
