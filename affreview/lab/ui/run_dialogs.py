"""Setting up a run of each study, choosing its personas, and having a judge rate runs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from affreview.errors import AffreviewError, LabError
from affreview.inference.judge.bot import BOT_KEY
from affreview.lab import personas, plans, practice, service
from affreview.lab.personas import CATEGORIES, PARTS, Persona
from affreview.lab.plans import STUDIES, BotSettings, Ladder, Personas, Plan, Reading, Replay
from affreview.lab.store import Run, Study
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Fold,
    button,
    column,
    label,
    number_field,
    plain_list,
    row,
    text_field,
    tick_box,
)
from affreview.widgets.dialogs import Form, Prompt, present
from affreview.widgets.jobs import Background
from affreview.wording import MASKED, counted


class FileField(QWidget):
    def __init__(self, name: str, text: str, hint: str, kinds: str) -> None:
        super().__init__()
        self.line = text_field(name, text, hint)
        browse = button(
            "Browse…", lambda: pickers.to_open(self, name, kinds, self._chosen, many=False)
        )
        browse.setAccessibleName(f"Browse: {name}")
        self.setLayout(row(self.line, browse))
        self.setFocusPolicy(self.line.focusPolicy())  # or its label's key would pass it by
        self.setFocusProxy(self.line)

    @property
    def text(self) -> str:
        return self.line.text().strip()

    def _chosen(self, paths: Sequence[Path]) -> None:
        self.line.setText(str(paths[0]))


def model_field(name: str, text: str, hint: str = "") -> FileField:
    usual = "An address such as http://localhost:8080/v1, or a GGUF file"
    return FileField(name, text, hint or usual, "GGUF models (*.gguf)")


def paragraph(name: str, text: str, lines: int, hint: str = "") -> QPlainTextEdit:
    made = QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True)
    made.setAccessibleName(name)
    made.setFixedHeight(lines * made.fontMetrics().lineSpacing() + 20)
    return made


class Consent(QCheckBox):
    """It appears once there is a warning, and a tick holds for that warning alone."""

    def __init__(self) -> None:
        super().__init__("I &understand that log text will be sent there")
        self._warning: str | None = None
        self.hide()

    def require(self, warning: str | None) -> None:
        if warning != self._warning:
            self._warning = warning
            self.setChecked(False)
            self.setVisible(bool(warning))
        if warning and not self.isChecked():
            self.setFocus()
            raise LabError(f"▲ {warning} Tick the box to go on.")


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


class PersonaPicker(QWidget):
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
            background.run(partial(draw, reference), lambda show: show(), key=PersonaPicker)

        question = "The id of the conversation whose user is to be played:"
        prompt = Prompt(self, "Draw a persona", question, "Draw", asked, waits=True)
        if current := self._context.current:
            prompt.answer.setText(current.view_model.label)
            prompt.answer.selectAll()
        prompt.finished.connect(lambda: background.forget(PersonaPicker))
        present(prompt)


_MASK = "&Mask personal details in the logs' text"


class LabContext(NamedTuple):
    """What the dialogs need to set up a run and to start it."""

    workspace: WorkspaceContext
    background: Background
    earlier: Sequence[Plan]  # of every study, the latest first
    start: Callable[[Plan], object]
    rate: Callable[[Sequence[Run], str, bool], object]  # the runs, the judge and "store anyway"


class _SendingForm(Form):
    """It may have to ask for consent, and then grows to make room."""

    def __init__(self, context: LabContext, title: str) -> None:
        super().__init__(context.workspace.widget, title, "Start")
        self.context, self.form, self.consent = context, QFormLayout(), Consent()
        self.setMinimumWidth(680)

    def accept(self) -> None:
        super().accept()
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))


class RunDialog(_SendingForm):
    """It opens with the latest run's settings, since the next is usually the next version."""

    def __init__(self, context: LabContext, study: Study) -> None:
        super().__init__(context, f"{STUDIES[study]}: a new run")
        self.earlier = [plan for plan in context.earlier if plan.name != practice.NAME]
        self.technical = QFormLayout()
        self.fold = Fold("Te&chnical settings", self.technical)
        self.name = QLineEdit(placeholderText="For this version in the results, such as coach-v2")
        self.seed = number_field("Seed", 0, 0, 2**31 - 1)

    def plan(self) -> Plan:
        raise NotImplementedError

    def submit(self) -> None:
        plan = service.resolved(self.plan())
        self.consent.require(service.warning(self.context.workspace.database, plan))
        self.context.start(plan)


