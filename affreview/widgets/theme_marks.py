"""Flags and verdicts as short coloured words, the same in the queue and the conversation."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from affreview.records import Flag, ScanStatus, Verdict
from affreview.widgets import theme

Mark = tuple[str, str]
"""Text and its colour."""

_GAP = 10


def of_machine(status: ScanStatus, flags: Sequence[Flag]) -> list[Mark]:
    if status in theme.STATUS_MARKS and not flags:
        return [(theme.STATUS_MARKS[status], theme.colours().muted)]
    return [(theme.FLAG_MARKS[flag], theme.flag_colour(flag)) for flag in Flag if flag in flags]


def of_verdict(verdict: Verdict | None) -> list[Mark]:
    return [(theme.VERDICT_MARKS[verdict], theme.verdict_colour(verdict))] if verdict else []


def paint(painter: QPainter, box: QRectF, marks: Sequence[Mark], *, right: bool = False) -> float:
    """Paint marks in a row from one side of a box, and return the width that they took."""
    widths = [painter.fontMetrics().horizontalAdvance(text) + _GAP for text, _ in marks]
    x = box.right() - sum(widths) + _GAP if right else box.left()
    for (text, colour), width in zip(marks, widths, strict=True):
        painter.setPen(QColor(colour))
        painter.drawText(
            QRectF(x, box.top(), width, box.height()), Qt.AlignmentFlag.AlignVCenter, text
        )
        x += width
    return sum(widths)
