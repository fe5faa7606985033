import pytest

from affreview.workspace import learnt
from affreview.workspace.database import Database
from tests import exploring, teaching
from tests.driving import at, click, command, dialog, press, settled, until, words_in
from tests.exploring import is_bad
from tests.inference import miniature_exchange


@pytest.mark.parametrize("listing", [{"list": "batch"}, {"list": "all", "flag": "misread"}])
def test_verdicts_re_rank_only_what_is_below_the_turn_in_hand(window, tmp_path, listing):
    window.open_workspace(exploring.two_bots(tmp_path))
    review = settled(window)
    queue, page = review.queue, window.page
    page.learning.due.setInterval(0)
    queue.chooser.state = listing
    queue.reload(jump=True)
    settled(window)
    exploring.judge_bots(page.database, range(41, 81))
    queue.list.setFocus()
    press("J", "J", "F")  # the first two are skipped
    before, in_hand = list(queue.model.places), at(review)
    assert not any(map(is_bad, before[:20]))

    until(lambda: list(queue.model.places) != before)
    settled(window)
    after = list(queue.model.places)
    assert (at(review), queue.list.currentIndex().row()) == (in_hand, 3)
    assert after[:4] == before[:4]
    unread = [place for place in after[4:] if place.conversation <= 40]
    assert all(map(is_bad, unread[:16]))
    assert len(set(after)) == len(after)

    command("Learning from verdicts")
    form = dialog()
    settled(window)
    assert "order learnt from" in form.order.text()
    press("Space")
    settled(window)
    press("Escape")
    unread = [place for place in queue.model.places if place.conversation <= 40]
    assert not any(map(is_bad, unread[:20]))


@pytest.fixture
def taught(window, tmp_path):
    with Database(tmp_path / "team.affreview", create=True) as database:
        teaching.logs(database)
        teaching.judge(database, range(1, 41))
    window.open_workspace(database.path)
    until(lambda: window.page.review.queue.model.places and learnt.outcome(window.page.database))
    return settled(window)


def test_a_reply_that_verdicts_brought_in_says_why_and_lists_its_like(window, taught):
    press("Ctrl+5")
    settled(window)
    while at(taught)[0] not in map(str, range(41, 201)):
        press("J")
    view_model = taught.conversation.view_model
    assert teaching.STALLS in view_model.conversation.messages[1].text
    [found] = view_model.learnt.values()
    said = taught.inspector.about.toPlainText()
    assert "Like past misreads" in said
    assert f"Like {len(found.alike)} that you marked misread" in said
    assert not view_model.blinded("qa").learnt

    press("G")
    model = settled(window).queue.model
    assert [model.line(row).verdict for row in range(model.rowCount())] == ["misread"] * len(
        found.alike
    )


def test_one_click_fetches_the_model_whose_reading_can_be_paused(window, taught, monkeypatch):
    page = window.page
    jobs, paused = page.context.jobs, []

    def pause_once():
        if not paused and jobs.status().text.startswith("Reading replies"):
            paused.append(True)
            press("Ctrl+R")

    jobs.changed.connect(pause_once)
    with miniature_exchange.offered(monkeypatch):
        command("Learning from verdicts")
        form = dialog()
        settled(window)
        assert "0 of 10" in words_in(form) and "is not installed" in words_in(form)
        click(form.fetch)
        press("Escape")
        until(lambda: jobs.status().text.startswith("Paused"))
        assert learnt.counts(page.database)[1] < teaching.COUNT
        press("Ctrl+R")
        settled(window)
    assert learnt.counts(page.database) == (teaching.COUNT, teaching.COUNT)