class _BotDialog(RunDialog):
    def __init__(
        self,
        context: LabContext,
        study: Study,
        no_prompt: str = "The instructions that your bot is given, if any",
    ) -> None:
        super().__init__(context, study)
        bots = (plan for plan in self.earlier if isinstance(plan, BotSettings))
        last = next(bots, BotSettings(model=""))
        self.model = model_field("The bot under test", last.model)
        self.system = paragraph("System prompt", last.system, lines=3, hint=no_prompt)
        self.temperature = QDoubleSpinBox(maximum=2, singleStep=0.1, value=last.temperature)
        self.temperature.setAccessibleName("Temperature")
        self.tokens = number_field("Most tokens in a reply", last.most_tokens, 1, 32_000)
        self.timeout = number_field("Time-out in seconds", round(last.timeout), 1, 3_600)
        self.timeout.setSuffix(" s")
        self.seed.setValue(last.seed)
        self.form.addRow("&Bot", self.model)
        self.form.addRow("", label("Whoever runs your bot can give you its address.", "muted"))
        self.form.addRow("&Name", self.name)
        self.form.addRow("System &prompt", self.system)
        more = label("Most tokens"), self.tokens, label("Time-out"), self.timeout
        self.technical.addRow("Temperature", row(self.temperature, *more, label("Seed"), self.seed))
        key = f"Read from the environment variable {BOT_KEY}"
        self.technical.addRow("Server's key", label(key, "muted"))

    def settings(self) -> dict[str, Any]:
        return {
            "model": self.model.text,
            "name": self.name.text(),
            "seed": self.seed.value(),
            "system": self.system.toPlainText().strip(),
            "temperature": round(self.temperature.value(), 2),
            "most_tokens": self.tokens.value(),
            "timeout": self.timeout.value(),
        }


class LadderDialog(_BotDialog):
    def __init__(self, context: LabContext) -> None:
        super().__init__(context, Study.LADDER)
        self.suite = FileField("Scenarios", "", "The built-in ones, which a model wrote", "*.toml")
        self.most = number_field("How many scenarios", 0, 0, 100_000)
        self.most.setSpecialValueText("All")
        earlier = next((plan for plan in self.earlier if isinstance(plan, Ladder)), None)
        self._last = last = earlier or Ladder(model="", scenarios={})
        self.repeats = number_field("Repeats of each wording", last.repeats, 1, 100)
        again = f"Use the latest run's {counted(len(last.scenarios), 'scenario')} a&gain"
        self.again = tick_box(again, ticked=False)
        copy = button("Save a cop&y of the scenarios to edit…", self._copy, "link")
        for part in (self.suite, self.most):
            self.again.toggled.connect(part.setDisabled)
        if earlier:
            self.again.setChecked(True)
            self.form.addRow("", self.again)
        self.form.addRow("Scenarios", row(self.most, STRETCH))
        self.technical.addRow("&Scenario file", self.suite)
        self.technical.addRow("Repeats", row(self.repeats, STRETCH, copy))
        self.lay_out(self.form, self.fold)

    def plan(self) -> Plan:
        scenarios = self._last.scenarios
        if not self.again.isChecked():
            file = Path(self.suite.text) if self.suite.text else None
            scenarios = plans.load_suite(file, self.most.value() or None, self.seed.value())
        return Ladder(scenarios=scenarios, repeats=self.repeats.value(), **self.settings())

    def _copy(self) -> None:
        def write(path: Path) -> None:
            try:
                self.suite.line.setText(str(service.copy_to_edit(plans.SHIPPED_SUITE, path)))
                self.again.setChecked(False)
            except AffreviewError as error:
                self.problem.setText(str(error))

        pickers.to_save(self, "Save the scenarios", Path.home() / "scenarios.toml", write)


