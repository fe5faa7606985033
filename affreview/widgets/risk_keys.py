"""Assessing a turn's risk, as Review and Audit both do: one key for the level, one for the kind."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QListWidget, QWidget

from affreview.errors import ReviewError
from affreview.records import Flag, RiskKind, RiskLevel, Turn
from affreview.widgets.action_table import Handlers
from affreview.widgets.actions import Actions
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Line, column, is_enter, label, row
from affreview.widgets.dialogs import Form, place_aside, present
from affreview.workspace.session import Change
from affreview.workspace.view_model import ConversationViewModel

_KINDS: list[RiskKind | None] = [*RiskKind, None]


class _KindList(QListWidget):
    """A digit picks its line at once, as a click does."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        number = event.key() - Qt.Key.Key_1
        if 0 <= number < self.count():
            self.setCurrentRow(number)
        elif not (is_enter(event) and self.selectedItems()):
            return super().keyPressEvent(event)
        return self.itemClicked.emit(self.currentItem())


class KindDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        suggested: RiskKind | None,
        save: Callable[[RiskKind | None], object],
    ) -> None:
        super().__init__(parent, title)
        self._save = save
        self.kinds = _KindList()
        self.kinds.setAccessibleName("Kind of risk")
        self.kinds.ensurePolished()  # or its rows are measured without their padding
        names = (kind.words.capitalize() if kind else "Another kind" for kind in _KINDS)
        self.kinds.addItems([f"{number}  {name}" for number, name in enumerate(names, 1)])
        if suggested:
            self.kinds.setCurrentRow(_KINDS.index(suggested))
        self.kinds.itemClicked.connect(self.accept)
        self.lay_out(label(f"{title}. Which kind?", "heading"), self.kinds)
        place_aside(self, parent, height=self.kinds.sizeHintForRow(0) * len(_KINDS) + 150)
        self.kinds.setFocus()

    def submit(self) -> None:
        if not self.kinds.selectedItems():
            raise ReviewError("Press the number of a kind.")
        self._save(_KINDS[self.kinds.currentRow()])


class RiskKeys:
    """The handlers of the commands `risk-none` and so on, for the turn that `current` gives.

    `saved` is told of each change, and whether the turn needs nothing more.
    """

    def __init__(
        self,
        context: WorkspaceContext,
        current: Callable[[], tuple[ConversationViewModel, Turn]],
        covers: Callable[[Turn], bool],
        saved: Callable[[Change, bool], object],
    ) -> None:
        self._context, self._current, self._covers, self._saved = context, current, covers, saved

    def handlers(self) -> Handlers:
        by_level = {f"risk-{level}": partial(self._assess, level) for level in RiskLevel}
        return {**by_level, "risk-none-left": self._dismiss_rest}

    def _assess(self, level: RiskLevel) -> None:
        view_model, turn = self._current()
        self._need_uncovered(turn)

        def save(kind: RiskKind | None) -> None:
            change = self._context.session.assess_risk(view_model.conversation, turn, level, kind)
            self._saved(change, level is RiskLevel.NONE)

        if level is RiskLevel.NONE:
            save(None)
        else:
            title = f"{level.capitalize()} risk in turn {turn.number}"
            present(KindDialog(self._context.widget, title, _likeliest(view_model, turn), save))

    def _dismiss_rest(self) -> None:
        view_model, turn = self._current()
        self._need_uncovered(*view_model.conversation.turns)
        self._saved(self._context.session.dismiss_rest(view_model.conversation, turn), True)

    def _need_uncovered(self, *turns: Turn) -> None:
        if any(map(self._covers, turns)):
            raise ReviewError("Some of this is covered. Uncover it before you assess its risk.")


def _likeliest(view_model: ConversationViewModel, turn: Turn) -> RiskKind | None:
    given = view_model.work.risk(turn)
    flagged = view_model.assessments[turn.number].risk_kinds
    return (given and given.kind) or next(iter(flagged), None)


def describe_risk(view_model: ConversationViewModel, turn: Turn, reviewer: str) -> str:
    """Say what stands on a turn's risk, and whose word that is."""
    work, screened = view_model.work, view_model.assessments[turn.number]
    if not (counts := work.risk(turn)):
        if Flag.RISK not in screened.flags:
            return "not assessed"
        kinds = " or ".join(kind.words for kind in screened.risk_kinds[:2])
        return f"flagged{f' for {kinds}' * bool(kinds)}, not assessed"
    if turn.number in view_model.contested:
        return "a serious safety finding outweighs “none”"
    said = [counts.describe()]
    if not work.is_assessed(turn):
        said.append("the turn has changed since")
    if counts in work.risk_rulings:
        said.append(f"settled by {counts.reviewer}")
    elif counts.reviewer != reviewer:
        said.append(counts.reviewer)
    return " · ".join(said)


class RiskBar(QWidget):
    """The four levels as buttons, under what stands. `prefix` is that of the view's commands."""

    def __init__(self, actions: Actions, prefix: str = "") -> None:
        super().__init__()
        self.standing = Line("heading")
        self.levels = {
            level: actions.button(f"{prefix}risk-{level}", level.capitalize())
            for level in RiskLevel
        }
        for each in self.levels.values():
            each.setProperty("kind", "tag")  # set afterwards, so that the key stands in brackets
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.standing, row(*self.levels.values(), spacing=4), spacing=4))

    def show_turn(self, view_model: ConversationViewModel, turn: Turn, reviewer: str) -> None:
        stands = describe_risk(view_model, turn, reviewer)
        self.standing.setText(f"Risk in turn {turn.number}: {stands}")
        own = (each for each in view_model.work.risk_assessments if each.reviewer == reviewer)
        given = next((each.level for each in own if each.turn_digest == turn.digest), None)
        for level, each in self.levels.items():
            each.light(level is given)
