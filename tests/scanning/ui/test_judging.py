from PySide6.QtWidgets import QMessageBox

from tests.driving import dialog, press, settled, until, write
from tests.judges import scripted_server
from tests.scanning.test_judging import able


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
