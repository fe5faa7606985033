"""Sending scores to a stand-in for Langfuse."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from affreview.app.cli import main
from affreview.errors import ExportError
from affreview.exporting import langfuse
from affreview.exporting.langfuse import Server
from affreview.exporting.service import ExportOptions, to_langfuse
from affreview.jobs import JobContext
from affreview.privacy import service as privacy
from affreview.privacy.erasure import Selection
from affreview.records import Verdict
from affreview.review.tagging import tag_turn
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.driving import dialog, press, settled, until, write
from tests.exporting.langfuse_stand_in import PUBLIC, SECRET, StandIn
from tests.judges import Waits, loopback
from tests.support import chat, take

SAID_AT = datetime(2026, 3, 1, 23, 59, tzinfo=UTC)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(langfuse.PUBLIC_KEY, PUBLIC)
    monkeypatch.setenv(langfuse.SECRET_KEY, SECRET)
    monkeypatch.setattr(langfuse, "_BATCH", 2)
    with loopback(stand_in := StandIn()) as stand_in.url:
        yield stand_in


@pytest.fixture
def workspace(database):
    """Three findings on traces, of which the last has no time, and one on no trace."""
    for name, time in {"a": SAID_AT, "b": SAID_AT, "c": None}.items():
        traced = {"trace_id": f"trace-{name}", "environment": "Production"}
        take(
            database,
            chat(name, ("user", f"I am {name}", time), ("assistant", "Hm", time, None, traced)),
        )
    take(database, chat("d", "Hi", "Hello"))
    for name in "abcd":
        tag_turn(database, name, 1, "dismissive", reviewer="qa", note="Ask kim@example.org")
    database.close()
    return database.path


def send(workspace, address, job=None, public_key="", **chosen):
    with Database(workspace) as database:
        order, server = ExportOptions("langfuse", Filter(**chosen)), Server(address, public_key)
        return to_langfuse(database, order, server, job or JobContext(stop=Waits()))


def retag(workspace, **tags):
    """Give each named conversation's finding another tag, or remove it."""
    with Database(workspace) as database:
        session = ReviewSession(database, "qa", flags_visible=True)
        for name, tag in tags.items():
            found = conversations.find(database, name)
            [finding] = session.work_on(found).findings
            if tag:
                session.save_finding(found, replace(finding, tag=tag))
            else:
                session.remove_finding(found, finding)


def test_the_command_sends_masked_scores_and_keeps_no_key(workspace, server):
    command = ["export", str(workspace), "langfuse", "--to", f"{server.url}/project/p1/traces"]
    said = CliRunner().invoke(main, command, catch_exceptions=False).output
    assert "Sent 3 scores to 127.0.0.1" in said and "1 finding" in said
    assert {(s["environment"], s["comment"].split("\n")[1]) for s in server.scores.values()} == {
        ("production", "Ask [email]")
    }
    with Database(workspace) as database:
        trail = json.dumps(database.rows("FROM trail"), default=str)
    assert "sent to a server" in trail and "stand-in" not in trail + said


def test_sending_again_after_an_edit_replaces_the_scores(workspace, server):
    send(workspace, server.url)
    first = set(server.scores)
    assert sum(day == SAID_AT.date() for _, _, day in first) == 2
    with Database(workspace) as database:
        tag_turn(database, "a", 1, "dismissive", reviewer="second", severity=3)
    send(workspace, server.url)
    assert set(server.scores) == first
    assert 3 in [score["metadata"]["severity"] for score in server.scores.values()]


def test_a_new_date_for_a_log_without_times_makes_no_duplicate(workspace, server):
    send(workspace, server.url)
    with Database(workspace) as database, database.writing():
        database.rows("UPDATE conversations SET imported_at = imported_at + INTERVAL 3 DAY")
    send(workspace, server.url)
    assert len(server.scores) == 3


