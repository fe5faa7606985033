from concurrent.futures import ThreadPoolExecutor
from threading import Event

from affreview.errors import ModelError
from affreview.jobs import Progress
from affreview.masking.masker import Terms
from affreview.records import Flag, Verdict
from affreview.workspace import conversations, masking
from affreview.workspace.session import ReviewSession
from tests.driving import at, dialog, press, settled, until, words_in
from tests.support import chat, score, take


def elsewhere(write):
    """On another thread, as a command's writes are."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(write).result()


def test_work_done_elsewhere_is_shown_without_moving_the_current_turn(window, review):
    database = window.page.database
    press("J")
    before, listed = at(review), len(review.queue.model.places)

    def write():
        mixed = conversations.find(database, "mixed")
        session = ReviewSession(database, "colleague", flags_visible=True)
        session.give_verdict(mixed, mixed.turn(1), Verdict.MISREAD)
        take(database, chat("late", "I cannot go on.", "Have a nice day."))
        score(database, "late", {"flags": [Flag.RISK]})

    elsewhere(write)
    settled(window)
    assert at(review) == before == ("mixed", 1)
    assert review.conversation.view_model.verdict(review.conversation.turn) is Verdict.MISREAD
    assert len(review.queue.model.places) == listed + 1
    assert "1 reviewed" in window.page.top.totals.text()


def test_a_verdict_by_key_does_not_reload_the_queue(window, review):
    places = review.queue.model.places
    press("F")
    settled(window)
    assert review.queue.model.places is places and review.queue.model.read == 1


def test_masking_terms_that_change_elsewhere_reach_a_masked_screen(window, review):
    window.page.commands.trigger("mask")
    assert "Try a walk" in words_in(settled(window))
    elsewhere(lambda: masking.store_terms(window.page.database, Terms(hide=("walk",))))
    assert "walk" not in words_in(settled(window))


def test_a_job_gives_way_to_the_next_and_a_failure_is_shown(window, review):
    jobs, status, ended, release = window.page.context.jobs, window.page.status.job, [], Event()

    def slow(job):
        job.report(Progress.of("Half way", 1, 2))
        return job.stop.wait(30)

    def failing(_):
        release.wait(30)
        raise ModelError("The model broke.")

    jobs.start("slow", "Starting", slow, ended.append, gives_way=True)
    until(lambda: status.text() == "Half way")
    jobs.start("failing", "Next", failing, ended.append)
    until(lambda: ended)
    assert (ended, status.text()) == ([True], "Next")
    release.set()
    assert dialog().text() == "The model broke."
    assert (ended, status.text()) == ([True], "Stopped by an error.")
    press("Return")


def test_closing_the_workspace_stops_its_jobs_and_waits_for_them(window, review):
    database, started, counted = window.page.database, Event(), []

    def work(job):
        started.set()
        if job.stop.wait(30):
            counted.append(database.last_row())

    window.page.context.jobs.start("slow", "Starting", work, lane="other")
    assert started.wait(30)
    window.close_workspace()
    assert counted == [3]
