"""Matches typed names to names from the logs, ignoring case and separators."""

import re
from collections.abc import Collection


def plain(name: str) -> str:
    """Lower-case a name, and separate its words with single spaces."""
    return " ".join(re.split(r"[\s_–-]+", name.casefold())).strip()


def meant(typed: str, names: Collection[str]) -> str | None:
    """Return the one name that matches exactly, or loosely, or by its end (v3 for coach-v3)."""
    if typed in names:
        return typed
    wanted = plain(typed)
    endings = f" {wanted}", f" v{wanted}"
    alike = [name for name in names if plain(name) == wanted]
    alike = alike or [name for name in names if f" {plain(name)}".endswith(endings)]
    return alike[0] if len(alike) == 1 else None
