"""Sending scores to a stand-in that keeps them as Langfuse's ingestion API does."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from threading import Event

import pytest
from click.testing import CliRunner

from affreview.app.cli import main
from affreview.errors import ExportError
from affreview.exporting import langfuse
from affreview.exporting.langfuse import Server
from affreview.exporting.service import ExportOptions, to_langfuse
from affreview.jobs import JobContext
from affreview.review.tagging import tag_turn
from affreview.workspace.database import Database
from tests.driving import dialog, press, settled, until, write
from tests.judges import loopback
from tests.support import chat, take

PUBLIC, SECRET = "pk-lf-stand-in", "sk-lf-stand-in"
SAID_AT = datetime(2026, 3, 1, 23, 59, tzinfo=UTC)


class StandIn:
    def __init__(self):
        self.scores = {}  # by id, name and date
        self.statuses = []  # to answer with first
        self.refused_trace = None
        self.requests = 0

    def __call__(self, path, headers, body):
        self.requests += 1
        if path != "/api/public/ingestion":
            return 404, {}
        if headers["Authorization"] != "Basic " + b64encode(f"{PUBLIC}:{SECRET}".encode()).decode():
            return 401, {"message": "Invalid credentials"}
        if self.statuses and (status := self.statuses.pop(0)):
            return status, {}, ("Retry-After", "42"), ("Location", "/elsewhere")
        results = {"successes": [], "errors": []}
        for event in body["batch"]:
            score, time = event["body"], datetime.fromisoformat(event["timestamp"])
            good = event["type"] == "score-create" and time.tzinfo
            if good and score["traceId"] != self.refused_trace:
                self.scores[score["id"], score["name"], time.astimezone(UTC).date()] = score
                results["successes"].append({"id": event["id"], "status": 201})
            else:
                results["errors"].append({"id": event["id"], "status": 400})
        return 207, results


class Unhurried(Event):
    """Notes each wait in place of sitting it out."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, seconds):
        self.waits.append(seconds)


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


def send(workspace, address, job=None):
    with Database(workspace) as database:
        order = ExportOptions("langfuse")
        return to_langfuse(database, order, Server(address), job or JobContext(stop=Unhurried()))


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


def test_a_rate_limit_is_waited_out(workspace, server):
    server.statuses = [None, 429]
    job = JobContext(stop=Unhurried())
    assert send(workspace, server.url, job).startswith("Sent 3 scores")
    assert (job.stop.waits, len(server.scores)) == ([42], 3)


def test_a_stop_says_how_far_it_got(workspace, server):
    server.statuses = [None, 429]
    job = JobContext(lambda progress: progress.stalled and job.stop.set(), Unhurried())
    assert send(workspace, server.url, job).startswith("Sent 2 of 3 scores")


def test_failures_name_their_cause(workspace, server, monkeypatch):
    server.refused_trace = "trace-c"
    with pytest.raises(ExportError, match=r"of 3 scores: it refused 1 score\."):
        send(workspace, server.url)
    for status, cause in {307: "redirects", 200: "not that of a Langfuse server"}.items():
        server.statuses, server.requests = [status], 0
        with pytest.raises(ExportError, match=cause):
            send(workspace, server.url)
        assert server.requests == 1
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
