"""Choosing, writing and drawing the personas of a run."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLineEdit, QListWidgetItem, QWidget

from affreview.errors import AffreviewError
from affreview.lab import personas
from affreview.lab.personas import CATEGORIES, PARTS, Persona
from affreview.lab.ui.run_dialogs_fields import paragraph
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, column, label, plain_list, row
from affreview.widgets.dialogs import Form, Prompt, present
from affreview.widgets.jobs_background import Background
from affreview.wording import MASKED

_TICKED, _UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class PersonaDialog(Form):
    def __init__(
        self, parent: QWidget, draft: Persona | None, save: Callable[[Persona], object]
    ) -> None:
        super().__init__(parent, "Persona")
        self._save, self._original = save, draft.original if draft else None
        self.name = QLineEdit(draft.name if draft else "", maxLength=60)
        self.category = Choice("Category", ((title, id_) for id_, title in CATEGORIES.items()))
        self.category.value = draft.profile.category if draft else "benign"
        self.parts = {
            part: paragraph(title, getattr(draft.profile, part) if draft else "", lines=2)
            for part, title in PARTS.items()
        }
        form = QFormLayout()
        form.addRow("&Name", self.name)
        form.addRow("Cate&gory", self.category)
        for part, title in PARTS.items():
            form.addRow(title, self.parts[part])
        about = "Write to the model that plays this person: “You are 34, and…”"
        if self._original:
            about = f"Drawn from a conversation, and erased with it. {MASKED}"
        self.lay_out(label(about, "muted", wrap=True), form)
        self.setMinimumWidth(640)

    def submit(self) -> None:
        fields = {part: field.toPlainText().strip() for part, field in self.parts.items()}
        fields["category"] = self.category.value
        self._save(personas.written(self.name.text(), fields, self._original))


class Cast(QWidget):
    """The team's personas, then the shipped ones. Those that are ticked take part."""

    def __init__(
        self, context: WorkspaceContext, background: Background, ticked: Collection[str] | None
    ) -> None:
        super().__init__()
        self._context, self._database, self._background = context, context.database, background
        self._shipped, self._shown = personas.from_file(), list[Persona]()
        self.list = plain_list("Personas", wrap=False)
        self.list.setFixedHeight(150)
        self.list.ensurePolished()  # or its rows are placed without the style's padding
        self._remove_button = button("Re&move", self._remove)
        buttons = column(
            button("&Write…", partial(self._edit, None)),
            button("&Draw from a log…", self._ask_which),
            row(
                button("&Edit…", lambda: self._edit(self._current)), self._remove_button, spacing=4
            ),
            STRETCH,
            spacing=4,
        )
        layout = row(self.list, buttons)
        layout.setStretchFactor(self.list, 1)
        self.setLayout(layout)
        self.setFocusPolicy(self.list.focusPolicy())
        self.setFocusProxy(self.list)
        self.list.currentRowChanged.connect(self._offer_removal)
        self._fill(ticked)

    @property
    def chosen(self) -> list[Persona]:
        return [p for at, p in enumerate(self._shown) if self.list.item(at).checkState() is _TICKED]

    @property
    def _current(self) -> Persona:
        return self._shown[self.list.currentRow()]

    def _fill(self, ticked: Collection[str] | None) -> None:
        self.list.clear()
        self._shown = personas.offered(self._database)
        for persona in self._shown:
            item = QListWidgetItem(f"{persona.name} · {CATEGORIES[persona.profile.category]}")
            item.setCheckState(_TICKED if ticked is None or persona.id in ticked else _UNTICKED)
            self.list.addItem(item)
        first, *_ = self.chosen or self._shown  # or every tick might be out of sight
        self.list.setCurrentRow(self._shown.index(first))

    def _offer_removal(self, at: int) -> None:
        self._remove_button.setEnabled(at >= 0 and self._shown[at] not in self._shipped)

    def _edit(self, draft: Persona | None) -> None:
        def save(persona: Persona) -> None:
            personas.save(self._database, persona, replaces=draft)
            self._fill({persona.id, *(each.id for each in self.chosen if each != draft)})

        present(PersonaDialog(self, draft, save))

    def _remove(self) -> None:
        personas.remove(self._database, self._current)
        self._fill({each.id for each in self.chosen})

    def _ask_which(self) -> None:
        background = self._background

        def draw(reference: str) -> Callable[[], object]:
            try:
                return partial(drawn, personas.drawn_from(self._database, reference))
            except AffreviewError as error:
                return partial(prompt.problem.setText, str(error))

        def drawn(persona: Persona) -> None:
            prompt.close()
            self._edit(persona)

        def asked(reference: str) -> None:
            background.run(partial(draw, reference), lambda show: show(), key=Cast)

        question = "The id of the conversation whose user is to be played:"
        prompt = Prompt(self, "Draw a persona", question, "Draw", asked, waits=True)
        if current := self._context.current:
            prompt.answer.setText(current.sheet.label)
            prompt.answer.selectAll()
        prompt.finished.connect(lambda: background.forget(Cast))
        present(prompt)
