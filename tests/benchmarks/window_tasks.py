"""What the speed benchmark has the real window do. Each run is a process of its own.

A task yields rows of the table: a name, and seconds.
"""

import json
import os
import statistics
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

PRESSES = 40
SECONDS_BETWEEN_PRESSES = 0.15
LONG = "long"  # the id of the conversation that is scrolled
QUERIES = "my parcel never came", "scared about money", "you did not listen to me"
FILTERS = {
    "all turns": {},
    "misread": {"flag": "misread"},
    "mixed": {"flag": "mixed"},
    "unread risk": {"flag": "risk", "verdict": "unread"},
    "emotion": {"emotion": "fear"},
    "verdict": {"verdict": "fine"},
    "tag": {"tag": "dismissive"},
    "date": {"since": "2026-02-15"},
    "metadata": {"field": "bot_version", "value": "v1"},
    "common word": {"search": "sorry"},
}


def until(condition):
    from tests.driving import until  # not before the app's own imports, which are being timed

    return until(condition)


def press(key):
    from tests.driving import press

    press(key)


def seconds_to(page, act, is_done):
    """From an action to its painted result."""
    started = time.perf_counter()
    act()
    until(is_done)
    page.repaint()
    return time.perf_counter() - started


def slow_press(key, count, check):
    """The p95 of key presses. Each is timed from when it is due, so that other work counts."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    idle = QEventLoop()  # as the app idles; QTest.qWait would hold up the other threads
    pause = QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    pause.timeout.connect(idle.quit)
    seconds = []
    for _ in range(count):
        due = time.perf_counter() + SECONDS_BETWEEN_PRESSES
        pause.start(round(1000 * SECONDS_BETWEEN_PRESSES))
        idle.exec()
        before = check()
        press(key)  # acts and paints
        seconds.append(time.perf_counter() - due)
        assert check() != before, f"{key} did nothing"
    return statistics.quantiles(seconds, n=20, method="inclusive")[-1]


def slow_verdict(page):
    return slow_press("F", PRESSES, lambda: page.review.conversation.place)


def lengthen_batch(page):
    page.review.queue.chooser.minutes.setValue(240)
    until(lambda: len(page.review.queue.model.places) > 2 * PRESSES)


def keys(page):
    lengthen_batch(page)
    until(lambda: not page.context.jobs.busy)
    yield "Key to next turn, p95", slow_verdict(page)


def filters(page):
    """To the first rows on screen, or to the news that there are none."""
    queue = page.review.queue

    def first_rows(state):
        until(lambda: not page.busy)
        old, queue.chooser.state = queue.model.places, {"list": "all", **state}
        return seconds_to(
            page,
            partial(queue.reload, jump=True),
            lambda: queue.model.places is not old and (len(queue.model.places) or queue.whole),
        )

    yield (
        f"First rows of a filter, slowest of {len(FILTERS)}",
        max(map(first_rows, FILTERS.values())),
    )
    yield "Filtering by a word in no message", first_rows({"search": "zugzwangs"})
    queue.chooser.show_list("batch")


def long_conversation(page):
    from affreview.records import TurnRef
    from affreview.widgets.action_table import COMMANDS
    from affreview.workspace import conversations

    review = page.review
    until(lambda: not page.busy)
    left, long = review.conversation.place, conversations.find(page.database, LONG)
    go = partial(review.go_to, TurnRef(long.row, len(long.turns) // 2))
    yield f"Opening a conversation of {len(long.messages):,} messages", seconds_to(page, go, object)
    bar = review.conversation.transcript.verticalScrollBar()
    yield "Scrolling it a page, p95", slow_press(COMMANDS["scroll-down"].keys[0], 20, bar.value)
    review.go_to(left)


def views(page):
    """Until each has filled. A stall is a stretch in which the window takes no events."""
    stalls = []

    def filled(act):
        until(lambda: not page.busy)
        times = [time.perf_counter()]
        seconds = seconds_to(page, act, lambda: times.append(time.perf_counter()) or not page.busy)
        stalls.extend(later - earlier for earlier, later in pairwise(times))
        return seconds

    yield "Opening Audit", filled(partial(page.show_view, "audit"))
    tabs = page.front.tabs
    others = [partial(tabs.setCurrentIndex, at) for at in range(1, tabs.count())]
    yield "The slowest other page of Audit", max(map(filled, others))
    yield "Opening Insights", filled(partial(page.show_view, "insights"))
    others = [partial(press, "Right") for _ in page.front.pages[1:]]
    yield "The slowest other page of Insights", max(map(filled, others))
    yield "Opening the Stress lab", filled(partial(page.show_view, "lab"))
    yield "Longest stall in those views", max(stalls)


def searches(page):
    """From Return to painted results. The first is asked for as soon as the view opens."""
    until(lambda: not page.busy)
    view, seconds = page.show_view("explore"), []
    for query in QUERIES:
        view.words.setText(query)
        view.words.setFocus()
        seconds.append(seconds_to(page, partial(press, "Return"), lambda: view.results.lines))
        until(lambda: not page.busy)
    yield "First search by meaning", seconds[0]
    yield "Later searches", max(seconds[1:])


def new_logs(page, log):
    """Drop a log on the window, and review while it is scanned."""
    from tests.driving import dialog, drop

    jobs = page.context.jobs
    page.show_view("review").setFocus()
    lengthen_batch(page)
    until(lambda: not page.busy)
    drop(page.window(), log)
    dialog()  # which asks for the source
    agree = partial(press, "Return")
    yield "Importing a day's log", seconds_to(page, agree, lambda: jobs.has("scan"))
    until(lambda: "left" in jobs.status().text)
    yield "Key to next turn during a scan, p95", slow_verdict(page)
    assert jobs.has("scan")


def main():
    """Run tasks inside the app's real entry point."""
    started, path, log, *names = sys.argv[1:]
    tasks = (keys, filters, long_conversation, views, searches)
    tasks = {task.__name__: task for task in tasks} | {"new_logs": partial(new_logs, log=log)}

    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from affreview.app.launch import launch
    from affreview.widgets.settings import Settings

    def script():
        # In place of the app's dialog, which would wait for ever.
        sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))
        window = next(w for w in QApplication.topLevelWidgets() if w.inherits("QMainWindow"))
        review = window.page.review
        while not (review.has_turn and len(review.queue.model.places)):
            QApplication.processEvents()
            time.sleep(0.002)
        window.repaint()
        print(json.dumps(["Start to a turn and the queue", time.time() - float(started)]))
        for name in names:
            for row in tasks[name](window.page):
                print(json.dumps(row), flush=True)
        window.close()

    Settings().reviewer = "qa"
    run = QApplication.exec
    QApplication.exec = lambda _: (QTimer.singleShot(0, script), run())
    launch(Path(path))


if __name__ == "__main__":
    main()
