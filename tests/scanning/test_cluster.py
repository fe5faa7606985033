import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from affreview.inference import devices, hardware
from affreview.inference.hardware import Build, Gpu
from affreview.scanning.cluster import connection, workers
from tests.scanning.on_cluster import ISOLATED, run_isolated, scan_command


@pytest.fixture
def workspace(database):
    database.close()
    return database.path


def test_a_real_cluster_gives_the_local_scores_though_a_worker_is_killed():
    pytest.importorskip("ray", reason="Ray, of the cluster extra, is not installed")
    tools = shutil.which("unshare") and shutil.which("ip")
    if not tools or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("a network namespace cannot be made here, and Ray is not run outside one")
    result = run_isolated("-k", "both_models", capture_output=True, text=True, timeout=600)
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr


def test_without_ray_the_extra_is_named(workspace, monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda _: None)
    assert "`cluster` extra" in scan_command(workspace, "--ray", "auto", exits=1)


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:10001", "head:port", "[::1"])
def test_only_a_head_nodes_address_is_taken(workspace, monkeypatch, address):
    monkeypatch.setattr(connection, "find_spec", lambda _: True)
    assert "HOST:PORT" in scan_command(workspace, "--ray", address, exits=1)


def test_an_address_that_does_not_answer_is_named(workspace, monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda _: True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        said = scan_command(workspace, "--ray", address, exits=1)
    assert f"No Ray cluster answers at {address}" in said


@pytest.mark.parametrize(
    ("nodes", "screeners", "judges"),
    [
        ([{"CPU": 8}, {"CPU": 4}, {}], (12, 1, 0), (2, 4, 0)),
        ([{"CPU": 8}, {"CPU": 4, "GPU": 2}, {"GPU": 1}], (3, 0, 1), (3, 0, 1)),
    ],
)
def test_workers_take_gpus_or_else_cores(nodes, screeners, judges):
    shape = pytest.importorskip("affreview.scanning.cluster.pools", exc_type=ImportError).Shape
    assert shape.of(nodes, whole_nodes=False) == shape(*screeners)
    assert shape.of(nodes, whole_nodes=True) == shape(*judges)


CARD, ON_BOARD = Gpu("Card", "Vulkan"), Gpu("On board", "Vulkan", integrated=True)


@pytest.mark.parametrize(
    ("seen", "index"), [((), None), ((CARD,), None), ((ON_BOARD, CARD, CARD, CARD), "2")]
)
def test_a_worker_that_sees_several_gpus_keeps_to_its_own(monkeypatch, seen, index):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(get_gpu_ids=lambda: [2]))
    monkeypatch.setattr(hardware, "installed_build", lambda: Build(("Vulkan",), seen))
    monkeypatch.setenv(devices.GPU_INDEX, "0")
    assert workers.claim_gpu() == bool(seen)
    assert os.environ.get(devices.GPU_INDEX) == index