@pytest.mark.parametrize("names_projects", [True, False])
def test_scores_that_no_longer_stand_are_deleted_and_no_others(workspace, server, names_projects):
    server.names_projects = names_projects
    server.scores["theirs", "affreview-finding", None] = {"traceId": "trace-a", "value": "theirs"}
    send(workspace, server.url)
    retag(workspace, a="missed-emotion", b=None)
    said = send(workspace, server.url, tag="missed-emotion")  # which leaves out c
    assert said == f"Sent 1 score to {server.url[7:]}, masked. Deleted 2 outdated scores."
    assert server.tags() == [
        ("trace-a", "missed-emotion"),
        ("trace-a", "theirs"),
        ("trace-c", "dismissive"),
    ]

    privacy.erase(workspace, Selection("a"))
    with Database(workspace) as database:
        found = conversations.find(database, "c")
        session = ReviewSession(database, "qa", flags_visible=True)
        session.give_verdict(found, found.turns[0], Verdict.UNSURE)
        assert database.rows("SELECT trace FROM score_traces WHERE trace = 'trace-a'") == []
    assert send(workspace, server.url).startswith("Deleted 2 outdated scores.")
    assert (server.tags(), server.deletions_left) == ([("trace-a", "theirs")], 46)


def test_each_project_is_kept_up_to_date_whatever_its_keys(workspace, server):
    send(workspace, server.url)
    send(workspace, server.url, public_key="pk-lf-second")
    retag(workspace, a=None, b=None)
    server.stored["p2"].pop(next(iter(server.stored["p2"])))  # by someone in Langfuse
    send(workspace, server.url, public_key="pk-lf-second")
    assert len(server.scores) == 3
    send(workspace, server.url, public_key="pk-lf-rotated")
    assert server.tags("p1") == server.tags("p2") == [("trace-c", "dismissive")]


def test_past_the_daily_limit_scores_are_withdrawn_and_deleted_later(workspace, server):
    send(workspace, server.url)
    retag(workspace, a=None, b=None)
    privacy.erase(workspace, Selection("c"))
    server.deletions_left = 1
    assert "Deleted 1 of 3 outdated scores. Langfuse limits" in send(workspace, server.url)
    assert server.tags() == [("trace-a", "Withdrawn"), ("trace-b", "Withdrawn")]
    assert "[email]" not in str(server.scores)

    with Database(workspace) as database:
        tag_turn(database, "a", 1, "dismissive", reviewer="qa")
    server.deletions_left = 50
    assert "Deleted 1 outdated score." in send(workspace, server.url)
    assert server.tags() == [("trace-a", "dismissive")]


def test_a_rate_limit_is_waited_out(workspace, server):
    server.statuses = [None, 429]
    job = JobContext(stop=Waits())
    assert send(workspace, server.url, job).startswith("Sent 3 scores")
    assert (job.stop.seconds, len(server.scores)) == ([42], 3)


def test_a_stop_says_how_far_it_got(workspace, server):
    server.statuses = [None, 429]
    job = JobContext(lambda progress: progress.stalled and job.stop.set(), Waits())
    assert send(workspace, server.url, job).startswith("Sent 2 of 3 scores")


def test_failures_name_their_cause(workspace, server, monkeypatch):
    server.refused_trace = "trace-c"
    with pytest.raises(ExportError, match=r"of 3 scores: it refused 1 score\."):
        send(workspace, server.url)
    for status, cause in {307: "redirects", 200: "not that of a Langfuse server"}.items():
        server.statuses, server.batches = [status], 0
        with pytest.raises(ExportError, match=cause):
            send(workspace, server.url)
        assert server.batches == 1
    monkeypatch.setenv(langfuse.SECRET_KEY, "sk-lf-other")
    with pytest.raises(ExportError, match="does not know these keys"):
        send(workspace, server.url)
    monkeypatch.delenv(langfuse.SECRET_KEY)
    with pytest.raises(ExportError, match=langfuse.SECRET_KEY):
        Server(server.url)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "ftp://127.0.0.1", "http://pk:sk@127.0.0.1"])
def test_an_address_must_be_a_plain_one(address):
    with pytest.raises(ExportError, match="with no keys in it"):
        Server(address, PUBLIC, SECRET)


def test_the_window_sends_them_by_keyboard(window, workspace, server, monkeypatch):
    monkeypatch.delenv(langfuse.SECRET_KEY)
    window.open_workspace(workspace)
    settled(window)
    press("Ctrl+E", "L", "Return")
    until(lambda: dialog().windowTitle() == "Send scores to Langfuse")
    write(server.url)
    press("Return")
    assert "secret key" in dialog().problem.text()
    press("Alt+K")
    write(SECRET)
    press("Return")
    until(lambda: window.context.jobs.status().text.startswith("Sent 3 scores"))
    assert len(server.scores) == 3
