import llama_cpp
import pytest

from affreview.inference import hardware
from affreview.inference.hardware import Build, Gpu, Machine
from tests.inference.stand_ins import gpu_tools, vulkan_summary

GIB = 2**30
CARD = Gpu("NVIDIA GeForce RTX 4080", "CUDA", 16 * GIB)
ON_BOARD = Gpu("Intel(R) Graphics (RPL-P)", "Vulkan", 24 * GIB, integrated=True)


def test_gpus_are_listed_once_with_cards_first_and_no_software_driver(monkeypatch, tmp_path):
    summary = vulkan_summary(
        ("INTEGRATED_GPU", ON_BOARD.name),
        ("DISCRETE_GPU", CARD.name),
        ("CPU", "llvmpipe (LLVM 15.0.6, 256 bits)"),
        ("INTEGRATED_GPU", "Microsoft Direct3D12 (Microsoft Basic Render Driver)"),
        ("DISCRETE_GPU", "AMD Radeon RX 7800 XT (RADV NAVI32)"),
    )
    nvidia = f"{CARD.name}, 16384\nNVIDIA GB10, [N/A]"
    gpu_tools(monkeypatch, tmp_path, nvidia=nvidia, vulkan=summary)
    assert hardware.system_gpus() == (
        CARD,
        Gpu("NVIDIA GB10", "CUDA"),
        Gpu("AMD Radeon RX 7800 XT (RADV NAVI32)", "Vulkan"),
        Gpu(ON_BOARD.name, "Vulkan", integrated=True),
    )


@pytest.mark.parametrize(("chip", "found"), [("Apple M3 Pro", ["Metal"]), ("Intel(R) Core", [])])
def test_apple_silicon_is_a_gpu(monkeypatch, tmp_path, chip, found):
    gpu_tools(monkeypatch, tmp_path, chip=chip)
    assert [gpu.backend for gpu in hardware.system_gpus()] == found


def test_tools_that_fail_or_are_missing_find_nothing(monkeypatch, tmp_path):
    gpu_tools(monkeypatch, tmp_path)
    assert hardware.system_gpus() == ()
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    assert hardware.system_gpus() == ()


def test_the_installed_build_answers():
    build = hardware.installed_build()
    assert "CPU" in build.backends
    assert not build.gpus or llama_cpp.llama_supports_gpu_offload()


def test_a_build_that_crashes_takes_only_the_child(monkeypatch, tmp_path):
    (tmp_path / "llama_cpp.py").write_text("import os\nos._exit(139)")
    monkeypatch.syspath_prepend(tmp_path)
    assert hardware.installed_build() is None


@pytest.mark.parametrize(
    ("present", "usable", "unused", "memory"),
    [
        ((), (), None, 0),
        ((CARD,), (), CARD, 0),
        ((ON_BOARD,), (), ON_BOARD, 0),
        ((CARD, ON_BOARD), (CARD,), None, 16),
        ((CARD, ON_BOARD), (ON_BOARD,), CARD, 24),
        ((CARD, ON_BOARD), (ON_BOARD, Gpu("RTX 4080", "Vulkan", 16 * GIB)), None, 16),
    ],
)
def test_only_what_the_build_can_use_counts(present, usable, unused, memory):
    machine = Machine(32 * GIB, present, Build(("CPU",), usable))
    assert (machine.unused, machine.gpu_memory) == (unused, memory * GIB)
