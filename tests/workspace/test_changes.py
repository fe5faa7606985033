import pytest

from affreview.workspace.changes import Changes, Topic
from affreview.workspace.database import Database
from tests.support import chat, take


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "team.affreview", create=True) as made:
        yield made


def test_a_write_is_announced_once_it_has_committed(database):
    heard = []
    database.changes.subscribe(lambda changes: heard.append((changes, database.last_row())))
    with pytest.raises(ZeroDivisionError), database.writing(Topic.SCORES):
        raise ZeroDivisionError
    take(database, chat("one", "Hello", "Hi"))
    assert heard == [(Changes(Topic.TURNS), 1)]


def test_a_long_job_announces_its_steps_again_even_if_it_fails(database):
    heard = []
    database.changes.subscribe(heard.append)
    with pytest.raises(ZeroDivisionError), database.changes.batch():
        for topic in (Topic.TURNS, Topic.REVIEW, Topic.SCORES):
            with database.writing(topic):
                pass
        raise ZeroDivisionError
    assert heard == [
        Changes(Topic.TURNS, partial=True),
        Changes(Topic.REVIEW),
        Changes(Topic.SCORES, partial=True),
        Changes(Topic.TURNS | Topic.SCORES),
    ]
