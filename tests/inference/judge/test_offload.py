import llama_cpp as llama
import pytest

from affreview.inference.judge import loading
from tests.inference.judge.miniatures import miniature

MIB = 1 << 20


def log(*free, layers=40):
    """In llama.cpp's wording: 1,000 MiB of caches, and 488 MiB of scratch on each device."""
    devices = "".join(
        f"llama_prepare_model_devices: using device Vulkan{number} (llvmpipe (LLVM 15, 256 bits)) "
        f"(unknown id) - {size} MiB free\n"
        f"sched_reserve:    Vulkan{number} compute buffer size =   488.00 MiB\n"
        for number, size in enumerate(free)
    )
    return (
        f"{devices}load_tensors: offloaded {layers}/40 layers to GPU\n"
        "llama_kv_cache: size =  600.00 MiB (  4096 cells,  30 layers,  9/1 seqs)\n"
        "llama_memory_recurrent: size =  400.00 MiB (     9 cells,   9 layers,  9 seqs)\n"
        "sched_reserve: Vulkan_Host compute buffer size =   900.00 MiB\n"
    )


@pytest.mark.parametrize(
    ("free", "layers"),
    [([], 0), ([900], 0), ([5000], 20), ([8999], 39), ([24000], 40), ([5000, 3000, 100], 30)],
)
def test_as_many_layers_as_fit_beside_their_caches(free, layers):
    assert loading.layers_from_log(log(*free), 7000 * MIB) == layers


def test_the_device_is_the_one_that_holds_layers():
    assert loading.device(log(5000, layers=20)) == "Vulkan0 (llvmpipe), 20 of 40 layers"
    assert loading.device(log(5000, layers=0)) == loading.device(log()) == "CPU"


def test_a_dry_run_leaves_out_the_table_that_stays_in_main_memory(tmp_path, monkeypatch):
    path = miniature(tmp_path / "model.gguf", "gemma4")
    monkeypatch.setattr(llama, "llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr(loading, "layers_from_log", lambda _log, weight_bytes: weight_bytes)
    sizes = {t.name: t.n_bytes for t in pytest.importorskip("gguf").GGUFReader(path).tensors}
    expected = sum(sizes.values()) - sizes["per_layer_token_embd.weight"]
    assert loading.layers_that_fit(path) == pytest.approx(expected)
