import pytest

from affreview.inference.hardware import Build, Gpu, Machine
from affreview.scanning.offer import best_for

GIB = 2**30


@pytest.mark.parametrize(
    ("ram", "gpu", "name", "on_gpu"),
    [
        (16, Gpu("Card", "CUDA", 24 * GIB), "gemma-4-31b", True),
        (64, Gpu("Card", "CUDA", 20 * GIB), "gemma-4-26b", True),
        (64, Gpu("Card", "Vulkan", 8 * GIB), "gemma-4-e4b", True),
        (16, Gpu("Apple M2", "Metal", 11 * GIB, integrated=True), "gemma-4-12b", True),
        (16, Gpu("On the chip", "Vulkan", 12 * GIB, integrated=True), "gemma-4-e4b", False),
        (64, None, "gemma-4-26b", False),  # the larger one fits, and would take minutes a turn
        (8, Gpu("Old card", "CUDA", 2 * GIB), "qwen3.5-4b", False),
        (4, None, None, None),
    ],
)
def test_the_offer_is_the_strongest_judge_that_runs_well_here(ram, gpu, name, on_gpu):
    gpus = (gpu,) if gpu else ()
    offer = best_for(Machine(ram * GIB, gpus, Build((), gpus)))
    assert (offer and offer.entry.name, offer and offer.on_gpu) == (name, on_gpu)
