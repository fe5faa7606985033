import pytest

from affreview.inference.hardware import Build, Gpu, Machine
from affreview.scanning.offer import best_for

GIB = 2**30


@pytest.mark.parametrize(
    ("cores", "ram", "gpu", "name", "on_gpu"),
    [
        (2, 16, Gpu("Card", "CUDA", 24 * GIB), "gemma-4-31b", True),
        (16, 64, Gpu("Card", "CUDA", 20 * GIB), "gemma-4-26b", True),
        (16, 64, Gpu("Card", "Vulkan", 8 * GIB), "gemma-4-e4b", True),
        (8, 16, Gpu("Apple M2", "Metal", 11 * GIB, integrated=True), "gemma-4-12b", True),
        (12, 64, Gpu("Apple M3", "Metal", 48 * GIB, integrated=True), "gemma-4-26b", True),
        (8, 16, Gpu("On the chip", "Vulkan", 12 * GIB, integrated=True), "gemma-4-e4b", False),
        (16, 64, None, "gemma-4-26b", False),  # the larger one fits, and would be too slow
        (8, 8, Gpu("Old card", "CUDA", 2 * GIB), "qwen3.5-4b", False),
        (16, 4, None, None, None),
        (2, 24, None, None, None),
        (4, 16, Gpu("On the chip", "Vulkan", 12 * GIB, integrated=True), None, None),
    ],
)
def test_the_offer_is_the_strongest_judge_that_runs_well_here(
    monkeypatch, cores, ram, gpu, name, on_gpu
):
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    gpus = (gpu,) if gpu else ()
    offer = best_for(Machine(ram * GIB, gpus, Build((), gpus)))
    assert (offer and offer.entry.name, offer and offer.on_gpu) == (name, on_gpu)
