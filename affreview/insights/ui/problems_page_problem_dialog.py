"""Naming a problem, and keeping up with its fix."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from affreview.insights import problems
from affreview.insights.problems_problems import MergedFinding, Problem, Status
from affreview.widgets.controls import Choice, label
from affreview.widgets.dialogs import Form
from affreview.wording import counted
from affreview.workspace.database import Database


class ProblemDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        database: Database,
        problem: Problem,
        versions: Sequence[str],
        findings: Sequence[MergedFinding] = (),
    ) -> None:
        """The findings go into the problem once it is saved."""
        super().__init__(parent, f"Problem {problem.id}" if problem.number else "New problem")
        self._database = database
        self._findings = findings
        self.saved = problem
        self.name = QLineEdit(problem.name, placeholderText="Cheers when the news is mixed")
        self.owner = QLineEdit(problem.owner)
        self.ticket = QLineEdit(problem.ticket, placeholderText="A link or a key")
        self.status = Choice("Status", ((status.capitalize(), status) for status in Status))
        self.status.value = problem.status
        self.fixed_in = QComboBox(editable=True)
        self.fixed_in.setCompleter(None)  # type: ignore[arg-type]  # or v1 would become v10
        self.fixed_in.addItems(list(versions))
        self.fixed_in.setEditText(problem.fixed_in)

        form = QFormLayout()
        for name, control in (
            ("Name", self.name),
            ("Owner", self.owner),
            ("Ticket", self.ticket),
            ("Status", self.status),
            ("Fixed in version", self.fixed_in),
        ):
            control.setAccessibleName(name)
            form.addRow(name, control)
        note = "A fixed problem has recurred once it holds a finding from that version or later."
        if findings:
            note = f"It will hold {counted(len(findings), 'finding')}. {note}"
        self.lay_out(form, label(note, "muted", wrap=True))
        self.setMinimumWidth(480)

    def submit(self) -> None:
        edited = replace(
            self.saved,
            name=self.name.text(),
            owner=self.owner.text(),
            ticket=self.ticket.text(),
            status=self.status.value,
            fixed_in=self.fixed_in.currentText(),
        )
        self.saved = problems.save(self._database, edited, self._findings)
