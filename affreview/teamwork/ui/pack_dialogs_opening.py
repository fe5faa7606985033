"""Doing the right thing with pack files, however they reached the window."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from affreview.teamwork.packs import SUFFIX, PackError, contents_sealing
from affreview.teamwork.packs.contents_sealing import Direction
from affreview.teamwork.ui.pack_dialogs_pack_dialogs import MergeDialog, OpenDialog
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.dialogs import complain, present

_KINDS = f"Review packs (*{SUFFIX})"


def open_packs(
    window: QWidget,
    context: WorkspaceContext | None,
    open_workspace: Callable[[Path], object],
    files: Sequence[Path] = (),
) -> None:
    """Open a pack to review, or merge returned ones. With no files, ask for one."""
    if not files:
        again = partial(open_packs, window, context, open_workspace)
        pickers.to_open(window, "Open a review pack", _KINDS, again, many=False)
        return
    try:
        if contents_sealing.direction_of(files[0]) is Direction.TO_REVIEW:
            present(OpenDialog(window, files[0], open_workspace))
        elif context and not context.in_pack:
            present(MergeDialog(context, files))
        else:
            raise PackError(
                f"{files[0].name} holds a reviewer's answers. Open the workspace that gave the "
                "pack out, and then this file."
            )
    except PackError as error:
        complain(window, error)


def ask_for_returns(context: WorkspaceContext) -> None:
    def merge(files: list[Path]) -> None:
        present(MergeDialog(context, files))

    pickers.to_open(context.widget, "Merge returned packs", _KINDS, merge, many=True)
