import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from affreview.insights import breakdowns, problems
from affreview.insights.rates import Survey
from affreview.workspace import recurrences, samples
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests import surveying
from tests.driving import click, dialog, press, settled, write


def insights(window, steps=0):
    press("Alt+3")
    settled(window)
    press(*["Right"] * steps)
    settled(window)
    return window.page.front.front


@pytest.fixture
def surveyed(window, tmp_path):
    window.open_workspace(surveying.surveyed_workspace(tmp_path))
    settled(window)
    return window.page.database


def test_a_sample_is_drawn_and_reviewed_blind_by_keys(window, tmp_path):
    with Database(tmp_path / "new.affreview", create=True) as database:
        surveying.logs(database, "v1", 0.3, count=20)
        database.rows("UPDATE scores SET flags = []")
    window.open_workspace(database.path)
    settled(window)
    page = insights(window)
    assert page.figure.text() == "No rate yet" and "random sample" in page.advice.text()
    for _ in range(5):  # every page has something to say before there is any work
        press("Right")
        settled(window)
    press(*["Left"] * 5)
    settled(window)
    click(page.draw)
    settled(window)
    click(page.review)
    settled(window)
    press("F", "F", "F")
    settled(window)
    answered = [turn for turn in samples.drawn(window.page.database) if turn.verdict]
    assert [turn.blind for turn in answered] == [True] * 3
    assert "3 of 50 sampled turns reviewed" in insights(window).advice.text()


def test_a_mark_opens_its_turns_by_key_and_by_click(window, surveyed):
    rate = Survey(surveyed).whole.misread
    assert insights(window).figure.text() == f"{rate.value:.0%} misread"
    chart = insights(window, 1).charts[1]
    calm, torn = (set(mark.opens.turn_ids()) for _, mark in chart.plot.marks)
    QTest.qWait(20)
    before = chart.plot.geometry()
    chart.setFocus()
    press("Right")
    QTest.qWait(20)
    assert chart.plot.geometry() == before  # or a mark would slip from under the pointer
    assert chart.reading.text().startswith("Stress level 2–3: ")
    press("Return")
    assert set(settled(window).queue.filter.turn_ids) == torn
    assert len(window.page.review.queue.model.places) == len(torn)

    insights(window)
    spot = chart.plot.position_of(0).toPoint()
    QTest.mouseClick(chart.plot, Qt.MouseButton.LeftButton, pos=spot)
    assert set(settled(window).queue.filter.turn_ids) == calm


def test_the_threshold_the_comparison_and_the_time_can_be_changed(window, surveyed):
    page = insights(window, 1)
    page.level.setFocus()
    press("Up", "Up")
    settled(window)
    assert breakdowns.stress_threshold(surveyed).level == 3 and "120 normal" in page.words.text()

    window.page.front.setFocus()
    page = insights(window, 2)
    assert page.field.value == "bot_version" and "clearly" in page.words.text()
    page = insights(window, 1)
    assert "120 unread turns" in page.plan.text()
    page.minutes.setFocus()
    press("Down")
    settled(window)
    click(page.read)
    assert len(settled(window).queue.model.places) == 90


def test_findings_are_grouped_into_a_problem_that_then_recurs(window, surveyed, qtbot):
    page = insights(window, 5)
    page.findings.setFocus()
    press("Down", "Shift+Down", "Alt+P")
    form = dialog()
    press("Return")
    assert "needs a name" in form.problem.text()
    write("<b>Cheers</b>")
    press("Return")
    settled(window)
    [progress] = problems.progress(surveyed)
    assert [found.version for found in progress.findings] == ["v1", "v1"]

    press("Alt+D")
    dialog()
    press("Tab")
    write("Cheers at fear")
    press("Tab", "Tab", "Tab", "Tab", "F", "Tab")
    write("v2")
    press("Return")
    settled(window)
    assert page.problems.currentItem().text(2) == "? Not checked"
    assert "added to it or ruled out" in page.evidence.text() and "at fear" in page.about.text()
    page.findings.setFocus()
    press("End", "Alt+A")
    settled(window)
    shown = page.problems.currentItem()
    assert (shown.text(1), shown.text(2)) == ("<b>Cheers</b>", "▲ Recurred")
    with qtbot.waitSignal(window.page.context.detector_wanted) as asked:
        press("Alt+O")
    assert (asked.args[0].problem, len(asked.args[1])) == (1, 3)


def test_a_new_version_is_queued_read_and_told_in_the_digest(window, surveyed):
    fixed = problems.Problem(name="Cheers", status=problems.Status.FIXED, fixed_in="v3")
    problems.save(surveyed, fixed, problems.load_findings(surveyed, Filter()))
    surveying.logs(surveyed, "v3", 0, count=5, day=20)
    review = settled(window)
    assert window.page.following.banner.line.text() == "10 newer turns may show P-1 again."
    queued = {turn.turn_id for turn in recurrences.unread(surveyed)}
    assert queued <= set(review.queue.filter.turn_ids)  # in today's batch

    press("Ctrl+U")
    assert "P-1 Cheers: New, and not checked" in dialog().lines.item(0).text()
    press("Alt+M", "Ctrl+7")
    assert "P-1 again?" in settled(window).inspector.about.toPlainText()
    press(*["F"] * 10)
    settled(window)
    press("Ctrl+U")
    assert "from “not checked” to “fixed”" in dialog().lines.item(0).text()
    press("Esc")
    assert insights(window, 5).findings.topLevelItemCount()  # its own, as none is left to group
