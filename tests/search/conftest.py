import pytest

from affreview.workspace.database import Database
from tests import exploring


@pytest.fixture
def database(tmp_path):
    with Database(exploring.topics(tmp_path)) as opened:
        yield opened
