"""Charts as figures for a document, drawn by matplotlib."""

from __future__ import annotations

import io
import math
import re
import textwrap
import threading
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from affreview.documents.document import Figure
from affreview.stats.chart import Chart, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INKS = "#3556c9", "#1a7042", "#6f42c1", "#b3202c", "#1c2029"
_MUTED, _RULE = "#59606f", "#d8dbe3"
_MARKERS = "os^Dv"
_WIDTH = 6.8  # inches
_TITLE_LETTERS = 78  # that fit across it
_STYLE: Any = {
    "font.size": 8.5,
    # Text stays text, so that the PDF or the browser shapes it and finds fonts for any script.
    "svg.fonttype": "none",
    # matplotlib measures in the first, which is the widest. The last comes with Typst.
    "font.sans-serif": ["DejaVu Sans", "Segoe UI", "Helvetica Neue", "Libertinus Serif"],
    "svg.hashsalt": "affreview",
    "text.parse_math": False,  # labels come from logs
    "axes.labelcolor": _MUTED,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Typst finds a font for a single emoji in a figure, but not for one made of several characters.
_EMOJI = re.compile("(?:[\u2600-\u27bf\U0001f000-\U0001faff][\u200d\ufe0f]*)+")
_IN_COLOUR = r"""<tspan font-family="'Apple Color Emoji', 'Segoe UI Emoji', 'Noto Color Emoji',
    'DejaVu Sans', 'Libertinus Serif'">\g<0></tspan>"""
_drawing = threading.Lock()  # matplotlib's settings are global


def figure(*charts: Chart, caption: str = "") -> Figure:
    """Draw one chart, or two side by side. The default caption joins their titles and notes."""
    import matplotlib
    from matplotlib.figure import Figure as Canvas

    svg = io.StringIO()
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it only measures them
        canvas = Canvas((_WIDTH, max(map(_height, charts))), layout="constrained")
        for index, chart in enumerate(charts, 1):
            title = textwrap.fill(chart.title, _TITLE_LETTERS // len(charts))
            _draw(canvas.add_subplot(1, len(charts), index), replace(chart, title=title))
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        canvas.savefig(svg, format="svg", metadata=unsigned)
    titles = [f"{chart.title}." for chart in charts]
    notes = dict.fromkeys(chart.note for chart in charts if chart.note)
    marks = [mark.words for chart in charts for mark in chart.marks if mark.value is not None]
    drawn = _EMOJI.sub(_IN_COLOUR, _NOT_XML.sub("\ufffd", svg.getvalue()))
    return Figure(drawn[drawn.index("<svg") :], caption or " ".join([*titles, *notes]), marks)


def _height(chart: Chart) -> float:
    if chart.kind == "curve":
        return 1.8 + 0.3 * chart.is_keyed
    return 1.0 + len(chart.labels) * max(0.2, 0.1 * len(chart.series))


def _draw(axes: Axes, chart: Chart) -> None:
    upright = chart.kind == "curve"
    labels, values = (axes.xaxis, axes.yaxis) if upright else (axes.yaxis, axes.xaxis)
    count = len(chart.labels)
    # Dates such as Jan 2026 would run into each other along half a page.
    named = [(at, text.replace(" ", "\n") if upright else text) for at, text in chart.label_ticks()]
    for axis, ticks in ((labels, named), (values, chart.ticks())):
        axis.set_ticks([at for at, _ in ticks], [text for _, text in ticks])
    values.grid(color=_RULE, linewidth=0.6)
    labels.set_label_text(chart.label_title)
    values.set_label_text(chart.value_title)
    axes.tick_params(length=0)
    axes.set_title(chart.title)
    for index in range(len(chart.series)):
        _draw_series(axes, chart, index)

    low, high = chart.extent
    across, end = (low - (high - low) * 0.04, high + (high - low) * 0.04), max(count, 1) - 0.5
    axes.set_xlim((-0.5, end) if upright else across)
    axes.set_ylim(across if upright else (end, -0.5))
    if chart.is_keyed and axes.get_legend_handles_labels()[0]:
        axes.set_title(chart.title, pad=18)
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=len(chart.series),
            frameon=False,
            borderpad=0,
            borderaxespad=0.2,
            handlelength=1.2,
            columnspacing=1,
            fontsize=7.5,
        )


def _draw_series(axes: Axes, chart: Chart, index: int) -> None:
    def xy(places: list[float], values: list[float]) -> tuple[list[float], list[float]]:
        return (places, values) if chart.kind == "curve" else (values, places)

    series, placed = chart.series[index], chart.placed(index)
    ink = chart.ink(index, _INKS, _MUTED, "#ffffff")
    dashes = "--" if series.machine else "-"
    for at, mark in placed:
        if mark.low is not None and mark.high is not None:
            axes.plot(*xy([at, at], [mark.low, mark.high]), color=ink, linestyle=dashes)
        if mark.value is None:
            [x], [y] = xy([at], [0])
            across, along = ("center", "bottom") if chart.kind == "curve" else ("left", "center")
            axes.text(x, y, chart.unknown_sign, color=_MUTED, size=7, ha=across, va=along)
    places = [at for at, _ in placed]
    values = [math.nan if mark.value is None else mark.value for _, mark in placed]
    name = f" {shortened(series.name)}"  # matplotlib drops a name that starts with an underscore
    if chart.kind == "bars":
        look: dict[str, Any] = {"color": ink}
        if series.machine:
            look = {"fill": False, "hatch": "/////", "edgecolor": ink, "linewidth": 0.6}
        axes.barh(places, values, 0.85 * chart.thickness, label=name, **look)
        return
    axes.plot(
        *xy(places, values),
        color=ink,
        linewidth=0.8,
        linestyle=dashes if chart.kind == "curve" else "none",
        marker=_MARKERS[index % len(_MARKERS)],
        markersize=5,
        markerfacecolor="white" if series.machine else ink,
        label=name,
    )
