import subprocess
import threading

import pytest

from affreview.workspace.database import Database
from tests.commands import do, rows
from tests.lab.bots import bot, degrading, last
from tests.lab.standins import label_logs
from tests.support import COMMAND


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "new.affreview"


def lab(*arguments, status=0):
    result = do("lab", *arguments, exits=status)
    return rows(result), result.stderr


def test_a_killed_ladder_carries_on_and_is_scanned(workspace, monkeypatch):
    monkeypatch.setenv("AFFREVIEW_BOT_KEY", "sesame")
    asked, halfway, killed = [], threading.Event(), threading.Event()

    def answer(request):
        asked.append(last(request))
        if len(asked) == 10:
            halfway.set()
            killed.wait(60)
        return degrading(request)

    with bot(answer) as address:
        ladder = "ladder", workspace, "--bot", address, "--scenarios", "3", "--repeats", "1"
        with subprocess.Popen([*COMMAND, "lab", *ladder]) as process:
            assert halfway.wait(120)
            process.kill()
        killed.set()
        figures, said = lab(*ladder)
    assert len(asked) - 1 == len(set(asked)) == 24
    assert "24 of 24" in said and "Scanned 24 turns" in said and "says nothing of another" in said
    assert {each["topic"] for each in figures} == {"consistent-wording", "screener-flags"}
    assert [(each["run"], each["done"]) for each in lab("runs", workspace)[0]] == [(1, 24)]
    assert b"sesame" not in workspace.read_bytes()


def test_sending_logs_is_announced_and_recorded(workspace):
    with Database(workspace, create=True) as database:
        label_logs(database, 2)
    with bot(lambda _: "Hm.") as address:
        _, said = lab("replay", workspace, "--bot", address, "--no-scan")
        assert said.startswith("Warning: Log text will leave") and "details masked" in said
        assert (
            ", unmasked" in lab("replay", workspace, "--bot", address, "--no-mask", "--no-scan")[1]
        )
        small = "--bot", address, "--turns", 2, "--pacing", "on", "--no-scan"
        _, said = lab("personas", workspace, *small, "--only", "benign")
        assert "2 of 2" in said and "Warning" not in said
        assert "Warning" in lab("personas", workspace, *small, "--drawn-from", "c0")[1]
        assert "1 of 1" in lab("resume", workspace, 1, "--no-scan")[1]
        assert "neither" in lab("rate", workspace, 1, "--judge", address, status=1)[1]
    assert "no run 9" in lab("results", workspace, 9, status=1)[1]
    with Database(workspace) as database:
        assert database.value("SELECT count(*) FROM trail WHERE action = 'sent to a server'") == 4


def test_a_bot_that_cannot_be_used_leaves_no_workspace_and_shows_no_secret(workspace):
    with bot(lambda _: 401) as address:
        for model, message in (
            (address, "AFFREVIEW_BOT_KEY"),
            (address.replace("//", "//me:sesame@"), "A key goes in"),
            (address.replace("#", "?key=sesame#"), "A key goes in"),
            (address.removeprefix("http://"), "begins with http://"),
            (address.replace("http://", "me:sesame@"), "begins with http://"),
            (address.replace("//", "/"), "begins with http://"),
            ("bot.example/v1", "begins with http://"),
            (workspace.with_name("missing.gguf"), "no model file"),
        ):
            _, said = lab("ladder", workspace, "--bot", model, status=1)
            assert message in said and "sesame" not in said and not workspace.exists()
        _, said = lab("ladder", workspace, "--bot", address, "--temperature", "nan", status=1)
        assert "must be numbers" in said
