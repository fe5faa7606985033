"""A GGUF encoder run through llama.cpp's batch API. Only the worker process imports this."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from affreview.errors import ModelError
from affreview.inference import devices
from affreview.inference.model_process import ALL_LAYERS, CPU
from affreview.inference.process import cores
from affreview.inference.tokens import LONGEST

# Attention runs over a whole batch, masked, so on a CPU small batches are the quick ones.
_CPU_BATCH_TOKENS = 128
_MOST_SEQUENCES = 64
_MOST_LANES = 8
_MOST_TOKENS_PER_BYTE = 6  # one Arabic ligature stands for 18 letters

_NO_DEVICES = (ctypes.c_void_p * 1)()

_gpus_named: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _hear(_level: int, line: bytes, _user_data: object) -> None:
    """Silences llama.cpp, whose log is also the one place that names the device it chose."""
    if match := re.search(rb"using device \S+ \((.+)\) \(.*\) - ", line):
        _gpus_named.append(match[1].decode(errors="replace"))


def model_settings(layers: int) -> Any:
    """llama.cpp's settings for a model with this many layers on the GPU."""
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = layers
    if layers == CPU:  # or llama.cpp would still send large batches to the GPU
        settings.devices = ctypes.addressof(_NO_DEVICES)
    elif (index := devices.chosen_gpu()) is not None:
        settings.split_mode, settings.main_gpu = llama.LLAMA_SPLIT_MODE_NONE, index
    return settings


class LlamaTokenizer:
    """A GGUF's vocabulary alone."""

    def __init__(self, path: Path) -> None:
        llama.llama_log_set(_hear, ctypes.c_void_p())
        settings = llama.llama_model_default_params()
        settings.vocab_only = True
        self._load(path, settings)

    def _load(self, path: Path, settings: Any) -> Any:
        if not (model := llama.llama_model_load_from_file(bytes(path), settings)):
            raise ModelError(f"llama.cpp could not load {path}")
        self._vocabulary = llama.llama_model_get_vocab(model)
        return model

    def tokenize(self, text: str) -> list[int]:
        encoded = text.encode(errors="replace")
        # A power of two, since ctypes is slow to make an array of a length that it has not seen.
        room = 1 << (_MOST_TOKENS_PER_BYTE * len(encoded)).bit_length()
        tokens = (llama.llama_token * room)()
        add_special = parse_special = False  # "</s>" in a log is only text
        count = llama.llama_tokenize(
            self._vocabulary, encoded, len(encoded), tokens, room, add_special, parse_special
        )
        return list(tokens[:count])


class LlamaEncoder(LlamaTokenizer):
    """Gives a vector for every token. It lives as long as its process."""

    def __init__(self, path: Path, *, gpu: bool, spare_cores: int = 0) -> None:
        llama.llama_log_set(_hear, ctypes.c_void_p())
        llama.llama_backend_init()
        _gpus_named.clear()
        model = self._load(path, model_settings(ALL_LAYERS if gpu else CPU))
        self.device = ", ".join(_gpus_named) or "CPU"
        self._batch_tokens = LONGEST if _gpus_named else _CPU_BATCH_TOKENS

        # A context for each core beats one context on all of them: no thread waits for another.
        free = max(1, cores() - spare_cores)
        lanes = 1 if _gpus_named else min(free, _MOST_LANES)
        self._threads = ThreadPoolExecutor(lanes)
        self._idle: SimpleQueue[_Lane] = SimpleQueue()
        for _ in range(lanes):
            self._idle.put(_Lane(model))

    def encode(self, sequences: Sequence[list[int]]) -> list[NDArray[np.float32]]:
        results = self._threads.map(self._encode_batch, self._batches(sequences))
        return [states for batch in results for states in batch]

    def _batches(self, sequences: Sequence[list[int]]) -> Iterator[list[list[int]]]:
        batch: list[list[int]] = []
        for sequence in sequences:
            size = sum(map(len, batch)) + len(sequence)
            if batch and (size > self._batch_tokens or len(batch) == _MOST_SEQUENCES):
                yield batch
                batch = []
            batch.append(sequence)
        if batch:
            yield batch

    def _encode_batch(self, sequences: list[list[int]]) -> list[NDArray[np.float32]]:
        lane = self._idle.get()
        try:
            encoded = lane.encode(sequences)
        finally:
            self._idle.put(lane)
        # Half precision can overflow on one text, on a GPU that reads all others well.
        if self.device != "CPU" and not all(np.isfinite(states).all() for states in encoded):
            raise ModelError("its output is not a number")
        return encoded


class _Lane:
    """A llama.cpp context and its batch, for one thread at a time."""

    def __init__(self, model: Any) -> None:
        settings = llama.llama_context_default_params()
        settings.n_ctx = settings.n_batch = settings.n_ubatch = LONGEST
        settings.n_seq_max = _MOST_SEQUENCES
        settings.kv_unified = True
        settings.n_threads = settings.n_threads_batch = 1
        settings.embeddings = True
        settings.pooling_type = llama.LLAMA_POOLING_TYPE_NONE
        context = llama.llama_init_from_model(model, settings)
        if not context:
            raise ModelError("llama.cpp could not set aside memory for the model")
        self._context = context
        self._batch = llama.llama_batch_init(LONGEST, 0, 1)
        self._width = llama.llama_model_n_embd(model)

    def encode(self, sequences: list[list[int]]) -> list[NDArray[np.float32]]:
        batch: Any = self._batch
        token, pos, owners, owner, wanted = (
            batch.token,
            batch.pos,
            batch.n_seq_id,
            batch.seq_id,
            batch.logits,
        )
        row = 0
        for number, sequence in enumerate(sequences):
            for position, piece in enumerate(sequence):
                token[row], pos[row], owner[row][0] = piece, position, number
                owners[row] = wanted[row] = 1
                row += 1
        batch.n_tokens = row
        # A language model remembers the last batch. An encoder has no memory, and is just run.
        if memory := llama.llama_get_memory(self._context):
            llama.llama_memory_clear(memory, False)
        if status := llama.llama_decode(self._context, batch):
            raise ModelError(f"llama.cpp failed to run the model (status {status})")
        states = np.ctypeslib.as_array(
            llama.llama_get_embeddings(self._context), (row, self._width)
        ).copy()
        return np.split(states, np.cumsum([len(sequence) for sequence in sequences[:-1]]))
