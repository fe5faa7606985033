"""Names from the logs, as people type them."""

import re
from collections.abc import Collection


def plain(name: str) -> str:
    """Without case, and with one way to part its words."""
    return " ".join(re.split(r"[\s_–-]+", name.casefold())).strip()


def meant(typed: str, names: Collection[str]) -> str | None:
    """The one name that is written so, or else spelt so, or else ends so, as coach-v3 in v3."""
    if typed in names:
        return typed
    wanted = plain(typed)
    endings = f" {wanted}", f" v{wanted}"
    alike = [name for name in names if plain(name) == wanted]
    alike = alike or [name for name in names if f" {plain(name)}".endswith(endings)]
    return alike[0] if len(alike) == 1 else None
