"""The exchange model's published files in miniature, with random weights, on a hub of our own."""

import hashlib
import json
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from affreview.inference import catalogue
from affreview.inference.exchange.vectors import STATE_WIDTH
from tests.inference.stand_ins import serving

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_INNER = 32


def _tokenizer():
    """A token for each byte, spelt as GPT-2 spells them."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*SPECIAL, *map(chr, [*printable, *range(256, 512 - len(printable))]), "Ġt"]
    model = {"vocab": {token: at for at, token in enumerate(tokens)}, "merges": ["Ġ t"]}
    return {"model": model, "added_tokens": [{"content": token} for token in SPECIAL]}


def _safetensors(vocabulary):
    wide, keys = STATE_WIDTH, STATE_WIDTH // 3
    layer = {
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (wide, wide)),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (keys, wide)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (_INNER, wide)),
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (wide,)),
        "mlp.down_proj": (wide, _INNER),
    }
    shapes = {"embed_tokens": (vocabulary, wide)} | {f"layers.0.{n}": s for n, s in layer.items()}
    shapes["norm"] = (wide,)
    chance, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = chance.normal(size=shape) / shape[-1] ** 0.5 + (len(shape) == 1)
        halves = (values.astype(np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
        offsets = len(data), len(data := data + halves)
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


@cache
def _files():
    config = {
        **{"num_hidden_layers": 1, "hidden_size": STATE_WIDTH, "intermediate_size": _INNER},
        **{"num_attention_heads": 9, "num_key_value_heads": 3, "max_position_embeddings": 512},
        **{"rope_theta": 1e5, "rms_norm_eps": 1e-5, "bos_token_id": 1, "eos_token_id": 2},
    }
    tokenizer = _tokenizer()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": _safetensors(len(tokenizer["model"]["vocab"])),
    }


@contextmanager
def offered(monkeypatch):
    """The catalogue pins these files in place of the real ones, and the hub serves them."""
    real, files = catalogue.exchange(), dict(_files())
    pinned = (replace(s, sha256=hashlib.sha256(files[s.file]).hexdigest()) for s in real.sources)
    entry = replace(real, sources=tuple(pinned))
    monkeypatch.setattr(catalogue, "exchange", lambda: entry)
    with serving(monkeypatch) as hub:
        hub.files, hub.redirects, hub.tag = files, False, "none"
        yield hub
