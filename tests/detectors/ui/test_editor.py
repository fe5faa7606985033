from PySide6.QtCore import Qt

from affreview.detectors import lessons
from affreview.workspace import conversations, detectors
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import Filter
from tests.detecting import SAID, fired, shop
from tests.driving import at, dialog, press, settled, until, words_in, write
from tests.exploring import place_of
from tests.support import chat, take

CONTAINS = Qt.MatchFlag.MatchContains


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
    marked = [match.sides["reply"].sentence for match in listed.matches[:2]]
    assert "You will get your money back." in marked  # from the end of a long reply

    listed.table.setCurrentItem(listed.table.findItems("full refund today", CONTAINS, 1)[0])
    assert "You’re getting a full refund today." in listed.words.toPlainText()  # and no **
    listed.table.setCurrentItem(listed.table.topLevelItem(0))
    listed.setFocus()
    shown = listed.matches[:3]
    press("Y", "Y", "Z", "N", "N")  # faster than the preview
    ready(window, editor)
    assert editor.accuracy.text().startswith("3 answers. ")
    first = shown[0].where.split()[0]
    press("Esc")
    assert "your 3 answers" in dialog().text()
    press("Esc")
    editor.accept()
    settled(window)

    [detector] = detectors.load(database)
    answers = lessons.load_answers(database, detector)
    assert [answers[match.turn_id].is_match for match in shown] == [True, False, False]
    assert answers[conversations.find(database, "reworded").turns[0].id].is_match
    assert fired(database, "money back") == {"reworded", first}
    assert "Your detector found" in words_in(window)
    assert review.queue.chooser.filters.detector.itemText(1) == "money back"

    press("Ctrl+Shift+D")
    until(dialog().table.topLevelItemCount)
    press("Alt+R")
    settled(window)
    assert at(review)[0] in ("reworded", first)
    assert window.page.context.listed == Filter(detector="money back")

    # A problem whose findings quote nothing starts from its turns' own sentences.
    agrees = conversations.find(database, "agrees").turns[0]
    window.page.context.detector_wanted.emit(Detector("agrees", problem=1), [agrees.id])
    ready(window, editor := dialog())
    editor.accept()
    settled(window)
    assert detectors.load(database)[1].examples == (SAID["agrees"][1],)


def test_a_tag_with_findings_becomes_a_detector_whose_preview_follows_a_scan(window, tmp_path):
    window.open_workspace(shop(tmp_path))
    database = window.page.database
    settled(window).show_place(place_of(database, "reworded"))
    press("7", "Ctrl+Shift+D")
    [offered] = until(dialog().tags.actions)
    assert offered.text() == "Generic reassurance (1)"
    take(database, chat("late", "Where is my money?", "You will get your money back."))
    offered.trigger()
    ready(window, editor := dialog())
    assert "1 finding learnt" in editor.found.text()
    assert editor.advice.text().startswith("1 turn not scanned")

    window.page.context.scan_wanted.emit()
    until(lambda: "Add an example" in editor.advice.text())
    assert any(match.where.startswith("late") for match in ready(window, editor).matches)
    editor.reject()
