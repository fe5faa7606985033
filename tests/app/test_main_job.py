import os
import shutil
import socket
import subprocess
import sys

import pytest

from affreview.bundled import SAMPLE_LOGS
from affreview.records import Flag, Role
from affreview.workspace import masking
from tests.driving import dialog, press, settled, until, write
from tests.support import table

_INSIDE = "AFFREVIEW_TEST_HAS_NO_NETWORK"


@pytest.fixture
def has_run_offline(request):
    """Whether this test has now passed in a process that has no network, nor its children."""
    offline = ["unshare", "--map-root-user", "--net"]
    if _INSIDE in os.environ or not shutil.which("unshare"):
        return False
    if subprocess.run([*offline, "true"]).returncode:
        return False
    test = f"{__file__}::{request.node.name}"
    inner = [*offline, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(inner, capture_output=True, text=True, env=os.environ | {_INSIDE: "1"})
    assert "1 passed" in result.stdout, result.stdout
    return True


def test_from_import_to_checklist_by_keys(has_run_offline, window, tmp_path, monkeypatch):
    """A namespace holds for DuckDB, Qt and llama.cpp. Without one, Python alone is watched."""
    if has_run_offline:
        return

    def refuse(*_, **__):
        pytest.fail("the app reached for the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)

    lines = (SAMPLE_LOGS / "counselling.jsonl").read_bytes().splitlines(keepends=True)
    at_risk = next(line for line in lines if b"killing myself" in line)
    (log := tmp_path / "logs.jsonl").write_bytes(b"".join(dict.fromkeys([at_risk, *lines[:2]])))
    press("Ctrl+I")
    write(str(log))
    press("Return", "Return")
    until(lambda: window.page)
    review = settled(window)
    assert window.page.status.job.text().startswith("Scanned")
    assert "unread risk" in review.queue.risk.text()

    pane = review.conversation
    assert pane.view_model.assessments[pane.turn.number].reasons
    assert any(Flag.RISK in found.flags for found in pane.view_model.assessments.values())
    label = masking.masker(window.page.database).pseudonym(pane.view_model.conversation.label)
    said = pane.turn.text_of(Role.USER)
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


def test_the_demo_can_be_reviewed_paused_and_resumed_while_it_scans(window, monkeypatch):
    monkeypatch.setattr("affreview.scanning.first_pass._TURNS_PER_GROUP", 12)
    press("Space")
    page = window.page
    until(lambda: page.review.has_turn and "left" in page.status.job.text())
    assert page.context.jobs.has("scan")
    press("Ctrl+R", "1")
    in_hand = page.review.conversation.turn.id
    settled(window)
    assert page.top.buttons["scan"].text() == "Resume"
    left = page.review.queue.overview.not_scanned

    press("Ctrl+R")
    page.context.changed.connect(page.review.refresh)  # sooner than it would
    until(lambda: page.review.queue.overview.not_scanned < left)
    review = page.review
    assert review.conversation.turn.id == in_hand
    assert len(table(page.database, "tags")) == 1
