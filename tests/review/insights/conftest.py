import pytest

from affreview.workspace.database import Database
from tests.surveying import surveyed_workspace


@pytest.fixture
def surveyed(tmp_path):
    with Database(surveyed_workspace(tmp_path)) as database:
        yield database
