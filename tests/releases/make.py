"""Saves this release's workspace and packs, which every later version must open.

python -m tests.releases.make

Run it as a version is released. The folder of an earlier release is never made again.
"""

import json
import lzma
import os
import shutil
import tempfile
import tomllib
from pathlib import Path
from unittest.mock import patch

from affreview.user import login_name
from affreview.workspace import storage, trail
from affreview.workspace.database import Database
from tests.releases import contents, story

_EMPTY = {
    *("unclosed", "rule_backlog"),  # only work that was cut short leaves rows
    *("outdated_imports", "read_before_upgrade", "unchecked_merges"),  # only 0.1.0's files do
}


def main():
    project = tomllib.loads((contents.FOLDER.parents[1] / "pyproject.toml").read_text())["project"]
    if (target := contents.FOLDER / project["version"]).exists():
        raise SystemExit(f"{target} has been made already. Raise the version first.")
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made).resolve()
        own = [str(folder), str(Path.home()), str(contents.FOLDER.parents[1]), login_name()]
        neutral = {"LOGNAME": "Lead", "XDG_DATA_HOME": made, "XDG_CONFIG_HOME": made}
        # Uncompressed, the file can be searched for its text. It also packs smaller.
        plain = {"force_compression": "uncompressed"}
        with patch.dict(os.environ, neutral), patch.dict(storage._SETTINGS, plain):
            path, team = story.tell(folder)
            workspaces = {
                contents.LEADS: _portable(path),
                contents.COLLEAGUES: _portable(folder / "pack.affreview"),
                contents.OF_A_LIST: _portable(folder / "list.affreview"),
            }
            _check(folder, workspaces.values(), own)
            expected = contents.of_all(path, team.returns["Second"])

        target.mkdir()
        for name, held in workspaces.items():
            (target / name).write_bytes(lzma.compress(held, preset=9))
        shutil.copyfile(team.packs["Second"], target / contents.ASSIGNED)
        shutil.copyfile(team.packs["Third"], target / contents.LISTED)
        shutil.copyfile(team.returns["Second"], target / contents.RETURNED)
        (target / contents.EXPECTED).write_bytes(lzma.compress(json.dumps(expected).encode()))
    print(f"Wrote {target}")


def _portable(path):
    """The workspace's bytes, with `/team` for the folder that it was made in."""
    with Database(path) as database:
        for table, column in database.rows(
            """SELECT table_name, column_name FROM duckdb_columns()
               WHERE NOT internal AND data_type IN ('VARCHAR', 'JSON')"""
        ):
            database.rows(
                f"""UPDATE {table} SET "{column}" = replace("{column}", ?, '/team')""",
                [str(path.parent)],
            )
        previous = ""
        for entry in list(trail.entries(database)):
            previous = trail.link(previous, *entry[:-1])
            database.rows("UPDATE trail SET hash = ? WHERE entry = ?", [previous, entry.entry])
        database.copy_to(fresh := path.with_suffix(".fresh"))
    return fresh.replace(path).read_bytes()


def _check(folder, workspaces, own):
    with Database(folder / "team.affreview") as lead, Database(folder / "list.affreview") as third:
        sizes = contents.sizes(third)
        empty = {name for name, rows in contents.sizes(lead).items() if not rows + sizes[name]}
    if empty - _EMPTY:
        raise SystemExit(f"The story leaves no rows in {', '.join(sorted(empty - _EMPTY))}.")
    if found := [words for words in own for held in workspaces if words.encode() in held]:
        raise SystemExit(f"A workspace tells of this machine: {found}")


if __name__ == "__main__":
    main()
