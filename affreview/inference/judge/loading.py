"""Loads a GGUF model with as much on the GPU as fits. Only the judge's process imports this."""

from __future__ import annotations

import ctypes
import re
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp as llama

from affreview.errors import ModelError
from affreview.inference.encoder import model_settings
from affreview.inference.model_process import ALL_LAYERS
from affreview.inference.process import cores

_MIB = 1 << 20
_HEADROOM = 512  # MiB on each device, for its driver and the desktop

_DEVICE = re.compile(r": using device (\S+) \((.+)\) \(.*\) - (\d+) MiB free")
_LAYERS = re.compile(r"offloaded (\d+)/(\d+) layers")
_CACHE = re.compile(r"llama_(?:kv_cache|memory_recurrent): size = +([\d.]+) MiB")
_SCRATCH = re.compile(r"(\S+) compute buffer size = +([\d.]+) MiB")


def layers_from_log(log: str, weight_bytes: float) -> int:
    """Return how many layers fit, given the log of a dry run with every layer offloaded."""
    free = {name: int(size) for name, _, size in _DEVICE.findall(log)}
    if not (free and (layers := _LAYERS.search(log))):
        return 0
    scratch = {name: float(size) for name, size in _SCRATCH.findall(log)}
    room = sum(max(size - scratch.get(name, 0) - _HEADROOM, 0) for name, size in free.items())
    needed = weight_bytes / _MIB + sum(map(float, _CACHE.findall(log)))
    return int(int(layers[2]) * min(room / needed, 1))


def device(log: str) -> str:
    devices, layers = _DEVICE.findall(log), _LAYERS.search(log)
    if not (devices and layers and int(layers[1])):
        return "CPU"
    names = " and ".join(f"{name} ({maker.split(' (')[0]})" for name, maker, _ in devices)
    return f"{names}, {layers[1]} of {layers[2]} layers"


_BYTES_FOR_A_THREAD = 256 * _MIB  # of weights
CONTEXT = 4096
BRANCHES = 8  # questions at once; a recurrent model keeps a whole state for each
BATCH = 512

_log: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _hear(_level: int, line: bytes, _user_data: object) -> None:
    """Collect llama.cpp's log, the only source for what it put on each device."""
    _log.append(line.decode(errors="replace"))


class LoadedModel(NamedTuple):
    model: Any
    context: Any
    device: str


def layers_that_fit(path: Path) -> int:
    """Return how many layers fit on the GPU, from a dry run that reads and allocates nothing."""
    llama.llama_log_set(_hear, ctypes.c_void_p())
    llama.llama_backend_init()
    if not llama.llama_supports_gpu_offload():
        return 0
    settings = model_settings(ALL_LAYERS)
    settings.no_alloc = True
    settings.load_mode = llama.LLAMA_LOAD_MODE_NONE
    model, context = _open(path, settings)
    weights = _weights_to_offload(model)
    llama.llama_free(context)
    llama.llama_model_free(model)
    return layers_from_log("".join(_log), weights)


def load(path: Path, layers: int) -> LoadedModel:
    llama.llama_log_set(_hear, ctypes.c_void_p())
    llama.llama_backend_init()
    model, context = _open(path, model_settings(layers))
    return LoadedModel(model, context, device("".join(_log)))


def _weights_to_offload(model: Any) -> float:
    """Return the bytes of weights to offload. Gemma's E models keep a third in main memory."""
    width = re.search(r"embedding_length_per_layer_input \w+ += (\d+)", "".join(_log))
    rows = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    table = rows * llama.llama_model_n_layer(model) * (int(width[1]) if width else 0)
    return float(llama.llama_model_size(model) * (1 - table / llama.llama_model_n_params(model)))


def _open(path: Path, placement: Any) -> tuple[Any, Any]:
    _log.clear()
    model = llama.llama_model_load_from_file(bytes(path), placement)
    if not model:
        reason = re.search(r"error loading model: (.+)", "".join(_log))
        raise ModelError("llama.cpp could not load it" + (f" ({reason[1]})" if reason else ""))
    if not llama.llama_model_chat_template(model, None):
        raise ModelError("it has no chat template, so it is not an instruct model")
    settings = llama.llama_context_default_params()
    settings.n_ctx = min(CONTEXT, llama.llama_model_n_ctx_train(model) or CONTEXT)
    settings.n_batch = settings.n_ubatch = BATCH
    settings.n_seq_max = settings.n_outputs_max = BRANCHES + 1
    settings.kv_unified = True  # branches share the trunk's cache instead of copying it
    settings.swa_full = True  # a sliding window that forgets cannot be wound back
    settings.n_threads_batch = cores()
    # Writing waits on memory, not on cores. Threads also meet hundreds of times for each token,
    # which on a busy machine costs a small model several times its own work.
    settings.n_threads = min(cores(), 8, 1 + llama.llama_model_size(model) // _BYTES_FOR_A_THREAD)
    context = llama.llama_init_from_model(model, settings)
    if not context:
        raise ModelError("there is not enough memory for it")
    return model, context
