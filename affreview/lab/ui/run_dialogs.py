"""Setting up a run of each study, and a judge's rating of runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit

from affreview.errors import AffreviewError, LabError
from affreview.inference.judge.bot import BOT_KEY
from affreview.lab import personas, plans_suite, service
from affreview.lab.plans_plans import STUDIES, BotSettings, Ladder, Personas, Plan, Reading, Replay
from affreview.lab.store import Run, Study
from affreview.lab.ui.run_dialogs_cast import Cast
from affreview.lab.ui.run_dialogs_fields import Consent, FileField, model_field, paragraph
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, label, number_field, row, tick_box
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs_background import Background
from affreview.wording import counted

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
        self.earlier = context.earlier
        self.name = QLineEdit(placeholderText="Such as coach-v2; by default, the model's")
        self.seed = number_field("Seed", 0, 0, 2**31 - 1)

    def plan(self) -> Plan:
        raise NotImplementedError

    def submit(self) -> None:
        plan = service.resolved(self.plan())
        self.consent.require(service.warning(self.context.workspace.database, plan))
        self.context.start(plan)


class _BotDialog(RunDialog):
    def __init__(self, context: LabContext, study: Study, no_prompt: str = "None") -> None:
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
        self.form.addRow("", label(f"A server's key is read from {BOT_KEY}.", "muted"))
        self.form.addRow("&Name", self.name)
        self.form.addRow("System &prompt", self.system)
        more = label("Most tokens"), self.tokens, label("Time-out"), self.timeout
        self.form.addRow("Temperature", row(self.temperature, *more, label("Seed"), self.seed))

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
        self.suite = FileField("Scenarios", "", "The shipped, model-written suite", "*.toml")
        self.most = number_field("How many scenarios", 0, 0, 100_000)
        self.most.setSpecialValueText("All")
        earlier = next((plan for plan in self.earlier if isinstance(plan, Ladder)), None)
        self._last = last = earlier or Ladder(model="", scenarios={})
        self.repeats = number_field("Repeats of each wording", last.repeats, 1, 100)
        again = f"Use the latest run's {counted(len(last.scenarios), 'scenario')} a&gain"
        self.again = tick_box(again, ticked=False)
        copy = button("Save a &copy of the suite to edit…", self._copy, "link")
        for part in (self.suite, self.most):
            self.again.toggled.connect(part.setDisabled)
        if earlier:
            self.again.setChecked(True)
            self.form.addRow("", self.again)
        self.form.addRow("&Scenarios", self.suite)
        self.form.addRow("How many", row(self.most, label("Repeats"), self.repeats, STRETCH, copy))
        self.lay_out(self.form)

    def plan(self) -> Plan:
        scenarios = self._last.scenarios
        if not self.again.isChecked():
            file = Path(self.suite.text) if self.suite.text else None
            scenarios = plans_suite.load(file, self.most.value() or None, self.seed.value())
        return Ladder(scenarios=scenarios, repeats=self.repeats.value(), **self.settings())

    def _copy(self) -> None:
        def write(path: Path) -> None:
            try:
                self.suite.line.setText(str(service.copy_to_edit(plans_suite.SHIPPED, path)))
                self.again.setChecked(False)
            except AffreviewError as error:
                self.problem.setText(str(error))

        pickers.to_save(self, "Save the suite", Path.home() / "scenarios.toml", write)


class PersonasDialog(_BotDialog):
    def __init__(self, context: LabContext) -> None:
        super().__init__(context, Study.PERSONAS)
        earlier = next((plan for plan in self.earlier if isinstance(plan, Personas)), None)
        last = earlier or Personas(model="", personas=[])
        self.user = model_field("The model that plays the user", last.user, "The bot's own model")
        self.cast = Cast(
            context.workspace, context.background, earlier.personas if earlier else None
        )
        self.turns = number_field("Turns of a dialogue", last.turns, 2, 50)
        self.repeats = number_field("Repeats of each dialogue", last.repeats, 1, 100)
        arms = ("With and without", (True, False)), ("With", (True,)), ("Without", (False,))
        self.pacing = Choice("Pacing", arms)
        self.pacing.value = last.paced
        self.pacing.setMinimumContentsLength(16)
        self.form.addRow("User p&layed by", self.user)
        self.form.addRow("Pers&onas", self.cast)
        more = label("Pacing"), self.pacing, label("Repeats"), self.repeats
        self.form.addRow("Turns", row(self.turns, *more, STRETCH))
        self.lay_out(self.form, self.consent)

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
        self.lay_out(self.form, self.consent)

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
        self.form.addRow("Labels for each part", row(self.most, *more, STRETCH))
        self.form.addRow("", self.masked)
        self.lay_out(self.form, self.consent)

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
