import os
from pathlib import Path

import pytest
from hypothesis import settings

from affreview.workspace.database import Database

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public logs and labelled data that sits beside a checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public logs and data are not beside this checkout")
    return folder


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keeps settings, the demo and new workspaces out of the real home folder."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setattr(Path, "home", lambda: home)
    for kind in ("config", "data"):
        monkeypatch.setattr(f"platformdirs.user_{kind}_path", lambda *_, k=kind, **__: home / k)
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "share"))  # for commands in other processes
    return home


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "test.affreview", create=True) as opened:
        yield opened
