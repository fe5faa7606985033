"""Erasure rewrites a workspace's own backups wherever it goes, and never those of a copy."""

import shutil

import duckdb
import pytest

from affreview.errors import WorkspaceError
from affreview.privacy import service
from affreview.privacy.backups import back_up, restore
from affreview.privacy.service import Selection
from affreview.workspace import backups
from affreview.workspace.database import Database
from tests.support import chat, take


@pytest.fixture
def team(tmp_path):
    """A workspace with a backup in its usual folder, one beside it and one on another drive."""
    (tmp_path / "drive").mkdir()
    with Database(tmp_path / "work" / "team.affreview", create=True) as database:
        take(database, chat("7", "I am lost", "Cheer up"), chat("8", "Hours?", "Nine to five"))
        for name in ("work/team backups/usual", "work/beside", "drive/far"):
            (path := tmp_path / f"{name}.affbackup").parent.mkdir(exist_ok=True)
            back_up(database, path)
    return database.path


@pytest.fixture(params=["stamped", "as 0.1.0 made them"])
def either(request, team, tmp_path):
    if request.param != "stamped":
        for file in (team, *tmp_path.rglob("*.affbackup")):
            with duckdb.connect(file) as connection:
                connection.execute("DELETE FROM lineage")
    return team


def own(workspace):
    with Database(workspace) as database:
        return {path.stem: path for path in backups.survey(database).own}


ALL = {"usual", "beside", "far"}


def test_no_copy_owns_the_originals_backups(either, tmp_path):
    for name in ("work/copy.affreview", "work/team.old", "drive/team.affreview", "c.affreview"):
        assert own(shutil.copy(either, tmp_path / name)) == {}, name
    assert own(either).keys() == ALL
    either.rename(either.with_name("renamed.affreview"))
    assert own(tmp_path / "work/copy.affreview") == own(tmp_path / "drive/team.affreview") == {}


def test_a_copied_folder_owns_the_copies_in_it(either, tmp_path):
    twin = shutil.copytree(either.parent, tmp_path / "twin")
    found = own(twin / either.name)
    assert found.keys() == {"usual", "beside"}
    assert all(path.is_relative_to(twin) for path in found.values())


def test_a_renamed_or_moved_workspace_keeps_those_beside_it(either, tmp_path):
    renamed = either.rename(either.with_name("study.affreview"))
    assert "usual" in own(renamed)
    shutil.copytree(either.parent, tmp_path / "other disk")
    shutil.rmtree(either.parent)
    assert own(tmp_path / "other disk" / renamed.name).keys() == {"usual", "beside"}


def test_a_workspace_keeps_them_all_through_erasures_restores_and_moves(team, tmp_path):
    renamed = team.rename(team.with_name("study.affreview"))
    assert len(service.erase(renamed, Selection("7")).backups) == 3
    moved = renamed.rename(tmp_path / "moved.affreview")
    restore(moved, tmp_path / "drive/far.affbackup")
    assert own(moved.rename(tmp_path / "again.affreview")).keys() > ALL


def test_erasing_in_a_copy_changes_only_its_own_and_names_each_file_first(team, tmp_path):
    copy = shutil.copy(team, team.with_name("copy.affreview"))
    originals = {path: path.read_bytes() for path in tmp_path.rglob("*.affbackup")}
    with Database(copy) as database:
        made = back_up(database, backups.folder_of(team))
        with pytest.raises(WorkspaceError, match="another copy"):
            back_up(database, tmp_path / "drive/far.affbackup")
        named = "\n".join(service.forecast(database, Selection("7")).files)
    rewritten, left = named.split("left as they are")
    assert str(made) in rewritten and all(str(path) in left for path in originals)

    outcome = service.erase(copy, Selection("7"))
    assert outcome.backups == [made] and own(team).keys() == ALL
    assert {each.where for each in outcome.leftovers} >= set(map(str, originals))
    assert {path: path.read_bytes() for path in originals} == originals


def test_a_backup_restored_under_a_new_name_is_a_copy_until_given_the_backup(either, tmp_path):
    far, fork = tmp_path / "drive/far.affbackup", tmp_path / "fork.affreview"
    restore(fork, far)
    assert own(fork) == {}
    backups.folder_of(fork).mkdir()
    far.rename(backups.folder_of(fork) / far.name)
    assert own(fork).keys() == {"far"}
