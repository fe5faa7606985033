"""Files that are tables of one export, and mean something only when they are read together.

Langfuse writes a turn's trace, its model calls and the user's rating to three different files.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

_TABLE = "(traces|observations|scores|manifests)(?:_v\\d)?"
_FOLDER = re.compile(_TABLE)
_FILE = re.compile(rf"(?:^|[-_ ]){_TABLE}[-_ .]", re.IGNORECASE)


def exports_among(files: Iterable[PurePath]) -> dict[PurePath, list[PurePath]]:
    """Group relative paths into multi-table exports, keyed by each export's folder."""
    tables: defaultdict[PurePath, dict[PurePath, str]] = defaultdict(dict)
    for file in files:
        if file.suffix.lower() == ".zip":
            continue
        folder = next((one for one in file.parents if _FOLDER.fullmatch(one.name)), None)
        if found := _FOLDER.fullmatch(folder.name) if folder else _FILE.search(file.name):
            tables[(folder or file).parent][file] = found[1].lower()
    return {
        root: list(kinds)
        for root, kinds in tables.items()
        if len(named := set(kinds.values())) > 1 or (named == {"observations"} and len(kinds) > 1)
    }


def is_manifest(file: PurePath) -> bool:
    return any(folder.name == "manifests" for folder in file.parents)
