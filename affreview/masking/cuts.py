"""Text with stretches replaced, and the way between its offsets and those of the stored text."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple


class Cut(NamedTuple):
    """A stretch of text to hide, and the kind of detail that it holds."""

    start: int
    end: int
    kind: str


def merged(text: str, cuts: Iterable[Cut]) -> list[Cut]:
    """In order and apart. Cuts that overlap become one, and so do the words of one name."""
    apart: list[Cut] = []
    for cut in sorted(cuts, key=lambda cut: (cut.start, -cut.end)):
        last = apart[-1] if apart else None
        if last and (
            cut.start < last.end
            or (cut.kind == last.kind == "name" and text[last.end : cut.start] == " ")
        ):
            apart[-1] = last._replace(end=max(last.end, cut.end))
        else:
            apart.append(cut)
    return apart


class Masked:
    """Offsets are in code points. One inside a replaced stretch goes to that stretch's start."""

    def __init__(self, stored: str, cuts: Iterable[Cut] = ()) -> None:
        self.cuts = merged(stored, cuts)
        # Kept and replaced pieces alternate, and each list has the offsets at which they meet.
        self._stored = [0, *(edge for cut in self.cuts for edge in cut[:2]), len(stored)]
        pieces = [stored[: self._stored[1]]]
        for cut, following in zip(self.cuts, self._stored[3::2], strict=True):
            pieces += f"[{cut.kind}]", stored[cut.end : following]
        self._shown = list(accumulate(map(len, pieces), initial=0))
        self.text = "".join(pieces)

    def to_shown(self, offset: int) -> int:
        return _carried(offset, self._stored, self._shown)

    def to_stored(self, offset: int) -> int:
        return _carried(offset, self._shown, self._stored)

    def span_shown(self, start: int, end: int) -> tuple[int, int]:
        """A stored span in the masked text, widened to take in any placeholder that it touches."""
        return self.to_shown(start), _carried(end, self._stored, self._shown, closing=True)

    def span_stored(self, start: int, end: int) -> tuple[int, int]:
        return self.to_stored(start), _carried(end, self._shown, self._stored, closing=True)


def _carried(offset: int, edges: list[int], others: list[int], *, closing: bool = False) -> int:
    if offset >= edges[-1]:
        return others[-1]
    piece = bisect_right(edges, max(offset, 0)) - 1
    within = max(offset, 0) - edges[piece]
    if piece % 2 == 0:
        return others[piece] + within
    return others[piece + 1] if closing and within else others[piece]
