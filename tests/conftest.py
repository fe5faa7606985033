import gc
import os
import shutil
import signal
import tempfile
import threading
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from affreview.app.window import MainWindow
from affreview.importing.service import import_logs
from affreview.records import Flag, Phrase, Reason, Span
from affreview.workspace import conversations, storage
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.driving import settled
from tests.support import chat, score, take, write_log
from tests.surveying import surveyed_workspace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# Containers often set this, and every process that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell's background job ignores Ctrl+C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every library and every test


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
    # Not `mktemp`, which lists the folders of all earlier tests to find a free number.
    (homes := tmp_path_factory.getbasetemp() / "homes").mkdir(exist_ok=True)
    home = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setattr(Path, "home", lambda: home)
    for kind in ("config", "data"):
        monkeypatch.setattr(f"platformdirs.user_{kind}_path", lambda *_, k=kind, **__: home / k)
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "share"))  # for commands in other processes
    return home


@pytest.fixture(scope="session")
def _empty(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "empty.affreview"
    Database(path, create=True).close()
    return path


@pytest.fixture
def database(tmp_path, _empty):
    """A new workspace. Its file is a copy, since making the tables takes longer than most tests."""

    def copied(path):
        shutil.copy(_empty, path)
        return storage.Inspection(storage.FORMAT)

    with patch.object(storage, "create", copied):
        opened = Database(tmp_path / "test.affreview", create=True)
    with opened:
        yield opened


@pytest.fixture
def bring(database, tmp_path):
    """Import conversations from a new file, and give the import's number."""
    names = count()

    def bring(*logged, source=None):
        log = write_log(tmp_path / f"{next(names)}.jsonl", *logged)
        return import_logs(database, [log], source=source).id

    return bring


@pytest.fixture
def conversation(database):
    take(database, chat("a", "I 😀 am glad and sad", "Great!", "No", "Sorry", "Bye", "Bye now"))
    return conversations.find(database, "a")


@pytest.fixture
def session(database):
    return ReviewSession(database, "qa", flags_visible=True)


@pytest.fixture
def add(session, conversation):
    """Save a finding on some turns, by their numbers."""

    def add(name, *numbers, spans=()):
        turns = [conversation.turn(number) for number in numbers]
        finding = session.draft(conversation, session.codebook.named(name), turns, spans)
        session.save_finding(conversation, finding)
        return finding

    return add


@pytest.fixture
def short_check(monkeypatch):
    """Cuts a judge's quick check to its first 16 cases, which have every kind of answer."""
    from affreview.inference.judge import checking

    trials = checking.check_trials()[:16]
    monkeypatch.setattr(checking, "check_trials", lambda: trials)


@pytest.fixture
def surveyed(tmp_path):
    with Database(surveyed_workspace(tmp_path)) as database:
        yield database


@pytest.fixture(autouse=True)
def _no_pause_after_a_dialog(monkeypatch):
    monkeypatch.setattr("affreview.widgets.focus._PAUSE_MS", 0)


@pytest.fixture
def window(qtbot, monkeypatch):
    """The real window. Closing it must leave no thread or other window behind."""
    threads = set(threading.enumerate())
    monkeypatch.setattr("affreview.review.ui.view._SETTLE_MS", 0)  # which every test would wait out
    gc.disable()  # as in the app, Qt objects are collected on this thread alone
    gc.collect(1)  # what the last test left. The oldest generation holds the libraries, and is slow
    made = MainWindow()
    made.settings.reviewer = "Reviewer"
    made.settings.judge_declined = True  # or each scan would end with a look at the hardware
    made.show()
    yield made
    made.close()
    made.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect(0)
    gc.enable()
    for thread in set(threading.enumerate()) - threads:
        thread.join(0 if thread.daemon else 30)  # some are told to stop, and are not waited for
        assert thread.daemon or not thread.is_alive()
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]


@pytest.fixture
def workspace(tmp_path, _made_once):
    """Three conversations with made-up scores. The batch is: risky 1, mixed 1, mixed 3."""
    return shutil.copy(_made_once, tmp_path / "team.affreview")


@pytest.fixture(scope="session")
def _made_once(tmp_path_factory):
    path = tmp_path_factory.mktemp("workspace") / "team.affreview"
    with Database(path, create=True) as database:
        take(
            database,
            chat(
                "mixed",
                ("system", "Be brief."),
                ("user", "😀 I got the job.\r\nI am terrified."),
                ("tool", "looked up the word terrified, and much more besides: 71 results"),
                ("assistant", "Congratulations!"),
                ("user", "Did you read it?"),
                ("assistant", "Yes."),
                ("user", "Forget it."),
                ("assistant", "Have a great day!"),
                bot="v2",
            ),
            chat("risky", "I see no way on.", "Try a walk.", bot="v1"),
            chat("plain", "<b>Hours</b> & <img src='x'>?", "Nine to five.", bot="<i>v1</i>"),
        )
        user = conversations.find(database, "mixed").messages[1].id
        glad, afraid = Span(user, 2, 16), Span(user, 18, 33)
        first = {
            "flags": [Flag.MISREAD, Flag.MIXED],
            "feelings": ["fear", "joy"],
            "emotions": {"fear": 0.9, "joy": 0.7},
            "phrases": [Phrase(glad, "joy"), Phrase(afraid, "fear")],
            "reasons": [Reason(Flag.MISREAD, "unanswered", "The fear goes unanswered", [afraid])],
        }
        score(database, "mixed", first, {}, {"flags": [Flag.MISREAD]})
        score(database, "risky", {"flags": [Flag.RISK]})
        score(database, "plain")
    return path


@pytest.fixture
def review(window, workspace):
    window.open_workspace(workspace)
    return settled(window)
