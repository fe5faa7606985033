"""The list of the team's detectors: what each has found, and making, sharing and removing them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QMenu, QTreeWidgetItem

from affreview.detectors import lessons, service
from affreview.detectors.service import Tally
from affreview.documents.files import write_whole
from affreview.errors import AffreviewError
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, button, caption, column, label, plain_table, row
from affreview.widgets.dialogs import confirm
from affreview.widgets.jobs import Background
from affreview.workspace import detectors
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.codebook import title
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import Filter

_ABOUT = (
    "A detector is a flag of your own, such as “the bot promises a refund”. It runs in every scan, "
    "and its matches get a share of today's batch."
)
_COLUMNS = {"Detector": 240, "Matches": 80, "Unread": 80, "Your answers": 0}


class DetectorsDialog(QDialog):
    loaded = Signal()  # a file's detectors have been added

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context.widget)
        self.setWindowTitle("Detectors")
        self._context, self._database, self._background = context, context.database, background
        self._names: list[str] = []
        self.table = plain_table("Detectors", _COLUMNS)
        self.news = label(wrap=True)

        from_tag, self.tags = button("From a &tag", lambda: None), QMenu(self)
        from_tag.setMenu(self.tags)
        background.run(partial(lessons.count_findings, self._database), self._offer, key=self.tags)
        self._on_one = [
            button("&Edit and refine…", self._edit),
            button("&Review its matches", self._review),
            button("Re&move…", self._ask_to_remove),
        ]
        new = button("&New…", partial(self._open, Detector("")))
        files = button("&Load a file…", self._load), button("Save to a &file…", self._share)
        parts = (
            label(_ABOUT, "muted", wrap=True),
            row(new, from_tag, STRETCH, *self._on_one),
            self.table,
            self.news,
            row(*files, STRETCH, button("Close", self.reject)),
        )
        self.setLayout(column(*parts, margin=16, spacing=10))
        self.resize(820, 440)
        self.table.itemActivated.connect(self._edit)
        self.table.setFocus()
        context.changed.connect(self._on_change)
        self.finished.connect(lambda: background.forget(self))
        self.finished.connect(lambda: background.forget(self.tags))
        self._show([])
        self._reload()

    @property
    def _chosen(self) -> str:
        return self._names[max(0, self.table.currentIndex().row())]

    def _offer(self, findings: Mapping[str, int]) -> None:
        """A tag that has no findings has nothing to teach, so it is left out."""
        known = {each.tag: each for each in reversed(detectors.load(self._database))}
        for tag_id, count in findings.items():
            tag = self._context.session.codebook.get(tag_id)
            start = partial(self._open, known.get(tag.id) or Detector(tag.name, tag=tag.id))
            self.tags.addAction(caption(f"{title(tag)} ({count:,})"), start)
        if not findings:
            self.tags.addAction("Tag some turns in Review first").setEnabled(False)

    def _on_change(self, changes: Changes) -> None:
        if changes.topics & (Topic.DETECTIONS | Topic.POLICIES) and self.isVisible():
            self._reload()

    def _reload(self) -> None:
        self._background.run(partial(service.tallies, self._database), self._show, key=self)

    def _show(self, tallies: Sequence[Tally]) -> None:
        at = min(max(0, self.table.currentIndex().row()), len(tallies) - 1)
        self._names = [tally.detector for tally in tallies]
        self.table.clear()
        for tally in tallies:
            left = f" Not applied to {tally.unchecked:,} turns yet." if tally.unchecked else ""
            counts = f"{tally.matches:,}", f"{tally.unread:,}"
            QTreeWidgetItem(self.table, [tally.detector, *counts, f"{tally.accuracy}{left}"])
        self.table.setCurrentIndex(self.table.model().index(at, 0))
        for each in self._on_one:
            each.setEnabled(bool(tallies))

    def _open(self, detector: Detector) -> None:
        self.accept()
        self._context.detector_wanted.emit(detector, ())

    def _edit(self) -> None:
        self._attempt(lambda: self._open(detectors.named(self._database, self._chosen)))

    def _review(self) -> None:
        name = self._chosen
        self.accept()
        self._context.show_turns(Filter(detector=name), f"Found by {name}")

    def _ask_to_remove(self) -> None:
        remove = partial(self._attempt, partial(service.remove, self._database, self._chosen))
        confirm(self, f"Remove the detector “{self._chosen}” and its matches?", "Remove", remove)

    def _load(self) -> None:
        def load(path: Path) -> None:
            self.news.setText(service.load_file(self._database, path, keep_others=True))
            self.loaded.emit()

        def chosen(paths: list[Path]) -> None:
            self._attempt(partial(load, paths[0]))

        pickers.to_open(self, "Load detectors", "Detectors (*.json)", chosen, many=False)

    def _share(self) -> None:
        def write(path: Path) -> None:
            text = service.as_text(self._database, mask=self._context.masker.active)
            write_whole(path, text.encode())
            self.news.setText(f"Saved {path.name}. Its examples may quote the logs.")

        def chosen(path: Path) -> None:
            self._attempt(partial(write, path))

        pickers.to_save(self, "Save detectors", Path.home() / "Detectors.json", chosen)

    def _attempt(self, act: Callable[[], object]) -> None:
        self.news.clear()
        try:
            act()
        except AffreviewError as error:
            self.news.setText(f"✗ {error}")
