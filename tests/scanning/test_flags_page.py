"""The manual's page on flags against the code."""

import re
from pathlib import Path

from affreview.emotions import FAMILIES, WITHOUT_FAMILY
from affreview.scanning.signals import SIGNALS

PAGE = (Path(__file__).parents[2] / "docs" / "flags.md").read_text(encoding="utf-8")


def test_each_flag_lists_its_signals():
    for flag, signals in SIGNALS.items():
        section = PAGE.partition(f"## {flag.title()}\n\n")[2].partition("\n\n")[0]
        listed = set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) - {"safety_response"}
        assert listed == {signal.__name__ for signal in signals}


def test_each_family_lists_its_emotions():
    for family, emotions in (FAMILIES | {"none": WITHOUT_FAMILY}).items():
        assert f"| {family} | {', '.join(emotions)} |" in PAGE
