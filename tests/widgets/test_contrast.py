"""WCAG 2 at level AA: 4.5 to 1 for text, and 3 to 1 for a field's outline or a chart's mark."""

import re
from dataclasses import asdict
from itertools import product
from string import Template

import pytest
from PySide6.QtGui import QColor

from affreview.bundled import RESOURCES
from affreview.emotions import EMOTIONS, FAMILIES
from affreview.widgets import theme

INKS = "text", "muted", "accent", "risk", "misread", "mixed", "fine"
GROUNDS = "window", "surface", "focus", "user_bubble", "bot_bubble"


def luminance(colour):
    channels = QColor(colour).getRgbF()[:3]
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def contrast(one, other):
    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def over(wash, ground):
    pairs = zip(wash.getRgbF()[:3], QColor(ground).getRgbF()[:3], strict=True)
    return QColor.fromRgbF(*(top * wash.alphaF() + low * (1 - wash.alphaF()) for top, low in pairs))


@pytest.fixture(params=[theme.LIGHT, theme.DARK], ids=["light", "dark"])
def colours(request, monkeypatch):
    monkeypatch.setattr(theme, "_applied", request.param)
    return asdict(request.param)


def test_the_formula_gives_the_published_ratios():
    assert contrast("black", "white") == pytest.approx(21)
    assert contrast("#767676", "white") > 4.5 > contrast("#777777", "white")


def test_every_ink_can_be_read_on_every_ground(colours):
    pairs = [*product(INKS, GROUNDS), *product(["on_accent"], ["accent", "misread"])]
    assert [pair for pair in pairs if contrast(*map(colours.get, pair)) < 4.5] == []


def test_words_can_be_read_through_the_wash_of_any_feeling(colours):
    for emotion, ground in product(EMOTIONS, ("user_bubble", "bot_bubble")):
        assert contrast(colours["text"], over(theme.emotion_wash(emotion), colours[ground])) >= 4.5


def test_outlines_and_the_timelines_dots_stand_out(colours):
    marks = [colours["edge"], *map(theme.family_colour, FAMILIES)]
    for mark, ground in product(marks, ("window", "surface", "focus")):
        assert contrast(mark, colours[ground]) >= 3, (QColor(mark).name(), ground)


def test_every_rule_of_the_style_sheet_that_sets_both_colours(colours):
    sheet = Template((RESOURCES / "window.qss").read_text(encoding="utf-8"))
    rules = re.findall(r"(.+)\{([^}]+)\}", sheet.substitute(colours, icons=""))
    checked = 0
    for selector, rule in rules:
        ink, ground = (re.search(rf"\s{name}: (#\w+)", rule) for name in ("color", "background"))
        if ink and ground and ":disabled" not in selector:
            assert contrast(ink[1], ground[1]) >= 4.5, selector
            checked += 1
    assert checked > 5
