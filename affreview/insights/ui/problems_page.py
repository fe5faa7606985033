"""Grouping findings into problems, and seeing which of those have come back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QDate, QSignalBlocker, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.inference.tokens import without_markup
from affreview.insights import problems
from affreview.insights.charts import Charts
from affreview.insights.problems import MergedFinding, Problem, Progress, Status
from affreview.insights.recurrences import refresh as refresh_recurrences
from affreview.insights.ui.pages import Page, tell
from affreview.insights.versions import load_releases
from affreview.records import SEVERITIES
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Line,
    button,
    column,
    day_field,
    label,
    plain_table,
    row,
    tick_box,
)
from affreview.widgets.dialogs import Form, notify, present
from affreview.widgets.jobs import Background
from affreview.wording import counted
from affreview.workspace import recurrences
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.listing import Summary
from affreview.workspace.view_model import COVERED

_CHOICES = {
    "Open": Status.OPEN,
    "In progress": Status.IN_PROGRESS,
    "Fix released": Status.FIXED,
    "Won't fix": Status.WONT_FIX,
}


def _text_box(text: str, hint: str) -> QPlainTextEdit:
    made = QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True)
    made.setFixedHeight(4 * made.fontMetrics().height() + 14)
    return made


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
        self.description = _text_box(problem.description, "What goes wrong, and when")
        self.fix = _text_box(problem.fix, "What should change, or what was changed")
        self.owner = QLineEdit(problem.owner)
        self.ticket = QLineEdit(problem.ticket, placeholderText="A link or a key")
        self.status = Choice("Status", _CHOICES.items())
        self.status.value = problem.status
        self.fixed_in = QComboBox(editable=True)
        self.fixed_in.setCompleter(None)  # type: ignore[arg-type]  # or v1 would become v10
        self.fixed_in.addItems(list(versions))
        self.fixed_in.setEditText(problem.fixed_in)
        day = problem.fixed_on or date.today()
        self.fixed_on = day_field("Live since", QDate(day.year, day.month, day.day))
        self.fixed_on.setEnabled(bool(problem.fixed_on))
        self.is_dated = tick_box("Live since", ticked=bool(problem.fixed_on))
        self.is_dated.setToolTip("For logs without versions. Otherwise the fix counts from now.")
        self.is_dated.toggled.connect(self.fixed_on.setEnabled)

        form = QFormLayout()
        for name, control in (
            ("Name", self.name),
            ("Description", self.description),
            ("Fix", self.fix),
            ("Owner", self.owner),
            ("Ticket", self.ticket),
            ("Status", self.status),
            ("Version with the fix", self.fixed_in),
        ):
            control.setAccessibleName(name)
            form.addRow(name, control)
        form.addRow(self.is_dated, self.fixed_on)
        note = (
            "Once its fix is released, a problem is “not checked”. It is “fixed” when people have "
            "read the likeliest turns from after the fix, and none has the fault."
        )
        if findings:
            note = f"It will hold {counted(len(findings), 'finding')}. {note}"
        self.lay_out(form, label(note, "muted", wrap=True))
        self.setMinimumWidth(560)

    def submit(self) -> None:
        day = date(*self.fixed_on.date().getDate())
        edited = replace(
            self.saved,
            name=self.name.text(),
            description=self.description.toPlainText(),
            fix=self.fix.toPlainText(),
            fixed_on=day if self.is_dated.isChecked() else None,
            owner=self.owner.text(),
            ticket=self.ticket.text(),
            status=self.status.value,
            fixed_in=self.fixed_in.currentText(),
        )
        self.saved = problems.save(self._database, edited, self._findings)


_MOST_LISTED = 300
_LOOSE, _OWN, _SUSPECTS = (
    "Not yet in a problem",
    "In the chosen problem",
    "Tagged alike since its fix",
)
_ADVICE = {
    _LOOSE: "Select findings with one cause, and make them a problem.",
    _OWN: "Take out any finding that its fix would not cure.",
    _SUSPECTS: "Add each to the problem, or say that it is not this problem.",
}
_NONE = {
    _LOOSE: "Every finding is in a problem.",
    _OWN: "This problem has no findings. Add some that are not yet in a problem.",
    _SUSPECTS: "No finding since its fix is waiting to be sorted.",
}
_MARKS = {Status.RECURRED: "▲", Status.NOT_CHECKED: "?", Status.FIXED: "✓", Status.WONT_FIX: "–"}


class _Found(NamedTuple):
    problems: list[Progress]
    findings: list[MergedFinding]
    versions: list[str]
    worded: dict[int, Problem]  # the problems as they may be shown, by number
    detected: set[int]  # the numbers of those that have a detector


class ProblemsPage(Page):
    TITLE = "Problems"
    narrowed = countable = False

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self._found = _Found([], [], [], {}, set())
        self._listed: Sequence[MergedFinding] = []
        self._matching: Sequence[MergedFinding] = []  # of which the worst are listed
        self._wanted = 0  # the number of the problem to keep chosen
        columns = {"Id": 60, "Problem": 440, "Status": 130, "Findings": 80, "To read": 80}
        self.problems = plain_table(
            "Problems", columns | {"Fix in": 110, "Owner": 150, "Ticket": 0}
        )
        columns = {"Tag": 170, "Severity": 85, "Version": 90, "The user said": 340}
        columns |= {"Marked words, or the reply": 420, "What they needed": 0}
        self.findings = plain_table("Findings", columns)
        self.findings.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.which = Choice(
            "Findings to list", ((name, name) for name in (_LOOSE, _OWN, _SUSPECTS))
        )
        self.tag = Choice("Tag")
        self._none = label("None yet. Select findings below, and make them a new problem.", "muted")
        self.hint = label(kind="muted", wrap=True)
        self.about = Line("muted")
        self.evidence = label(wrap=True)
        self.read = button("Read likely recurrence&s", self._read)
        self.edit = button("E&dit…", self._edit)
        self.detector = button("", self._make_detector)
        self.detector.setToolTip("Looks for this fault in every scan")
        self._ticket = button("Open ticket", lambda: QDesktopServices.openUrl(self._link))
        self.new = button("New &problem…", self._create)
        self.add = button("", partial(self._move, into=True))
        self.remove = button("&Take out", partial(self._move, into=False))
        export = context.export
        top = row(
            label("Problems", "heading"),
            self._none,
            STRETCH,
            self.edit,
            self.detector,
            self._ticket,
            button("Fix checklist…", partial(export, "checklist")),
            button("For an issue tracker…", partial(export, "jira")),
        )
        choices = label("Findings", "heading"), self.which, self.tag
        in_review = button("&List in Review", self._list_in_review)
        in_review.setToolTip("From there you can send them to a colleague")
        middle = row(*choices, in_review, STRETCH, self.new, self.add, self.remove)
        chosen = row(column(self.evidence, self.about, spacing=2), self.read)
        chosen.setStretch(0, 1)
        layout = column(top, self.problems, chosen, middle, self.findings, self.hint, margin=20)
        layout.setStretchFactor(self.problems, 2)
        layout.setStretchFactor(self.findings, 3)
        self.setLayout(layout)

        for choice in (self.which, self.tag):
            choice.setMinimumContentsLength(20)
            choice.activated.connect(lambda: self._list())
        self.problems.currentItemChanged.connect(lambda: self._chosen_changed())
        self.problems.itemActivated.connect(lambda: self._edit())
        self.findings.itemSelectionChanged.connect(self._enable)
        self.findings.itemActivated.connect(self._open)
        self._enable()

    @property
    def _chosen(self) -> Progress | None:
        return next((p for p in self._found.problems if p.problem.number == self._wanted), None)

    @property
    def _selected(self) -> list[MergedFinding]:
        return [
            self._listed[index.row()] for index in self.findings.selectionModel().selectedRows()
        ]

    @property
    def _link(self) -> QUrl:
        return QUrl(self._chosen.problem.ticket if self._chosen else "")

    def query(self) -> Callable[[Charts], _Found]:
        masker = self.context.masker

        def find(_: Charts) -> _Found:
            refresh_recurrences(self.database)
            findings = problems.worst_first(problems.load_findings(self.database, Filter()))
            versions = load_releases(self.database).names[::-1]
            listed = problems.progress(self.database, findings)
            worded = problems.shown(self.database, listed, masker)
            detected = {p.problem.number for p in listed if problems.detectors_of(self.database, p)}
            return _Found(listed, findings, versions[:50], worded, detected)

        return find

    def show_found(self, found: _Found) -> None:
        loose = {each.id for each in found.findings if each.problem is None}
        if self.which.value == _LOOSE and found.problems and not loose:
            self.which.value = _OWN
        elif self.which.value == _OWN and loose - {each.id for each in self._found.findings}:
            self.which.value = _LOOSE  # there are new ones to sort
        self._found = found
        self._none.setVisible(not found.problems)
        if found.problems and not self._chosen:
            self._wanted = found.problems[0].problem.number
        with QSignalBlocker(self.problems):
            self.problems.clear()
            for progress in found.problems:
                name = found.worded[progress.problem.number].name
                item = QTreeWidgetItem(self.problems, _problem_line(progress, name))
                if progress is self._chosen:
                    self.problems.setCurrentItem(item)
        self._list()

    def _chosen_changed(self) -> None:
        if (at := self.problems.currentIndex().row()) >= 0:
            self._wanted = self._found.problems[at].problem.number
        if self.which.value == _LOOSE:
            self._enable()
        else:
            self._list()

    def _list(self) -> None:
        chosen, context = self._chosen, self.context
        among = {
            _LOOSE: [found for found in self._found.findings if found.problem is None],
            _OWN: chosen.findings if chosen else (),
            _SUSPECTS: chosen.suspects if chosen else (),
        }[self.which.value]
        book, counts = context.session.codebook, Counter(found.tag for found in among)
        tags = ((f"{book.get(tag).name} ({count:,})", tag) for tag, count in counts.most_common())
        self.tag.offer([("Any tag", None), *tags])
        matching = [found for found in among if self.tag.value in (None, found.tag)]
        listed, showing, masker = matching[:_MOST_LISTED], context.showing, context.masker

        def lines() -> list[list[str]]:
            said = showing.lines(self.database, [found.conversation for found in listed])
            words = problems.words_shown(self.database, listed, masker)
            return [line(f, said[f.place], *its) for f, its in zip(listed, words, strict=True)]

        def line(found: MergedFinding, turn: Summary, quote: str, needed: str) -> list[str]:
            quote = quote and f"“{without_markup(quote).strip()}”"
            texts = ("", "") if turn.preview == COVERED else (quote or turn.reply, needed)
            return [
                book.get(found.tag).name + " (bulk)" * found.bulk,
                SEVERITIES[found.severity],
                str(masker.field("bot_version", found.version or "")),
                turn.preview,
                *(" ".join(text.split()) for text in texts),
            ]

        def arrived(found: list[list[str]]) -> None:
            self.findings.clear()
            self._listed, self._matching = listed, matching
            self.findings.addTopLevelItems([QTreeWidgetItem(line) for line in found])
            tell(self.hint, self._advice(len(matching)))
            self._enable()

        self.background.run(lines, arrived, key=self.findings)

    def _advice(self, matching: int) -> str:
        if not self._found.findings:
            return "There are no findings to group yet. Tag turns in the Review view first."
        if not matching:
            return _NONE[self.which.value]
        capped = f"The worst {_MOST_LISTED} of {matching:,}. " if matching > _MOST_LISTED else ""
        return f"{capped}{_ADVICE[self.which.value]} Enter opens one."

    def _enable(self) -> None:
        chosen, selected = self._chosen, self._selected
        self.edit.setEnabled(bool(chosen))
        self.detector.setEnabled(bool(chosen))
        has_one = self._wanted in self._found.detected
        self.detector.setText("Refine its detect&or…" if has_one else "Make a detect&or…")
        self._ticket.setEnabled(self._link.scheme() in ("http", "https"))
        self.add.setText(f"&Add to {chosen.problem.id if chosen else 'a problem'}")
        self.add.setEnabled(bool(chosen and selected) and self.which.value != _OWN)
        is_suspect = self.which.value == _SUSPECTS
        self.remove.setText("No&t this problem" if is_suspect else "&Take out")
        self.remove.setEnabled(any(found.problem or is_suspect for found in selected))
        self.read.setVisible(bool(chosen and chosen.to_read))
        tell(self.evidence, chosen.evidence() if chosen else "")
        worded = self._found.worded[chosen.problem.number] if chosen else Problem()
        self.about.setText(" ".join([worded.description, worded.fix and f"Fix: {worded.fix}"]))

    def _make_detector(self) -> None:
        if chosen := self._chosen:
            draft = partial(problems.draft_detector, self.database, chosen)
            self.background.run(draft, lambda made: self.context.detector_wanted.emit(*made))

    def _list_in_review(self) -> None:
        if findings := self._selected or self._matching:
            turns = Filter(turn_ids=tuple(found.opening_turn_id for found in findings))
            self.context.show_turns(turns, "Findings")

    def _read(self) -> None:
        if chosen := self._chosen:
            turns = recurrences.as_filter(chosen.to_read)
            self.context.show_turns(turns, f"Likely recurrences of {chosen.problem.id}")

    def _create(self) -> None:
        self._ask(Problem(), self._selected)

    def _edit(self) -> None:
        if self._chosen:
            self._ask(self._chosen.problem, ())

    def _ask(self, problem: Problem, findings: Sequence[MergedFinding]) -> None:
        dialog = ProblemDialog(self, self.database, problem, self._found.versions, findings)

        def saved() -> None:
            self._wanted = dialog.saved.number
            self.context.say(f"Saved · {dialog.saved.id}")
            self.background.run(partial(problems.doubt, self.database, dialog.saved), warn)

        def warn(doubt: str) -> None:
            if doubt:
                notify(self, doubt)

        dialog.accepted.connect(saved)
        present(dialog)

    def _move(self, *, into: bool) -> None:
        findings, problem = self._selected, self._chosen.problem if into and self._chosen else None

        def move() -> str:
            problems.group(self.database, findings, problem)
            where = f"added to {problem.id}" if problem else "left in no problem"
            return f"Saved · {counted(len(findings), 'finding')} {where}"

        self.save(move)

    def _open(self, item: QTreeWidgetItem) -> None:
        self.context.show_place(self._listed[self.findings.indexOfTopLevelItem(item)].place)


def _problem_line(progress: Progress, name: str) -> list[str]:
    problem = progress.problem
    status = f"{_MARKS.get(progress.status, '○')} {progress.status.capitalize()}"
    counts = f"{len(progress.findings):,}", f"{len(progress.unread) or ''}"
    return [problem.id, name, status, *counts, problem.fixed_in, problem.owner, problem.ticket]
