"""One tag for a whole group of turns."""

from collections.abc import Callable

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from affreview.records import SEVERITIES
from affreview.search import groups
from affreview.widgets.controls import STRETCH, Choice, label
from affreview.widgets.dialogs import Form
from affreview.wording import counted
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.codebook_tags import Tag

_TERMS = (
    "These findings are recorded as bulk: they go on the checklist, but count in no rate and teach "
    "the queue nothing. No verdict is overwritten, and unread risk and the random sample are left "
    "alone. One undo takes them all back."
)


class TagDialog(Form):
    def __init__(
        self, parent: QWidget, book: Codebook, size: int, then: Callable[[Tag, int, str], object]
    ) -> None:
        super().__init__(parent, "Tag a group", f"Tag {counted(size, 'turn')}")
        self._size, self._then = size, then
        self.tag = Choice("Tag", ((title(tag), tag) for tag in book.in_use))
        self.severity = Choice("Severity", ((f"{n} {name}", n) for n, name in SEVERITIES.items()))
        self.note = QLineEdit()
        self._test = label(wrap=True)
        form = QFormLayout()
        form.addRow("&Tag", self.tag)
        form.addRow("", self._test)
        form.addRow("&Severity", self.severity)
        form.addRow("&Note", self.note)
        self.lay_out(form, label(_TERMS, "muted", wrap=True), STRETCH)
        self.resize(500, 320)
        self.tag.currentIndexChanged.connect(self._describe)
        self._describe()

    def submit(self) -> None:
        given = self.tag.value, self.severity.value, self.note.text().strip()
        groups.check(self._size, *given)
        self._then(*given)

    def _describe(self) -> None:
        if tag := self.tag.value:
            self._test.setText(tag.test)
            self.severity.value = tag.severity
