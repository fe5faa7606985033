"""What the reviewer sees while real commands work on the open workspace."""

import subprocess

from affreview.records import Verdict
from tests.driving import at, press, settled, until
from tests.support import COMMAND, chat, table, write_log


def run_beside(window, name, *arguments):
    command = [*COMMAND, name, window.page.database.path, *arguments]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        until(lambda: process.poll() is not None)
        assert process.returncode == 0, process.stderr.read()


def test_an_import_and_verdicts_are_shown_and_the_current_turn_stays(window, review, tmp_path):
    press("J")
    totals = window.page.top.totals
    log = write_log(tmp_path / "late.jsonl", chat("late", "I cannot go on.", "Have a nice day."))
    run_beside(window, "import", log)
    until(lambda: "6 turns" in totals.text())
    (verdicts := tmp_path / "verdicts.csv").write_text("conversation_id,turn,verdict\nmixed,1,fine")
    run_beside(window, "verdicts", verdicts, "--reviewer", review.session.reviewer)
    pane = settled(window).conversation
    assert at(review) == ("mixed", 1)
    assert pane.view_model.verdict(pane.turn) is Verdict.FINE
    press("1")
    [tagged] = table(window.page.database, "tags")
    assert (tagged["conversation_id"], tagged["turn"]) == ("mixed", 1)
