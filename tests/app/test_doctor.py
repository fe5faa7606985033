import sys
from importlib import metadata

import pytest

from affreview.app import doctor
from affreview.inference import catalogue, hardware
from affreview.inference.hardware import Gpu
from tests.inference.stand_ins import gpu_tools, install, vulkan_summary
from tests.support import run

CARD = Gpu("NVIDIA GeForce RTX 4080", "CUDA")


@pytest.fixture
def cpu_build():
    if {"CUDA", "Metal", "Vulkan"} & set(hardware.installed_build().backends):
        pytest.skip("llama.cpp is built for a GPU here")


def test_a_gpu_that_the_build_cannot_use_gets_a_remedy(cpu_build, monkeypatch, tmp_path):
    gpu_tools(monkeypatch, tmp_path, nvidia=f"{CARD.name}, 16376")
    result = run("doctor")
    assert result.returncode == 0, result.stdout
    assert f"{CARD.name} (CUDA, 16 GiB)" in result.stdout
    assert f"cannot use {CARD.name}" in result.stdout
    assert "CUDA Toolkit" in result.stdout


def test_a_software_driver_needs_no_remedy_and_models_are_listed(monkeypatch, tmp_path):
    gpu_tools(monkeypatch, tmp_path, vulkan=vulkan_summary(("CPU", "llvmpipe")))
    entry = install(catalogue.find("gemma-4-e4b"))
    found = {name: finding for name, finding, _ in doctor.checks()}
    assert "llvmpipe" not in found["GPU"]
    assert "To use the GPU" not in found
    assert found["Judge models"] == f"gemma-4-e4b at {entry.path}"


def test_a_build_that_does_not_load_fails_the_check(monkeypatch, tmp_path):
    (tmp_path / "llama_cpp.py").write_text("raise OSError('libcudart.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    assert ("llama.cpp", "does not load. Reinstall affreview.", False) in doctor.checks()


def test_a_checkout_is_told_to_set_up_again(monkeypatch, tmp_path):
    script = tmp_path / "packaging" / "run.py"
    script.parent.mkdir()
    script.touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    set_up, _ = doctor.remedy(CARD, ["CPU"])
    assert set_up.endswith(f'"{script}" setup')


@pytest.mark.parametrize("backend", ["CUDA", "Metal", "Vulkan"])
def test_another_environment_is_told_to_compile_the_same_version(monkeypatch, tmp_path, backend):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    _, command = doctor.remedy(Gpu("Some GPU", backend), ["CPU"])
    assert f"-DGGML_{backend.upper()}=ON" in command
    assert command.endswith(f"llama-cpp-python=={metadata.version('llama-cpp-python')}")


def test_a_build_with_the_backend_is_not_told_to_rebuild(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "1")
    [step] = doctor.remedy(CARD, ["CUDA", "CPU"])
    assert "driver" in step
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    [step] = doctor.remedy(CARD, ["CUDA", "CPU"])
    assert "Unset CUDA_VISIBLE_DEVICES" in step
