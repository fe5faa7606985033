"""Every reviewer's findings on the conversation, each leading to its words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from affreview.records import SEVERITIES
from affreview.review.codebook import title
from affreview.review.showing import COVERED
from affreview.review.view_model import ConversationViewModel
from affreview.ui.widgets import column, label, plain_list
from affreview.workspace.event_types import Finding

if TYPE_CHECKING:
    from affreview.ui.audit.desk import Desk


class FindingsPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._findings: list[Finding] = []
        self._summary = label(kind="muted", wrap=True)
        self.list = plain_list("Findings", spacing=3)
        self.setLayout(column(self._summary, self.list, margin=10))
        self.setFocusProxy(self.list)
        self.list.currentRowChanged.connect(self._point_at)

    def show_sheet(self, sheet: ConversationViewModel) -> None:
        conversation, work = sheet.conversation, sheet.work
        counted = work.adjudicated_findings(conversation, self._desk.page.session.codebook.merges)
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
        tag = title(self._desk.page.session.codebook.get(finding.tag))
        how = " · in bulk" * finding.bulk + " · rejected in adjudication" * (not stands)
        covered = any(map(self._desk.transcript.covers, finding.rests_on(sheet.conversation)))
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
        finding, desk = self._findings[at], self._desk
        if turns := finding.turns(desk.sheet.conversation):
            desk.go_to_turn(turns[0].number)
        if finding.spans:
            desk.transcript.point_at(finding.spans)
            self.list.setFocus()
