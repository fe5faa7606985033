"""Scans on a real Ray cluster of two nodes, in a network namespace that has only loopback.

    python -m tests.scanning.on_cluster [pytest's arguments]

The suite runs the first of these tests, through test_cluster.py. The rest take a few minutes.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from affreview.app.cli import main
from affreview.bundled import SAMPLE_LOGS
from affreview.importing.service import import_logs
from affreview.inference import reading
from affreview.inference.judge.judge import open_judge
from affreview.inference.worker import screener_hash
from affreview.jobs import JobContext
from affreview.records import Flag
from affreview.scanning import service
from affreview.scanning.cluster import connection
from affreview.scanning.judging import Budget, Choice
from affreview.workspace import judgements, screeners, trail
from affreview.workspace.database import Database
from tests.judges import smol_gguf
from tests.support import table

# Its own process ids too: all that Ray starts ends with the run, and nothing else can be killed.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]


def run_isolated(*arguments, **options):
    judge = smol_gguf()
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray's head asks cloud metadata addresses where it is, statistics or no.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, and no DNS server asked
            "JUDGE": str(judge),
        }
        script = 'ip link set lo up && "$@"'
        command = [*ISOLATED, "sh", "-c", script, "sh", sys.executable, "-m", "pytest", __file__]
        root = Path(__file__).parents[2]
        return subprocess.run(
            [*command, *arguments], env=os.environ | settings, cwd=root, **options
        )


@pytest.fixture(autouse=True)
def private_home():
    """The whole run has a home of its own, and Ray keeps the cluster's token there."""


@pytest.fixture(scope="module")
def nodes():
    from ray.cluster_utils import Cluster

    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this file as a program"
    started = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
    started.add_node()
    yield started
    started.shutdown()


@pytest.fixture(scope="module")
def scanned_here(tmp_path_factory):
    """Two copies of a workspace: one as imported, and one after a scan on this computer."""
    folder = tmp_path_factory.mktemp("workspaces")
    with Database(folder / "imported.affreview", create=True) as database:
        import_logs(database, sorted(SAMPLE_LOGS.glob("*.jsonl")))
    with Database(shutil.copy(database.path, folder / "here.affreview")) as here:
        service.scan(here)
        return database.path, here.path, results(here)


@pytest.fixture
def workspace(scanned_here, tmp_path):
    return shutil.copy(scanned_here[0], tmp_path / "there.affreview")


def results(database):
    readings = database.rows("SELECT * FROM readings ORDER BY input")  # would show any repeat
    return table(database, "turns"), readings


def workers():
    """Ray's actors, which are the parents of the models' processes."""
    serving = (p for p in psutil.Process().children(recursive=True) if is_model(p))
    return [p.parent() for p in serving]


def is_model(process):
    try:
        return any(part.endswith(".serve") for part in process.cmdline())
    except psutil.Error:
        return False


@contextmanager
def once_under_way(act):
    """A progress report that calls `act` at the first answer from the cluster."""
    acted = []

    def report(progress):
        if "Ray worker" in progress.text and not acted:
            acted.append(progress)
            act()

    yield report
    assert acted


def kill_a_worker():
    workers()[0].kill()


def judged(database, model, turns, **how):
    with open_judge(model) as judge:  # spares the quick check, which is slow and which it fails
        judgements.appoint(
            database,
            judgements.JudgeStatus(
                judge.identity, "", True, "", True, "", dict.fromkeys(Flag, 0.9)
            ),
        )
    progress = Choice(model).read(database, Budget(turns), **how)
    assert (progress.done, progress.failed) == (turns, [])
    return database.rows("SELECT * FROM judgements ORDER BY ALL"), table(database, "turns")


