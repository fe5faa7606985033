"""Where the files that ship with the app are."""

import sys
from pathlib import Path

IN_BUNDLE: bool = getattr(sys, "frozen", False)
"""Whether this is the desktop bundle, which has no pip and takes no extras."""

_PACKAGE = Path(__file__).parent
# A wheel or a bundle has these folders inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent

RESOURCES = _ROOT / "resources"
SAMPLE_LOGS = _ROOT / "sample_logs"