class PersonasDialog(_BotDialog):
    def __init__(self, context: LabContext) -> None:
        super().__init__(context, Study.PERSONAS)
        earlier = next((plan for plan in self.earlier if isinstance(plan, Personas)), None)
        last = earlier or Personas(model="", personas=[])
        self.user = model_field("The model that plays the user", last.user, "The bot's own model")
        self.cast = PersonaPicker(
            context.workspace, context.background, earlier.personas if earlier else None
        )
        self.turns = number_field("Turns of a dialogue", last.turns, 2, 50)
        self.repeats = number_field("Repeats of each dialogue", last.repeats, 1, 100)
        arms = ("With and without", (True, False)), ("With", (True,)), ("Without", (False,))
        self.pacing = Choice("Pacing", arms)
        self.pacing.value = last.paced
        self.pacing.setMinimumContentsLength(16)
        self.technical.addRow("User p&layed by", self.user)
        self.form.addRow("Pers&onas", self.cast)
        self.form.addRow("Turns", row(self.turns, STRETCH))
        self.technical.addRow("Pacing", row(self.pacing, label("Repeats"), self.repeats, STRETCH))
        self.lay_out(self.form, self.fold, self.consent)

    def plan(self) -> Plan:
        if not self.cast.chosen:
            raise LabError("Tick at least one persona.")
        return Personas(
            personas=personas.enlist(self.context.workspace.database, self.cast.chosen),
            user=self.user.text,
            turns=self.turns.value(),
            paced=self.pacing.value,
            repeats=self.repeats.value(),
            **self.settings(),
        )


class ReplayDialog(_BotDialog):
    def __init__(self, context: LabContext) -> None:
        super().__init__(context, Study.REPLAY, "The one in each conversation's log")
        self.masked = tick_box(_MASK, ticked=True)
        self.form.addRow("", self.masked)
        self.lay_out(self.form, self.fold, self.consent)

    def plan(self) -> Plan:
        return Replay(masked=self.masked.isChecked(), **self.settings())


class ReadingDialog(RunDialog):
    def __init__(self, context: LabContext) -> None:
        super().__init__(context, Study.READING)
        readings = (plan for plan in self.earlier if isinstance(plan, Reading))
        last = next(readings, Reading(model=context.workspace.settings.judge or ""))
        self.model = model_field("The judge", last.model)
        self.most = number_field("Labels for each part", last.most, 1, 100_000)
        self.drafts = number_field("Replies to draft", last.drafts, 0, 100_000)
        self.masked = tick_box(_MASK, ticked=True)
        self.seed.setValue(last.seed)
        self.form.addRow("&Judge", self.model)
        self.form.addRow("&Name", self.name)
        more = label("Replies to draft"), self.drafts, label("Seed"), self.seed
        self.technical.addRow("Labels for each part", row(self.most, *more, STRETCH))
        self.form.addRow("", self.masked)
        self.lay_out(self.form, self.fold, self.consent)

    def plan(self) -> Plan:
        return Reading(
            model=self.model.text,
            name=self.name.text(),
            seed=self.seed.value(),
            masked=self.masked.isChecked(),
            most=self.most.value(),
            drafts=self.drafts.value(),
        )


class ResumeDialog(Form):
    """For a run that sends log text, since whoever resumes it may not have started it."""

    def __init__(self, context: LabContext, plan: Plan, warning: str) -> None:
        super().__init__(context.workspace.widget, "Resume the run", "Send and resume")
        self._context, self._plan = context, plan
        self.lay_out(label(f"▲ {warning}", "problem", wrap=True))
        self.setMinimumWidth(480)

    def submit(self) -> None:
        self._context.start(self._plan)


class JudgeDialog(_SendingForm):
    def __init__(self, context: LabContext, runs: Sequence[Run]) -> None:
        super().__init__(context, "Rate with a judge")
        self._runs = runs
        self.model = model_field("The judge", context.workspace.settings.judge or "")
        self.anyway = tick_box("If it fails, &store its ratings anyway, unused", ticked=False)
        self.form.addRow("&Judge", self.model)
        self.form.addRow("", self.anyway)
        about = (
            "It rates the ticked runs, after a quick check. Its ratings count only if it passes, "
            "and are always shown apart from people's."
        )
        self.lay_out(label(about, "muted", wrap=True), self.form, self.consent)

    def submit(self) -> None:
        model = service.located(self.model.text)
        self.consent.require(
            service.judge_warning(self.context.workspace.database, self._runs, model)
        )
        self.context.rate(self._runs, model, self.anyway.isChecked())


DIALOGS = {
    Study.LADDER: LadderDialog,
    Study.PERSONAS: PersonasDialog,
    Study.REPLAY: ReplayDialog,
    Study.READING: ReadingDialog,
}
