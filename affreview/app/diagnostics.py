"""Crash reports that are safe to send: they say where an error happened, but hold no data.

An exception's message, its notes and its variables can all quote a log, so none of them is read.
"""

import platform
import traceback
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from affreview.user import data_folder

_PACKAGES = "affreview", "duckdb", "llama-cpp-python", "numpy", "pyarrow", "PySide6-Essentials"
_FRAMES_KEPT = 60  # the innermost, of each error
_REPORTS_KEPT = 20

APOLOGY = "affreview met an error that it did not expect. Work that was shown as saved is safe."


def describe(error: BaseException) -> str:
    """Save a report, and return a plain message that says where it is."""
    text = report(error)
    if path := save(text):
        return f"{APOLOGY} A report with no message text in it is at {path}"
    return f"{APOLOGY} This report has no message text in it:\n\n{text}"


def report(error: BaseException) -> str:
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    versions = [f"Python {platform.python_version()} on {system}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return "\n".join([trace(error), "", *versions]) + "\n"


def trace(error: BaseException) -> str:
    """Format a traceback that is the same for the same fault, whatever the data."""
    return "\n".join(_lines(error, set()))


def save(text: str) -> Path | None:
    """Save a report and return its path. Return None, and never raise, if it cannot be written."""
    folder = data_folder() / "reports"
    path = folder / f"error-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.txt"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        for old in sorted(folder.glob("error-*.txt"))[:-_REPORTS_KEPT]:
            old.unlink()
    except OSError:
        return None
    return path


def _lines(error: BaseException, told: set[int]) -> Iterator[str]:
    told.add(id(error))
    code = f" (errno {error.errno})" if isinstance(error, OSError) and error.errno else ""
    yield f"{type(error).__module__}.{type(error).__qualname__}{code}"
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-_FRAMES_KEPT:]:
        # The module's name and not its file's, which has the user's name in it.
        yield f"  {frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_qualname}"
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (*grouped, error.__cause__ or error.__context__):
        if cause and id(cause) not in told:
            yield "Caused by"
            yield from _lines(cause, told)