def scan_command(*arguments, exits=0):
    result = CliRunner().invoke(main, ["scan", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exits, result.stderr
    return result.stderr


def test_both_models_give_the_local_scores_though_a_worker_is_killed(
    nodes, workspace, scanned_here, tmp_path
):
    model = os.environ["JUDGE"]
    with Database(workspace) as database, connection.connected(nodes.address, database) as joined:
        with once_under_way(kill_a_worker) as report:
            progress = service.scan(database, JobContext(report), cluster=joined.screeners())
        assert results(database) == scanned_here[2]
        assert (progress.finished, progress.read) == (True, len(scanned_here[2][1]))
        [sent] = trail.of_actions(database, ["sent to a server"])
        assert nodes.address in sent.facts["host"]
        there = judged(database, model, 2, cluster=joined.judges(model, None))
    with Database(shutil.copy(scanned_here[1], tmp_path / "here.affreview")) as database:
        assert there == judged(database, model, 2)
        assert database.value("SELECT count(mixed) FROM judgements")


def test_a_judge_that_is_killed_loses_and_repeats_nothing(nodes, scanned_here, tmp_path):
    model = os.environ["JUDGE"]
    here, there = (shutil.copy(scanned_here[1], tmp_path / f"{n}.affreview") for n in "ab")
    with (
        Database(there) as database,
        connection.connected(nodes.address, database) as joined,
        once_under_way(kill_a_worker) as report,
    ):
        found = judged(
            database, model, 8, job=JobContext(report), cluster=joined.judges(model, None)
        )
    with Database(here) as database:
        assert found == judged(database, model, 8)


def test_the_scan_outlasts_a_whole_node(nodes, workspace, scanned_here):
    doomed = nodes.add_node(num_cpus=1)
    with (
        Database(workspace) as database,
        connection.connected(nodes.address, database) as joined,
        once_under_way(lambda: nodes.remove_node(doomed, allow_graceful=False)) as report,
    ):
        service.scan(database, JobContext(report), cluster=joined.screeners())
        assert results(database) == scanned_here[2]


def test_a_gpu_that_llama_cpp_cannot_use_leaves_the_work_to_all_the_cores(nodes, workspace):
    """The GPU is only one on Ray's books."""
    seen = []

    def look():
        models = [child for worker in workers() for child in worker.children() if is_model(child)]
        seen.extend("gpu" in model.cmdline() for model in models)

    with_gpu = nodes.add_node(num_cpus=0, num_gpus=1)
    with (
        Database(workspace) as database,
        connection.connected(nodes.address, database) as joined,
        once_under_way(look) as report,
    ):
        scanned = service.scan(database, JobContext(report), cluster=joined.screeners())
    nodes.remove_node(with_gpu)
    assert scanned.finished
    assert scanned.device == "2 Ray workers (CPU)"
    assert seen and not any(seen)


def test_a_workspaces_own_screener_is_carried_to_the_nodes(nodes, workspace, tmp_path, monkeypatch):
    own = shutil.copytree(reading.SHIPPED, tmp_path / "own")
    with (own / reading.ENCODER).open("ab") as encoder:
        encoder.write(bytes(32))  # padding, which gives it another hash
    monkeypatch.setattr(screeners, "in_use", lambda _: screeners.Screener(own, screener_hash(own)))
    assert "Scanned" in scan_command(workspace, "--ray", nodes.address)
    with Database(workspace) as database:
        assert database.rows("SELECT DISTINCT model FROM readings") == [(screener_hash(own),)]


def test_the_command_warns_checks_the_judge_on_a_node_and_says_what_a_node_lacks(
    nodes, workspace, tmp_path
):
    from tests.inference.judge.miniatures import miniature

    said = scan_command(workspace, "--ray", "auto", "--judge", tmp_path / "no.gguf", exits=1)
    assert "On the cluster: There is no model file at" in said
    judge = miniature(tmp_path / "tiny.gguf", "gemma4")
    said = scan_command(workspace, "--ray", nodes.address, "--judge", judge, "--judge-turns", 2)
    assert "it is sent, unmasked, to the nodes" in said
    assert "turns on 2 Ray workers (CPU)" in said and "failed the quick check" in said


if __name__ == "__main__":
    sys.exit(run_isolated(*sys.argv[1:]).returncode)
