"""What the workspace page expects of its parts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from affreview.ui.background import Background
from affreview.ui.commands import Handlers, Scope

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage


class Feature:
    """Commands that go with an open workspace. It is made as that opens, so it loads little."""

    def __init__(self, page: WorkspacePage) -> None:
        self.page = page
        self.database = page.database
        self.background = Background(page)
        self.background.failed.connect(page.complain)

    @property
    def busy(self) -> bool:
        return self.background.busy

    def handlers(self) -> Handlers:
        return {}

    def finish(self) -> None:
        """Stop all work, since the workspace is about to close."""
        self.background.close()


class View(QWidget):
    """A tab beside Review. It is made when it is first shown."""

    DIALOG_SCOPES: frozenset[Scope] = frozenset()  # whose keys the sheet lists along with its own

    def __init__(self, page: WorkspacePage) -> None:
        super().__init__()
        self.page = page
        self.database = page.database
        self.background = Background(self)
        self.background.failed.connect(page.complain)

    @property
    def busy(self) -> bool:
        return self.background.busy

    def own_keys(self) -> Mapping[str, str]:
        """For the sheet of shortcuts: the keys of its lists, charts and buttons."""
        return {}

    def refresh(self) -> None:
        """Draw afresh: it has come to the front, or the data, theme or masking has changed."""

    def finish(self) -> None:
        """Stop all work, since the workspace is about to close."""
        self.background.close()
