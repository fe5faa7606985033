import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from affreview.inference import catalogue, hardware
from affreview.inference.hardware import Build, Gpu, Machine
from affreview.scanning.ui.models_dialog import ModelsDialog
from affreview.widgets.dialogs import present
from affreview.widgets.focus import relay
from tests.inference.stand_ins import MODEL, UNPINNED, install, serving

ENTRY = catalogue.find(UNPINNED)
Key, ALT = Qt.Key, Qt.KeyboardModifier.AltModifier
GIB = 2**30


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with serving(monkeypatch) as served:
        yield served


class User:
    """Opens the dialog, and sends keys to whatever has the focus."""

    def __init__(self, qtbot):
        self.qtbot, self.window, self.chosen = qtbot, QWidget(), []
        qtbot.addWidget(self.window)
        self.window.show()

    def open(self, current=None):
        self.dialog = ModelsDialog(self.window, current, self.chosen.append)
        present(self.dialog)
        return self.turn_to(self.dialog)

    def turn_to(self, window):
        window.activateWindow()  # as a window manager would
        self.wait(lambda: QApplication.activeWindow() is window and not relay().busy)
        return window

    def press(self, *keys):
        for key in keys:
            self.qtbot.keyClick(QApplication.focusWidget(), key)

    def alt(self, key):
        self.qtbot.keyClick(QApplication.focusWidget(), key, ALT)

    def type(self, text):
        self.qtbot.keyClicks(QApplication.focusWidget(), text)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=20_000)

    def sees(self, status):
        self.wait(lambda: status in self.dialog.catalogue.list.currentItem().text(5))


@pytest.fixture
def user(qtbot, monkeypatch):
    card = Gpu("Some GPU", "CUDA", 8 * GIB)
    machine = Machine(16 * GIB, (card,), Build(("CUDA", "CPU"), (card,)))
    monkeypatch.setattr(hardware, "detect", lambda: machine)
    return User(qtbot)


def test_opening_shows_what_fits_and_fetches_nothing(user, hub):
    page = user.open().catalogue
    user.wait(lambda: "Some GPU" in page.computer.text())
    fits = [page.list.topLevelItem(row).text(4) for row in (1, 2, 4)]
    assert fits == ["Fits the GPU", "Fits in RAM", "Likely too large"]
    assert "We have not measured" in page.about.text()
    user.press(Key.Key_Return)
    assert "downloaded first" in user.dialog.problem.text()
    assert not user.chosen and not hub.asked


def test_download_pause_resume_and_use(user, hub):
    hub.stall_at = len(MODEL) // 2
    user.open()
    user.press(Key.Key_Down, Key.Key_Down, Key.Key_Tab, Key.Key_Return)
    user.sees("Downloading")
    user.wait(lambda: ENTRY.fetched)
    user.press(Key.Key_Space)
    hub.go_on.set()
    user.sees("Paused")
    kept = ENTRY.fetched
    user.alt(Key.Key_R)
    user.sees("Installed")
    user.press(Key.Key_Return)
    assert user.chosen == [str(ENTRY.path)]
    assert hub.starts == [0, kept]


def test_a_download_outlasts_the_dialog(user, hub):
    hub.stall_at = len(MODEL) // 2
    user.open(UNPINNED)
    user.alt(Key.Key_D)
    user.sees("Downloading")
    with user.qtbot.waitSignal(user.dialog.destroyed):
        user.press(Key.Key_Escape)
    assert user.open().catalogue.entry == ENTRY
    user.sees("Downloading")
    hub.go_on.set()
    user.sees("Installed")
    assert hub.starts == [0] and not user.chosen


def test_a_failure_is_shown_and_can_be_tried_again(user, hub):
    hub.status = 503
    page = user.open(UNPINNED).catalogue
    user.alt(Key.Key_D)
    user.wait(lambda: "status 503" in page.failure.text())
    hub.status = None
    user.alt(Key.Key_D)
    user.sees("✓")
    assert not page.failure.text()


def test_removing_asks_first(user):
    dialog = user.open(str(install(ENTRY).path))
    for answer in (lambda: user.press(Key.Key_Return), lambda: user.alt(Key.Key_D)):
        assert ENTRY.installed
        user.alt(Key.Key_M)
        user.wait(lambda: dialog.findChild(QMessageBox))
        box = user.turn_to(dialog.findChild(QMessageBox))
        with user.qtbot.waitSignal(box.finished):
            answer()
        user.turn_to(dialog)
        user.wait(lambda: not dialog.findChild(QMessageBox))
    user.sees("Not installed")
    assert not ENTRY.installed


def test_a_file_is_checked_before_it_is_chosen(user, tmp_path):
    file = tmp_path / "mine.gguf"
    file.write_text("not a model")
    dialog = user.open()
    user.alt(Key.Key_F)
    user.type(str(file))
    user.press(Key.Key_Return)
    assert "not a GGUF" in dialog.problem.text()
    file.write_bytes(MODEL)
    user.press(Key.Key_Return)
    assert user.chosen == [str(file)]


@pytest.mark.parametrize(("name", "suffix"), [("", ""), ("gemma4:12b", "#gemma4:12b")])
def test_a_server_needs_the_warning_ticked(user, name, suffix):
    dialog = user.open()
    user.alt(Key.Key_S)
    user.press(Key.Key_Return)
    assert "address" in dialog.problem.text()
    user.type("http://judge.example/v1")
    user.press(Key.Key_Tab)
    user.type(name)
    user.press(Key.Key_Return)
    assert "go to judge.example" in dialog.server.warning.text()
    assert "Tick the box" in dialog.problem.text() and not user.chosen
    user.press(Key.Key_Tab, Key.Key_Space, Key.Key_Return)
    assert user.chosen == [f"http://judge.example/v1{suffix}"]


def test_agreement_does_not_carry_over_to_another_address(user):
    page = user.open("https://judge.example#big").server
    assert (page.address.text(), page.name.text()) == ("https://judge.example", "big")
    user.press(Key.Key_Tab, Key.Key_Tab, Key.Key_Space)
    assert page.agreed.isChecked()
    user.alt(Key.Key_A)
    user.press(Key.Key_End, Key.Key_S, Key.Key_Return)
    assert not page.agreed.isChecked() and not user.chosen
