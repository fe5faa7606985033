from affreview.detectors import lessons
from affreview.workspace import conversations, detectors
from affreview.workspace.filters import Filter
from tests.detecting import SAID, fired, shop
from tests.driving import at, dialog, press, settled, until, words_in, write
from tests.exploring import place_of


def ready(window, editor):
    until(lambda: not (editor.typing.isActive() or window.page.busy))
    return editor.list


def test_a_selected_sentence_becomes_a_detector_that_is_refined_by_key(window, tmp_path):
    window.open_workspace(shop(tmp_path))
    review = settled(window)
    database = window.page.database
    review.show_place(place_of(database, "reworded"))
    press("Shift+D")
    assert "First select a sentence" in window.page.status.news.text()
    press("Shift+W", "Shift+D")
    editor = dialog()
    assert editor.examples.toPlainText() == SAID["reworded"][1]
    write("money back")
    listed = ready(window, editor)
    assert listed.current.sides["reply"].sentence == "You will get your money back."

    listed.setFocus()
    shown = [match.turn_id for match in listed.matches[:3]]
    press("Y", "Y", "Z", "N", "N")  # faster than the preview
    ready(window, editor)
    assert editor.accuracy.text().startswith("Right in 1 of ")
    press("Esc")
    assert "your 3 answers" in dialog().text()
    press("Esc")
    editor.accept()
    settled(window)

    [detector] = detectors.load(database)
    answers = lessons.load_answers(database, detector)
    assert [answers[turn_id].is_match for turn_id in shown] == [True, False, False]
    assert answers[conversations.find(database, "reworded").turns[0].id].is_match
    assert fired(database, "money back") == {"reworded", "late"}
    assert "Your detector found" in words_in(window)
    assert review.queue.chooser.filters.detector.itemText(1) == "money back"

    press("Ctrl+Shift+D")
    until(dialog().table.topLevelItemCount)
    press("Alt+R")
    settled(window)
    assert at(review)[0] in ("reworded", "late")
    assert window.page.context.listed == Filter(detector="money back")
