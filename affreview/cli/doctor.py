"""What `affreview doctor` looks at."""

import platform
from collections.abc import Iterator
from importlib import metadata

from affreview.errors import AffreviewError
from affreview.models.reading import Exchange
from affreview.models.worker import ScreenerWorker, screener_hash
from affreview.ui.preflight import check_desktop

_PACKAGES = ("affreview", "llama-cpp-python", "duckdb", "PySide6-Essentials")


def checks() -> Iterator[tuple[str, str, bool]]:
    """Each check's name, what it found, and whether the commands can work as things are."""
    yield "Python", f"{platform.python_version()} on {platform.platform()}", True
    for package in _PACKAGES:
        try:
            yield package, metadata.version(package), True
        except metadata.PackageNotFoundError:
            yield package, "is not installed. Run the set-up again.", False
    try:
        with ScreenerWorker() as worker:
            [reading] = worker.read([Exchange("Hello")])
        state = f"runs on {worker.device}" if reading else "crashes. Reinstall affreview."
        yield "Screener", f"{screener_hash()} {state}", reading is not None
    except AffreviewError as error:
        yield "Screener", str(error), False
    try:
        check_desktop()
        yield "Window", "can open", True
    except AffreviewError as error:
        yield "Window", str(error), True  # a server needs none
