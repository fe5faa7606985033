import sys

import pytest
from bootstrap.machine import Machine, compiler_remedy, has_compiler

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="stands in Linux programs")


@pytest.fixture
def add_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)

    def add(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return add


@pytest.mark.parametrize(
    ("host", "wheels", "builds"),
    [
        (Machine(), "", ""),
        (Machine(nvcc="nvcc", glslc="glslc"), "", ""),
        (Machine(cuda=(12, 2)), "cu122 cu121 cu118", ""),
        (Machine(cuda=(11, 8), nvcc="nvcc", vulkan=True), "cu118 vulkan", "CUDA"),
        (Machine(metal=True), "metal", "Metal"),
        (Machine(vulkan=True, glslc="glslc"), "vulkan", "Vulkan"),
    ],
)
def test_what_is_tried_follows_the_hardware(host, wheels, builds):
    assert [kind for family in host.gpu_wheel_families() for kind in family] == wheels.split()
    assert [build.device for build in host.gpu_builds()] == builds.split()


@linux_only
def test_cuda_is_read_from_a_driver_that_works(add_program, monkeypatch):
    assert Machine.detect().cuda is None
    add_program(
        "nvidia-smi", "echo '| NVIDIA-SMI 550.54  Driver Version: 550.54  CUDA Version: 12.4 |'"
    )
    assert Machine.detect().cuda == (12, 4)
    with monkeypatch.context() as patch:
        patch.setenv("AFFREVIEW_NO_GPU", "1")
        assert not Machine.detect().has_gpu
    add_program("nvidia-smi", "echo 'CUDA Version: 12.4, but no devices were found'; exit 6")
    assert Machine.detect().cuda is None


@linux_only
def test_a_missing_compiler_has_a_remedy_for_the_distribution(add_program):
    add_program("dnf")
    assert not has_compiler()
    assert "sudo dnf install gcc-c++" in compiler_remedy()
    add_program("clang++")
    assert has_compiler()
