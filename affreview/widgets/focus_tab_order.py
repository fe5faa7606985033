"""Where Tab goes. Qt follows the order in which controls were made, and views are made late."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitterHandle, QWidget


def step(window: QWidget, *, forwards: bool) -> bool:
    """Focus the next control in reading order. False where there is none."""
    current = window.focusWidget()
    stops = [each for each in _within(window) if each is current or _takes_tab(each)]
    if not stops:
        return False
    if not forwards:
        stops.reverse()
    at = stops.index(current) + 1 if current in stops else 0
    reason = Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason
    stops[at % len(stops)].setFocus(reason)
    return True


def _takes_tab(widget: QWidget) -> bool:
    wants = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    return bool(wants) and widget.isEnabled() and not widget.focusProxy()


def _within(widget: QWidget) -> Iterator[QWidget]:
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    shown = (each for each in children if each.isVisible() and not each.isWindow())
    # A splitter's handle reaches over both its panes, and would hide the gap between them.
    for child in _as_read([each for each in shown if not isinstance(each, QSplitterHandle)]):
        yield child
        yield from _within(child)


def _as_read(siblings: list[QWidget]) -> list[QWidget]:
    """Cut into rows where a gap runs right across, or else into columns, and so on within each."""
    for start, size in ((QWidget.y, QWidget.height), (QWidget.x, QWidget.width)):
        bands: list[list[QWidget]] = []
        reached = 0
        for each in sorted(siblings, key=start):
            if not bands or start(each) >= reached:
                bands.append([])
            bands[-1].append(each)
            reached = max(reached, start(each) + size(each))
        if len(bands) > 1:
            return [each for band in bands for each in _as_read(band)]
    return sorted(siblings, key=QWidget.y)
