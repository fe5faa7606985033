import shutil
import socket
import subprocess
import sys

import pytest

from affreview.bundled import SAMPLE_LOGS
from affreview.records import Flag, Role
from tests.support import table
from tests.ui.driving import dialog, press, settled, until, write


def test_from_import_to_checklist_by_keys(window, tmp_path, monkeypatch):
    def refuse(*_, **__):
        pytest.fail("the app reached for the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)

    press("Ctrl+I")
    write(str(SAMPLE_LOGS / "counselling.jsonl"))
    press("Return", "Return")
    until(lambda: window.page)
    review = settled(window)
    assert window.page.job_status.text().startswith("Scanned")
    assert "unread risk" in review.queue.risk.text()

    pane = review.conversation
    assert pane.sheet.assessments[pane.turn.number].reasons
    assert any(Flag.RISK in found.flags for found in pane.sheet.assessments.values())
    label, said = pane.sheet.conversation.label, pane.turn.text_of(Role.USER)
    press("W", "9", "N")
    write("Passed over")
    press("Return", "Return")
    for _ in range(len(review.queue.model.places) - 1):
        press("F")
    assert "batch is done" in review.queue.notice.text()

    press("Ctrl+E", "Return")
    until(lambda: dialog().inherits("QFileDialog"))
    press("Ctrl+A")
    write(str(tmp_path / "fixes.md"))
    press("Return")
    settled(window)

    [finding] = table(window.page.database, "tags")
    assert finding["quote"] in said
    checklist = (tmp_path / "fixes.md").read_text(encoding="utf-8")
    for expected in ("- [ ] **missed-risk**", label, "Passed over", "safety protocol"):
        assert expected in checklist


def test_the_same_job_where_no_process_has_a_network():
    """The patch above holds for Python alone. A namespace holds for DuckDB, Qt and llama.cpp."""
    offline = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*offline, "true"]).returncode:
        pytest.skip("network namespaces cannot be made here")
    test = f"{__file__}::test_from_import_to_checklist_by_keys"
    inner = [*offline, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(inner, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout


def test_the_demo_can_be_reviewed_paused_and_resumed_while_it_scans(window):
    press("Space")
    page = window.page
    until(lambda: page.review.has_turn)
    assert page.jobs.scanning and "left" in page.job_status.text()
    press("Ctrl+R", "1")
    in_hand = page.review.conversation.turn.id
    settled(window)
    assert page.scan_button.text() == "Resume"
    assert page.review.queue.overview.not_scanned > 0

    press("Ctrl+R")
    review = settled(window)
    assert review.queue.overview.not_scanned == 0
    assert review.conversation.turn.id == in_hand
    assert len(table(page.database, "tags")) == 1
