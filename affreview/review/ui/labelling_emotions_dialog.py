"""Correcting what the screener made of the user's feelings."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QFormLayout, QWidget

from affreview.emotions import FAMILIES, WITHOUT_FAMILY
from affreview.records import STRESS_LEVELS, Role, Turn
from affreview.widgets.controls import STRETCH, Choice, column, label, row, tick_box
from affreview.widgets.dialogs import Form
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.view_model import ConversationViewModel

_COLUMNS = (("sadness", "anger"), ("fear", "shame", "confusion"), ("positive",), ("no family",))


class EmotionsDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        sheet: ConversationViewModel,
        turn: Turn,
        saved: Callable[[Change], object],
    ) -> None:
        super().__init__(parent, f"Feelings in turn {turn.number}")
        self._session, self._sheet, self._turn, self._saved = session, sheet, turn, saved
        emotions, stress = sheet.feelings(turn)
        self._boxes: dict[str, QCheckBox] = {}
        columns = []
        for families in _COLUMNS:
            parts: list[QWidget] = []
            for family in families:
                parts.append(label(family.capitalize(), "heading"))
                for emotion in FAMILIES.get(family, WITHOUT_FAMILY):
                    self._boxes[emotion] = tick_box(emotion, ticked=emotion in emotions)
                    parts.append(self._boxes[emotion])
            columns.append(column(*parts, STRETCH, spacing=5))
        self._stress = Choice("Stress", ((f"{n} {name}", n) for n, name in STRESS_LEVELS.items()))
        self._stress.value = stress
        form = QFormLayout()
        form.addRow("&Stress", self._stress)
        words = " ".join(
            " ".join(sheet.masker.text(m.text) for m in turn.said_by(Role.USER)).split()
        )
        self.lay_out(
            label(f"“{words[:400]}{'…' * (len(words) > 400)}”", wrap=True),
            row(*columns, spacing=28),
            form,
            label("Arrow keys move and Space ticks. The screener's reading is kept too.", "muted"),
        )
        next(iter(self._boxes.values())).setFocus()

    def submit(self) -> None:
        emotions = [emotion for emotion, box in self._boxes.items() if box.isChecked()]
        conversation = self._sheet.conversation
        self._saved(self._session.correct(conversation, self._turn, emotions, self._stress.value))
