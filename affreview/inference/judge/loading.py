"""Loads a GGUF model with as much on the GPU as fits. Only the judge's process imports this."""

from __future__ import annotations

import ctypes
import re
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp as llama

from affreview.errors import ModelError
from affreview.inference.encoder import cores
from affreview.inference.judge import loading_offload

CONTEXT = 4096
BRANCHES = 8  # questions at once; a recurrent model keeps a whole state for each
BATCH = 512

_log: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _hear(_level: int, line: bytes, _user_data: object) -> None:
    """Collect llama.cpp's log, the only source for what it put on each device."""
    _log.append(line.decode(errors="replace"))


class Loaded(NamedTuple):
    model: Any
    context: Any
    device: str


def layers_that_fit(path: Path) -> int:
    """Return how many layers fit on the GPU, from a dry run that reads and allocates nothing."""
    llama.llama_log_set(_hear, ctypes.c_void_p())
    llama.llama_backend_init()
    if not llama.llama_supports_gpu_offload():
        return 0
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = -1
    settings.no_alloc = True
    settings.load_mode = llama.LLAMA_LOAD_MODE_NONE
    model, context = _open(path, settings)
    weights = _weights_to_offload(model)
    llama.llama_free(context)
    llama.llama_model_free(model)
    return loading_offload.layers_that_fit("".join(_log), weights)


def load(path: Path, layers: int) -> Loaded:
    llama.llama_log_set(_hear, ctypes.c_void_p())
    llama.llama_backend_init()
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = layers
    no_devices = (ctypes.c_void_p * 1)()
    if not layers:  # or llama.cpp would still send large batches to the GPU
        settings.devices = ctypes.addressof(no_devices)
    model, context = _open(path, settings)
    return Loaded(model, context, loading_offload.device("".join(_log)))


def _weights_to_offload(model: Any) -> float:
    """Return the bytes of weights to offload. Gemma's E models keep a third in main memory."""
    width = re.search(r"embedding_length_per_layer_input \w+ += (\d+)", "".join(_log))
    rows = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    table = rows * llama.llama_model_n_layer(model) * (int(width[1]) if width else 0)
    return float(llama.llama_model_size(model) * (1 - table / llama.llama_model_n_params(model)))


def _open(path: Path, model_settings: Any) -> tuple[Any, Any]:
    _log.clear()
    model = llama.llama_model_load_from_file(bytes(path), model_settings)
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
    settings.n_threads = min(cores(), 8)  # writing waits on memory, not on cores
    context = llama.llama_init_from_model(model, settings)
    if not context:
        raise ModelError("there is not enough memory for it")
    return model, context
