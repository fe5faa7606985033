"""Every reviewer's findings on the conversation, each leading to its words."""

from __future__ import annotations

from collections.abc import Collection

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from affreview.records import SEVERITIES
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import column, label, plain_list
from affreview.workspace.codebook import title
from affreview.workspace.event_types import Finding
from affreview.workspace.view_model import ConversationViewModel
from affreview.workspace.view_model_showing import COVERED


class FindingsPanel(QWidget):
    turn_wanted = Signal(int)
    spans_wanted = Signal(object)

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._findings: list[Finding] = []
        self._summary = label(kind="muted", wrap=True)
        self.list = plain_list("Findings", spacing=3)
        self.setLayout(column(self._summary, self.list, margin=10))
        self.setFocusProxy(self.list)
        self.list.currentRowChanged.connect(self._point_at)

    def show_sheet(self, sheet: ConversationViewModel, covered: Collection[str]) -> None:
        """`covered` are the ids of the turns whose words must not be quoted."""
        self._sheet, self._covered = sheet, covered
        conversation, work = sheet.conversation, sheet.work
        counted = work.adjudicated_findings(conversation, self._context.session.codebook.merges)
        self._findings = list({each.id: each for each in (*work.findings, *counted)}.values())
        kept = {finding.id for finding in counted}
        read = sum(bool(work.verdict(turn)) for turn in conversation.turns)
        nothing = "" if self._findings else " No one has tagged anything here."
        self._summary.setText(
            f"Turns with a verdict: {read} of {len(conversation.turns)}.{nothing}"
        )
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([self._words(sheet, f, f.id in kept) for f in self._findings])

    def _words(self, sheet: ConversationViewModel, finding: Finding, stands: bool) -> str:
        tag = title(self._context.session.codebook.get(finding.tag))
        how = " · in bulk" * finding.bulk + " · rejected in adjudication" * (not stands)
        covered = any(turn.id in self._covered for turn in finding.rests_on(sheet.conversation))
        details = (
            *(f"“{quote}”" for quote in sheet.quotes(finding)),
            finding.needed and f"Needed: {sheet.masker.text(finding.needed)}",
            finding.note and f"Note: {sheet.masker.text(finding.note)}",
        )
        lines = (
            f"{tag}, {SEVERITIES[finding.severity]}",
            f"{sheet.extent_of(finding).capitalize()} · {finding.reviewer}{how}",
            sheet.change_notice(finding),
            *([COVERED] if covered and any(details) else details),
        )
        return "\n".join(line[:600] for line in lines if line)

    def _point_at(self, at: int) -> None:
        finding = self._findings[at]
        if turns := finding.turns(self._sheet.conversation):
            self.turn_wanted.emit(turns[0].number)
        if finding.spans:
            self.spans_wanted.emit(finding.spans)
            self.list.setFocus()
