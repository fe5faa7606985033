"""The tags that a ruling may keep, each with a tick and a severity."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from affreview.records import SEVERITIES
from affreview.widgets.action_table import after_key, keymap
from affreview.workspace.codebook import title
from affreview.workspace.codebook_tags import Tag

_NAME, _SEVERITY = 0, 1


class TagList(QTreeWidget):
    def __init__(self) -> None:
        super().__init__(columnCount=2)
        self.setRootIsDecorated(False)
        self.setHeaderHidden(True)
        self.setAccessibleName("Tags that apply")
        self.setColumnWidth(_NAME, 280)
        self._items: dict[str, QTreeWidgetItem] = {}  # by the tag's id
        self._severities: dict[str, int] = {}

    def reset_tags(self) -> None:
        self._items, self._severities = {}, {}
        self.clear()

    def offer(self, tag: Tag, severity: int) -> None:
        if tag.id not in self._items:
            key = f"ruling-{len(self._items) + 1}"
            item = QTreeWidgetItem([after_key(title(tag), key) if key in keymap else title(tag)])
            item.setCheckState(_NAME, Qt.CheckState.Unchecked)
            self._items[tag.id] = item
            self._set_severity(tag.id, severity)
            self.addTopLevelItem(item)

    @property
    def ticked(self) -> dict[str, int]:
        """The severity of each."""
        return {
            id_: self._severities[id_]
            for id_, item in self._items.items()
            if item.checkState(_NAME) is Qt.CheckState.Checked
        }

    def tick_only(self, severities: Mapping[str, int]) -> None:
        for id_, item in self._items.items():
            state = Qt.CheckState.Checked if id_ in severities else Qt.CheckState.Unchecked
            item.setCheckState(_NAME, state)
            self._set_severity(id_, severities.get(id_, self._severities[id_]))
        if severities:
            self.setCurrentItem(self._items[list(severities)[-1]])

    def toggle(self, number: int) -> None:
        for id_ in list(self._items)[number - 1 : number]:
            ticked = self.ticked
            if not ticked.pop(id_, None):
                ticked[id_] = self._severities[id_]
            self.tick_only(ticked)

    def step_severity(self) -> None:
        for id_, item in self._items.items():
            if item is self.currentItem():
                self._set_severity(id_, self._severities[id_] % len(SEVERITIES) + 1)

    def _set_severity(self, id_: str, severity: int) -> None:
        self._severities[id_] = severity
        self._items[id_].setText(_SEVERITY, SEVERITIES[severity])
