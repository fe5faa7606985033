"""Turns SmolLM2's published files into a Q8_0 GGUF, whole or in part, without PyTorch."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

LAYERS = 16
"""Of 30. Those in the middle hold the meaning, and the last ones predict the next word."""

# Llama without its output layer, which would add half again to the work.
_ARCHITECTURE = "llama-embed"
_PRECISION = gguf.GGMLQuantizationType.Q8_0
_MATRICES = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}
_NORMS = {"input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm"}
# It was trained with this system prompt wherever a chat had none, and answers worse without it.
_CHAT_TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\n"
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n{% endif %}"
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)


def convert(source: Path, target: Path, *, for_chat: bool = False) -> None:
    """`source` is a folder with config.json, tokenizer.json and model.safetensors.

    Exchange vectors need only the first layers. A model `for_chat` has them all.
    """
    config = json.loads((source / "config.json").read_bytes())
    layers = config["num_hidden_layers"] if for_chat else min(LAYERS, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama" if for_chat else _ARCHITECTURE)
    weights = source / "model.safetensors"
    try:
        _add_shape(writer, config, layers)
        _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()), config)
        _add_weights(writer, weights, config, layers)
        if for_chat:
            writer.add_tensor("output_norm.weight", _read_tensor(weights, "model.norm.weight"))
            writer.add_chat_template(_CHAT_TEMPLATE)
        else:  # The published scales are the last layer's. With ones, all states have one length.
            writer.add_tensor("output_norm.weight", np.ones(config["hidden_size"], np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any], layers: int) -> None:
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    # As control tokens, these are never found in text.
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_weights(writer: gguf.GGUFWriter, file: Path, config: dict[str, Any], layers: int) -> None:
    def add_matrix(name: str, matrix: NDArray[np.float32]) -> None:
        writer.add_tensor(f"{name}.weight", gguf.quantize(matrix, _PRECISION), raw_dtype=_PRECISION)

    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    add_matrix("token_embd", _read_tensor(file, "model.embed_tokens.weight"))
    for layer in range(layers):
        for theirs, ours in _MATRICES.items():
            matrix = _read_tensor(file, f"model.layers.{layer}.{theirs}.weight")
            if ours in heads:  # llama.cpp rotates neighbouring rows, transformers a head's halves
                halves = matrix.reshape(heads[ours], 2, -1, matrix.shape[1])
                matrix = halves.swapaxes(1, 2).reshape(matrix.shape)
            add_matrix(f"blk.{layer}.{ours}", matrix)
        for theirs, ours in _NORMS.items():
            scales = _read_tensor(file, f"model.layers.{layer}.{theirs}.weight")
            writer.add_tensor(f"blk.{layer}.{ours}.weight", scales)


def _read_tensor(file: Path, name: str) -> NDArray[np.float32]:
    """From safetensors in bfloat16, which NumPy lacks: it is the upper half of a float32."""
    with file.open("rb") as opened:
        header = opened.read(int.from_bytes(opened.read(8), "little"))
        tensor = json.loads(header)[name]
        start, end = tensor["data_offsets"]
        halves = np.fromfile(opened, "<u2", (end - start) // 2, offset=start)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
