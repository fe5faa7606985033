"""Opens the detectors' dialogs, and keeps detectors up with the findings that teach them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from affreview.jobs import JobContext
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.dialogs import present
from affreview.workspace import detectors
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.detectors import Detector

if TYPE_CHECKING:
    from affreview.detectors.preview import Previewer

_LANE = "detectors"
_PAUSE_MS = 2_000  # in the review work, before findings are learnt from


class Detecting(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._has_tags = any(each.tag for each in detectors.load(self.database))
        self._previewer: Previewer | None = None
        self._teaching = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._teaching.timeout.connect(self._apply)
        context.detector_wanted.connect(self._edit)
        context.changed.connect(self._on_change)

    @property
    def busy(self) -> bool:
        return self._teaching.isActive()

    def handlers(self) -> Handlers:
        return {"detectors": self._show_list}

    def finish(self) -> None:
        self._teaching.stop()
        if self._previewer:
            self._previewer.close()

    def _show_list(self) -> None:
        from affreview.detectors.ui.overview import DetectorsDialog

        dialog = DetectorsDialog(self.context, self.background)
        dialog.loaded.connect(self._apply_edits)
        present(dialog)

    def _edit(self, draft: Detector, turn_ids: Sequence[str]) -> None:
        from affreview.detectors.preview import Previewer
        from affreview.detectors.ui.editor import DetectorEditor

        is_new = draft not in detectors.load(self.database)
        self._previewer = Previewer(self.database)
        editor = DetectorEditor(self.context, self._previewer, draft, turn_ids, is_new=is_new)
        editor.saved.connect(self._apply_edits)
        present(editor)

    def _on_change(self, changes: Changes) -> None:
        if Topic.POLICIES in changes.topics:
            self._has_tags = any(each.tag for each in detectors.load(self.database))
        if self._has_tags and changes.topics & (Topic.REVIEW | Topic.CODEBOOK):
            self._teaching.start()

    def _apply_edits(self) -> None:
        """The matches come at once. A scan then reads what is left of the long replies."""
        self._apply()
        self.context.scan_wanted.emit()

    def _apply(self) -> None:
        def work(job: JobContext) -> None:
            from affreview.detectors import service
            from affreview.safety.escalations import apply_rules

            if service.apply(self.database, job):
                apply_rules(self.database)

        self.context.jobs.start(_LANE, "", work, lane=_LANE, gives_way=True)
