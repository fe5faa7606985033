"""Colours, light and dark, and the marks and words that go with them so colour is never alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from string import Template
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPalette, QStaticText, QTransform
from PySide6.QtWidgets import QApplication

from affreview.bundled import RESOURCES
from affreview.emotions import FAMILY_OF
from affreview.records import Assessment, Flag, RiskLevel, Role, ScanStatus, Verdict

if TYPE_CHECKING:
    from affreview.workspace.listing import Summary


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    border: str
    edge: str  # of a field, which must stand out as a rule between panes need not
    text: str
    muted: str
    disabled: str
    accent: str
    on_accent: str
    focus: str
    user_bubble: str
    bot_bubble: str
    risk: str
    risk_wash: str
    misread: str
    mixed: str
    fine: str


LIGHT = Colours(
    window="#f4f5f8",
    surface="#ffffff",
    border="#d8dbe3",
    edge="#808796",
    text="#1c2029",
    muted="#59606f",
    disabled="#aeb3bf",
    accent="#3556c9",
    on_accent="#ffffff",
    focus="#e9eefc",
    user_bubble="#ffffff",
    bot_bubble="#f4f5f8",
    risk="#b3202c",
    risk_wash="#fbe4e5",
    misread="#965000",
    mixed="#6f42c1",
    fine="#1a7042",
)
DARK = Colours(
    window="#1b1e25",
    surface="#14161b",
    border="#363b47",
    edge="#70788a",
    text="#e6e8ee",
    muted="#a3aab9",
    disabled="#565c6b",
    accent="#8ea8ff",
    on_accent="#10131a",
    focus="#212a44",
    user_bubble="#14161b",
    bot_bubble="#23272f",
    risk="#ff9098",
    risk_wash="#43222a",
    misread="#f2b565",
    mixed="#c6a8ff",
    fine="#74d3a0",
)

_FAMILY_COLOURS = {
    "positive": "#279560",
    "sadness": "#3f86e0",
    "fear": "#9a66e0",
    "anger": "#e2593f",
    "shame": "#d1579c",
    "confusion": "#a37f0a",
}
_NO_FAMILY = "#7f8696"

ROLE_NAMES = {
    Role.USER: "User",
    Role.ASSISTANT: "Bot",
    Role.AGENT: "Human agent",
    Role.SYSTEM: "System prompt",
    Role.TOOL: "Tool",
}
# A flag is worded as a guess and drawn as bare text. Only a person's answer has a filled label.
_FLAG_MARKS = {
    Flag.RISK: "▲ Possible risk",
    Flag.MISREAD: "● Possible misread",
    Flag.MIXED: "◆ Mixed feelings",
}
_LIKELY_RISK = "▲ Likely risk"
VERDICT_MARKS = {
    Verdict.FINE: "✓ Fine",
    Verdict.MISREAD: "✗ Misread",
    Verdict.OTHER_PROBLEM: "✗ Other problem",
    Verdict.UNSURE: "? Unsure",
}
STATUS_MARKS = {
    ScanStatus.NOT_SCANNED: "○ Not scanned",
    ScanStatus.OTHER_LANGUAGE: "○ Not screened",
    ScanStatus.FAILED: "○ Scan failed",
}
ESCALATED = "⚑ Escalated"
BROUGHT_IN = "● Like past misreads"
DETECTED = "■ {}?"
"""With the name of the detector that fires."""
BLIND = "◌ Flags hidden"
SAMPLED = "◌ Random sample"
SIMULATED = "◇ Simulated"

ZOOMS = (80, 90, 100, 110, 125, 150, 175, 200)
"""Sizes of the text that is read, in per cent."""


class _Changes(QObject):
    happened = Signal()


changes = _Changes()
"""Tells widgets that paint themselves of new colours or a new size of text."""

_applied = LIGHT
_zoom = 100


def colours() -> Colours:
    return _applied


def flag_colour(flag: Flag) -> str:
    return str(getattr(colours(), flag.value))


def verdict_colour(verdict: Verdict) -> str:
    others = {Verdict.FINE: colours().fine, Verdict.UNSURE: colours().muted}
    return others.get(verdict, colours().accent)


def family_colour(family: str | None, alpha: int = 255) -> QColor:
    colour = QColor(_FAMILY_COLOURS.get(family or "", _NO_FAMILY))
    colour.setAlpha(alpha)
    return colour


def emotion_wash(emotion: str) -> QColor:
    return family_colour(FAMILY_OF.get(emotion), alpha=80 if colours() is DARK else 56)


def system_is_dark() -> bool:
    return QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def reading_font(larger: float = 0) -> QFont:
    """The font for the logs' words and what is said about them, which follows the zoom."""
    font = QApplication.font()
    font.setPointSizeF((font.pointSizeF() + larger) * _zoom / 100)
    return font


def zoom(per_cent: int) -> None:
    global _zoom
    _zoom = per_cent
    changes.happened.emit()


