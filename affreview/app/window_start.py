"""The start screen."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from affreview.bundled import RESOURCES
from affreview.widgets.actions import Actions
from affreview.widgets.controls import STRETCH, button, column, label, panel, row
from affreview.wording import AFTER_THE_FACT

LIMITS = f"{AFTER_THE_FACT} A turn without a flag is not known to be safe."


def app_icon() -> QIcon:
    return QIcon(str(RESOURCES / "icons" / "app.svg"))


class StartScreen(QWidget):
    chosen = Signal(Path)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self._paths: Sequence[Path] = ()
        icon = label()
        icon.setPixmap(app_icon().pixmap(52, 52))
        self.demo = button("Try the demo", lambda: actions.trigger("demo"), "large")
        self.demo.setDefault(True)
        others = [
            button("Import logs…", lambda: actions.trigger("import"), "large"),
            button("Open a workspace…", lambda: actions.trigger("open"), "large"),
        ]
        pack = button("Open a review pack…", lambda: actions.trigger("open-pack"), "link")

        drop = label("Drop log files here", "title")
        formats = label(
            "Exports, traces, tables or transcripts, as files, folders or zips", "muted"
        )
        for line in (drop, formats):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)

        self._recent_heading = label("Recent", "heading")
        self.recent = QListWidget()
        self.recent.setAccessibleName("Recent workspaces")
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.itemActivated.connect(self._choose)
        self.recent.itemClicked.connect(self._choose)

        card = panel(
            column(
                STRETCH,
                row(icon, label("affreview", "display"), STRETCH, spacing=14),
                label(
                    "Find the turns where your chatbot misread someone, and turn them into a list "
                    "of fixes. Your logs never leave this computer.",
                    wrap=True,
                ),
                row(self.demo, *others),
                panel(column(drop, formats, margin=26), "dropzone"),
                column(self._recent_heading, self.recent),
                row(label("Asked for a second opinion?"), pack, STRETCH, spacing=2),
                label(LIMITS, "muted", wrap=True),
                STRETCH,
                spacing=16,
            )
        )
        card.setFixedWidth(580)
        self.setLayout(row(STRETCH, card, STRETCH))

    def show_recent(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.recent.clear()
        self.recent.addItems([f"{path.stem}  —  {path.parent}" for path in paths])
        self.recent.setFixedHeight(len(paths) * (self.fontMetrics().height() + 8) + 14)
        self.recent.setVisible(bool(paths))
        self._recent_heading.setVisible(bool(paths))

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(self._paths[self.recent.row(item)])
