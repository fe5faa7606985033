"""What `window_speed` has the real window do. Each run is a process of its own."""

import json
import os
import sys
import time
from pathlib import Path

PRESSES = 200
SECONDS_BETWEEN_PRESSES = 0.15
LONG = "long"  # the id of the conversation that is scrolled
FILTERS = {
    "all turns": {},
    "misread": {"flag": "misread"},
    "mixed": {"flag": "mixed"},
    "unread risk": {"flag": "risk", "verdict": "unread"},
    "emotion": {"emotion": "fear"},
    "verdict": {"verdict": "fine"},
    "tag with no finding": {"tag": "dismissive"},
    "date": {"since": "2026-02-15"},
    "metadata": {"field": "bot", "value": "v1"},
    "common word": {"search": "sorry"},
    "absent word": {"search": "xylophone"},
}


def timed_presses(key, count, check):
    """From when each key is due, so that time the window spends on anything else counts."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    from tests.driving import press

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
    return seconds


def opening(page):
    return {}


def verdicts(page, scanning=False):
    from tests.driving import until

    review, jobs = page.review, page.context.jobs
    review.queue.chooser.minutes.setValue(240)
    until(lambda: len(review.queue.model.places) > PRESSES)
    until(lambda: "left" in jobs.status().text if scanning else not jobs.busy)
    seconds = timed_presses("F", PRESSES, lambda: review.conversation.place)
    assert jobs.has("scan") == scanning
    return {"presses": seconds}


def verdicts_during_a_scan(page):
    return verdicts(page, scanning=True)


def filters(page):
    """To the first rows on screen, or to the news that there are none; and to the whole list."""
    from tests.driving import until

    queue, found = page.review.queue, {}
    for name, state in FILTERS.items():
        until(lambda: not page.busy)
        old, queue.chooser.state = queue.model.places, {"list": "all", **state}
        started = time.perf_counter()
        queue.reload(jump=True)
        until(
            lambda o=old: queue.model.places is not o and (len(queue.model.places) or queue.whole)
        )
        page.repaint()
        first = time.perf_counter() - started
        until(lambda: queue.whole)
        found[name] = first, time.perf_counter() - started, len(queue.model.places)
    queue.chooser.show_list("batch")
    until(lambda: not page.busy)
    return {"filters": found}


def long_conversation(page):
    from affreview.records import TurnRef
    from affreview.widgets.action_table import COMMANDS
    from affreview.workspace import conversations
    from tests.driving import until

    review = page.review
    until(lambda: not page.busy)
    conversation, left = (
        conversations.find(review.session.database, LONG),
        review.conversation.place,
    )
    started = time.perf_counter()
    review.go_to(TurnRef(conversation.row, len(conversation.turns) // 2))
    page.repaint()
    found = {"opened": time.perf_counter() - started}
    bar = review.conversation.transcript.verticalScrollBar()
    found["pages"] = timed_presses(COMMANDS["scroll-down"].keys[0], PRESSES // 2, bar.value)
    found["presses"] = timed_presses("F", PRESSES // 2, lambda: review.conversation.place)
    review.go_to(left)
    return found


def main():
    """Around the app's real entry point."""
    path, task, started = sys.argv[1:]

    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from affreview.app.launch import launch
    from affreview.widgets.settings import Settings

    def script():
        from tests.driving import until

        # In place of the app's dialog, which would wait for ever.
        sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))
        window = next(w for w in QApplication.topLevelWidgets() if w.inherits("QMainWindow"))
        review = window.page.review
        until(lambda: review.has_turn and len(review.queue.model.places))
        window.repaint()
        ready = time.time() - float(started)
        print(json.dumps({"ready": ready, **globals()[task](window.page)}))
        window.close()

    Settings().reviewer = "qa"
    run = QApplication.exec
    QApplication.exec = lambda _: (QTimer.singleShot(0, script), run())
    launch(Path(path))


if __name__ == "__main__":
    main()
