import hashlib

import pytest
from PySide6.QtWidgets import QMessageBox, QPushButton

from affreview.inference import hardware
from affreview.inference.hardware import Build, Gpu, Machine
from affreview.records import TurnRef
from affreview.scanning.judging import Choice
from affreview.workspace import judgements
from tests.driving import click, dialog, press, settled, until, write
from tests.inference.judge.miniatures import miniature
from tests.inference.stand_ins import serving
from tests.judges import scripted_server
from tests.scripted_judges import able

pytestmark = pytest.mark.usefixtures("short_check")


def test_a_judge_reads_suggests_tags_and_explains(window, review):
    def on_logs(prompt, topic):
        if "feeling that the reply never touches" in prompt or topic == "misread":
            return 0.9
        return 0.1

    with scripted_server(able(on_logs)) as url:
        window.settings.judge = url
        press("Ctrl+J")
        assert "will leave affreview" in dialog().problem.text()
        write("4")
        press("Tab", "Down", "Return")
        settled(window)
    assert window.page.status.job.text().startswith("The judge read 4 turns")
    assert "passed the quick check" in window.findChild(QMessageBox).text()
    window.findChild(QMessageBox).close()
    assert "Suggests: Missed emotion (1)" in review.inspector.about.toPlainText()

    with scripted_server(lambda _: 'It passes over "no way on" <b>entirely</b>.') as url:
        window.settings.judge = url
        press("Y")
        assert "<b>entirely</b>" in until(dialog().text.toPlainText)
    press("Esc", "9")
    assert review.conversation.view_model.work.findings[0].quotes == ["no way on"]


def test_with_no_judge_yet_the_models_dialog_comes_first(review):
    press("Ctrl+J")
    assert type(dialog()).__name__ == "ModelsDialog"
    press("Esc")


def test_it_reads_after_each_scan_only_once_ticked_and_its_reasons_stay_text(window, review):
    def on_logs(prompt, topic):
        if topic == "reason":
            return "It is <b>quite</b> plain to see."
        return 0.9 if topic == "risk" and "no way on" in prompt else 0.001

    def shown(conversation):
        window.page.context.show_place(TurnRef(conversation, 1))
        return settled(window).inspector.about.toPlainText()

    def scan():
        window.page.context.scan_wanted.emit()
        settled(window)
        return judgements.current(review.database)

    with scripted_server(able(on_logs)) as url:
        window.settings.judge, window.settings.judge_minutes = "another.gguf", 5
        window.settings.judge = url
        assert not scan()
        press("Ctrl+J", "Alt+A", "Esc")
        assert scan().trusted
    assert "passed the quick check" in window.page.judging.bar.text.text()
    assert "It cleared the misread flag. It is <b>quite</b> plain to see." in shown(1)
    assert "The judge says: It is <b>quite</b> plain to see." in shown(2)


def link(window, text):
    bar = window.page.judging.bar
    return until(lambda: [b for b in bar.findChildren(QPushButton) if b.text() == text])[-1]


@pytest.fixture
def offered(window, workspace, monkeypatch):
    card = Gpu("Some GPU", "CUDA", 12 << 30)
    monkeypatch.setattr(hardware, "detect", lambda: Machine(8 << 30, (card,), Build((), (card,))))
    window.settings.judge_declined = False
    window.open_workspace(workspace)
    settled(window)
    return window.page.judging.bar


def test_one_click_fetches_the_offered_judge_checks_it_and_starts_it(
    window, offered, monkeypatch, tmp_path
):
    assert "Gemma 4 12B, a 7.0 GB download" in offered.text.text()
    with serving(monkeypatch) as hub:
        hub.status = 503
        click(link(window, "Use Gemma 4 12B"))
        resume = link(window, "Resume")
        assert "status 503" in offered.text.text() and not window.settings.judge
        hub.content = miniature(tmp_path / "random.gguf", "gemma4").read_bytes()
        hub.status, hub.tag = None, hashlib.sha256(hub.content).hexdigest()
        click(resume)
        until(lambda: "failed the quick check" in offered.text.text())
    assert window.settings.judge_minutes == 10 and offered.isVisible()
    assert not Choice(window.settings.judge).has_work(window.page.database)


def test_an_offer_that_is_declined_is_not_made_again(window, offered, workspace):
    click(link(window, "No, thanks"))
    window.close_workspace()
    window.open_workspace(workspace)
    settled(window)
    assert not window.page.judging.bar.isVisible()
