import gc
import shutil
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from affreview.records import Flag, Phrase, Reason, Span
from affreview.ui.window import MainWindow
from affreview.workspace import conversations
from affreview.workspace.database import Database
from tests.support import chat, score, take
from tests.ui.driving import settled


@pytest.fixture(autouse=True)
def _no_pause_after_a_dialog(monkeypatch):
    monkeypatch.setattr("affreview.ui.type_ahead._PAUSE_MS", 0)


@pytest.fixture
def window(qtbot, monkeypatch):
    """The real window. Closing it must leave no thread or other window behind."""
    threads = set(threading.enumerate())
    monkeypatch.setattr("affreview.ui.review.view._SETTLE_MS", 0)  # which every test would wait out
    gc.disable()  # as in the app, Qt objects are collected on this thread alone
    gc.collect(1)  # what the last test left. The oldest generation holds the libraries, and is slow
    made = MainWindow()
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
