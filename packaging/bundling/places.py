"""Where the recipe's files are, and where it puts what it makes."""

import sys
import tomllib
from pathlib import Path

RECIPE = Path(__file__).parent
CHECKOUT = RECIPE.parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]

WORK = CHECKOUT / "build" / "bundle"
DIST = CHECKOUT / "dist"
BUNDLE = DIST / ("affreview.app" if sys.platform == "darwin" else "affreview")
