import subprocess
import sys

import pytest
from click.testing import CliRunner

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.scanning.commands import models
from tests.inference.stand_ins import MODEL, UNPINNED, install, serving, wait_for

ENTRY = catalogue.find(UNPINNED)


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with serving(monkeypatch) as served:
        yield served


def command(*arguments):
    return CliRunner().invoke(models, arguments, catch_exceptions=False)


@pytest.mark.parametrize("arguments", [(), ("list",)])
def test_the_list_needs_no_network(hub, arguments):
    install(ENTRY)
    listed = command(*arguments).stdout
    [line] = [line for line in listed.splitlines() if line.endswith("Installed")]
    assert line.split()[:4] == [UNPINNED, "6.98", "GB", "Apache-2.0"]
    assert listed.count("We have not measured this model.") == len(catalogue.entries())
    assert not hub.asked


def test_download_prints_the_path_and_remove_takes_it_away():
    result = command("download", UNPINNED)
    assert result.stdout == f"{ENTRY.path}\n"
    assert "matches the SHA-256 that the hub reports" in result.stderr
    assert ENTRY.path.read_bytes() == MODEL
    assert "already installed" in command("download", UNPINNED).stderr
    assert "Removed" in command("remove", UNPINNED).stderr
    with pytest.raises(ModelError, match="nothing to remove"):
        command("remove", UNPINNED)


@pytest.mark.parametrize("verb", ["download", "remove"])
def test_an_unknown_name_gets_the_known_ones(hub, verb):
    with pytest.raises(ModelError, match=f"It has .*{UNPINNED}"):
        command(verb, "../settings.ini")
    assert not hub.asked


def test_a_killed_download_resumes(hub):
    hub.stall_at = len(MODEL) // 2
    program = (
        "import pathlib, platformdirs, sys\n"
        "platformdirs.user_data_path = lambda *_, **__: pathlib.Path(sys.argv[1])\n"
        f"from affreview.scanning.commands import models; models(['download', '{UNPINNED}'])"
    )
    with subprocess.Popen([sys.executable, "-c", program, catalogue.folder().parent]) as process:
        try:
            wait_for(lambda: ENTRY.fetched)
        finally:
            process.kill()
    kept = ENTRY.fetched
    assert "Paused at" in command("list").stdout
    hub.go_on.set()
    command("download", UNPINNED)
    assert hub.starts == [0, kept]
    assert ENTRY.path.read_bytes() == MODEL
