"""Reads the JSON files in which teams share their rules and detectors, and edit them by hand."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from affreview.errors import ReviewError

_LARGEST_FILE = 2**20  # bytes


@contextmanager
def reading(path: Path, kind: str) -> Iterator[Any]:
    """Yield the file's content. Whatever the block refuses is reported as a fault of the file."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)  # a pipe has no size
        if len(content) > _LARGEST_FILE:
            raise ReviewError("It is over 1 MB.")
        found = json.loads(content, object_pairs_hook=once_each)
        json.dumps(found, ensure_ascii=False).encode()  # the workspace holds only UTF-8
        yield found
    except OSError as error:
        raise ReviewError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ReviewError(f"{path.name} is not in UTF-8. Save it so, and try again.") from error
    except UnicodeEncodeError as error:
        raise ReviewError(f"A \\u escape in {path.name} is only half of a character.") from error
    except RecursionError as error:
        raise ReviewError(f"{path.name} is nested too deeply to be a {kind} file.") from error
    except json.JSONDecodeError as error:
        raise ReviewError(f"{path.name} is not valid JSON. {error}") from error
    except (ValueError, msgspec.ValidationError, ReviewError) as error:
        raise ReviewError(f"{path.name} is not a usable {kind} file. {error}") from error


def entries(content: Any, kind: str, version: int) -> list[Any]:
    """Return the list in a file such as `{"affreview_rules": 1, "rules": [...]}`."""
    if not isinstance(content, dict) or not isinstance(listed := content.get(kind), list):
        raise ReviewError(f'It has no list of "{kind}".')
    if (given := content.get(field := f"affreview_{kind}", version)) not in (version, str(version)):
        newer = " It is from a newer version of affreview." * str(given).isdigit()
        raise ReviewError(f'"{field}" must be {version}.{newer}')
    return listed


def once_each(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict, and refuse duplicate keys, which would silently replace a value."""
    if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise ReviewError(f"{twice[0]!r} is given twice in one place.")
    return dict(pairs)