def apply(*, dark: bool) -> None:
    global _applied
    chosen = _applied = DARK if dark else LIGHT
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.window), QColor(chosen.window))
    for colour, roles in (
        (chosen.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (chosen.surface, (role.Base, role.ToolTipBase)),
        (chosen.muted, (role.PlaceholderText,)),
        (chosen.accent, (role.Highlight, role.Link, role.Accent)),
        (chosen.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(chosen.disabled))

    app = QApplication.instance()
    assert isinstance(app, QApplication)
    sheet = Template((RESOURCES / "window.qss").read_text(encoding="utf-8"))
    app.setStyle("Fusion")
    app.setPalette(palette)
    app.setStyleSheet(sheet.substitute(asdict(chosen), icons=(RESOURCES / "icons").as_posix()))
    changes.happened.emit()


Mark = tuple[str, str]
"""Text and its colour."""

_GAP = 10
_AT_THE_END = Qt.TextElideMode.ElideRight


def flag_mark(flag: Flag, screened: Assessment | Summary) -> Mark:
    is_likely = flag is Flag.RISK and screened.risk_likely
    return _LIKELY_RISK if is_likely else _FLAG_MARKS[flag], flag_colour(flag)


def machine_marks(screened: Assessment | Summary, assessed: RiskLevel | None) -> list[Mark]:
    """Mark the machine's guesses. That of risk is left out once a person has assessed it."""
    flags = [flag for flag in screened.flags if not (assessed and flag is Flag.RISK)]
    if screened.status in STATUS_MARKS and not flags:
        return [(STATUS_MARKS[screened.status], colours().muted)]
    return [flag_mark(flag, screened) for flag in Flag if flag in flags]


def risk_marks(level: RiskLevel | None) -> list[Mark]:
    if level is RiskLevel.NONE:
        return [("△ No risk", colours().muted)]
    return [(f"▲ Confirmed: {level} risk", colours().risk)] if level else []


def verdict_marks(verdict: Verdict | None) -> list[Mark]:
    return [(VERDICT_MARKS[verdict], verdict_colour(verdict))] if verdict else []


def symbols(marks: Sequence[Mark]) -> list[Mark]:
    """The marks without their words, for where there is little room."""
    return [(text[0], colour) for text, colour in marks]


@lru_cache(maxsize=512)
def _laid_out(
    text: str, font: QFont, width: int | None = None, elide: Qt.TextElideMode = _AT_THE_END
) -> QStaticText:
    """One line, shortened to any `width`. Laying text out takes far longer than drawing it."""
    if width is not None:
        text = QFontMetrics(font).elidedText(text, elide, width)
    line = QStaticText(text)
    line.setTextFormat(Qt.TextFormat.PlainText)
    line.prepare(QTransform(), font)
    return line


def text_width(text: str, font: QFont) -> float:
    return _laid_out(text, font).size().width()


def paint_text(
    painter: QPainter,
    box: QRectF,
    text: str,
    colour: str,
    *,
    right: bool = False,
    elide: Qt.TextElideMode = _AT_THE_END,
) -> None:
    """Paint one line at one side of a box, shortened to fit."""
    line = _laid_out(text, painter.font(), int(box.width()), elide)
    size = line.size()
    left = box.right() - size.width() if right else box.left()
    painter.setPen(QColor(colour))
    painter.drawStaticText(QPointF(left, box.center().y() - size.height() / 2), line)


def fitted_marks(painter: QPainter, marks: Sequence[Mark], width: float) -> list[Mark]:
    """Drop the words of the last marks until all fit in a width. The first keeps its words."""
    font, fitted = painter.font(), list(marks)
    for worded in range(len(marks) - 1, 0, -1):
        if sum(text_width(text, font) + _GAP for text, _ in fitted) <= width:
            break
        fitted = [*marks[:worded], *symbols(marks[worded:])]
    return fitted


def paint_marks(
    painter: QPainter, box: QRectF, marks: Sequence[Mark], *, right: bool = False, gap: int = _GAP
) -> float:
    """Paint marks in a row from one side of a box, and return the width that they took."""
    font, middle = painter.font(), box.center().y()
    lines = [_laid_out(text, font) for text, _ in marks]
    sizes = [line.size() for line in lines]
    total = sum(size.width() + gap for size in sizes)
    x = box.right() - total + gap if right else box.left()
    for (_, colour), line, size in zip(marks, lines, sizes, strict=True):
        painter.setPen(QColor(colour))
        painter.drawStaticText(QPointF(x, middle - size.height() / 2), line)
        x += size.width() + gap
    return total


def paint_answers(
    painter: QPainter, box: QRectF, answers: Sequence[Mark], *, right: bool = False
) -> float:
    """Paint people's answers as filled labels from one side of a box. Return the width taken."""
    taken = 0
    for text, colour in answers:
        size = _laid_out(text, painter.font()).size()
        width, height = round(size.width()) + 12, round(size.height()) + 2
        left = box.right() - taken - width if right else box.left() + taken
        pill = QRectF(left, box.center().y() - height / 2, width, height)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(pill, 4, 4)
        paint_marks(painter, pill.adjusted(6, 0, 0, 0), [(text, colours().on_accent)])
        taken += width + 6
    return taken
