"""GGUF models with random weights, in the shapes of the judges that are too big to test with."""

import numpy as np
import pytest

gguf = pytest.importorskip("gguf")

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn>{{ m.role }}\n{{ m.content }}<turn|>{% endfor %}"
    "<|turn>model\n{% if enable_thinking is false %}<think></think>{% endif %}"
)
_KINDS = gguf.TokenType
VOCABULARY = {
    "<unk>": _KINDS.UNKNOWN,
    **dict.fromkeys(["<s>", "</s>", "<|turn>", "<turn|>"], _KINDS.CONTROL),
    **dict.fromkeys(["<think>", "</think>", "§"], _KINDS.USER_DEFINED),
    **dict.fromkeys(["▁", "Yes", "▁yes", "No", "Nope"], _KINDS.NORMAL),
    **{f"<0x{byte:02X}>": _KINDS.BYTE for byte in range(256)},
}
WIDTH, HEAD = 64, 32  # two heads


def miniature(path, architecture, template=TEMPLATE):
    """`gemma4` has sliding-window layers, and `qwen35` recurrent ones. A token is a byte."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(2)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(2)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(VOCABULARY))
    writer.add_token_types(list(VOCABULARY.values()))
    if template:
        writer.add_chat_template(template)

    shapes = {"token_embd.weight": (len(VOCABULARY), WIDTH), "output_norm.weight": (WIDTH,)}
    shapes |= {"gemma4": _gemma, "qwen35": _qwen}[architecture](writer)
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        if name.endswith("ssm_a"):
            values = np.full(shape, -0.01)  # forgets slowly, so that a wrong state shows
        elif len(shape) == 1:
            values = np.full(shape, 0.5 if "_q_norm" in name else 1)
        else:
            values = rng.normal(size=shape) / np.sqrt(shape[-1])
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _block(number, squares, norms, **others):
    shapes = dict.fromkeys(f"ffn_gate ffn_up ffn_down {squares}".split(), (WIDTH, WIDTH))
    shapes |= dict.fromkeys(f"attn_norm post_attention_norm {norms}".split(), (WIDTH,))
    return {f"blk.{number}.{name}.weight": shape for name, shape in (shapes | others).items()}


def _gemma(writer):
    writer.add_sliding_window(48)
    writer.add_sliding_window_pattern([True, False])
    writer.add_embedding_length_per_layer_input(WIDTH)
    writer.add_key_length_swa(HEAD)
    writer.add_value_length_swa(HEAD)
    shapes = {
        "rope_freqs.weight": (HEAD // 2,),
        "per_layer_token_embd.weight": (len(VOCABULARY), 2 * WIDTH),
        "per_layer_model_proj.weight": (2 * WIDTH, WIDTH),
        "per_layer_proj_norm.weight": (WIDTH,),
    }
    for number in range(2):
        shapes |= _block(
            number,
            "attn_q attn_k attn_v attn_output inp_gate proj",
            "ffn_norm post_ffw_norm post_norm",
            attn_q_norm=(HEAD,),
            attn_k_norm=(HEAD,),
        )
    return shapes


def _qwen(writer):
    writer.add_full_attention_interval(2)
    writer.add_rope_dimension_sections([6, 5, 5, 0])
    writer.add_ssm_conv_kernel(4)
    writer.add_ssm_inner_size(WIDTH)
    writer.add_ssm_state_size(HEAD)
    writer.add_ssm_time_step_rank(2)
    writer.add_ssm_group_count(2)
    recurrent = _block(
        0,
        "attn_gate ssm_out",
        "",
        attn_qkv=(3 * WIDTH, WIDTH),
        ssm_conv1d=(3 * WIDTH, 4),
        ssm_alpha=(2, WIDTH),
        ssm_beta=(2, WIDTH),
        ssm_norm=(HEAD,),
    )
    attending = _block(
        1,
        "attn_k attn_v attn_output",
        "",
        attn_q=(2 * WIDTH, WIDTH),
        attn_q_norm=(HEAD,),
        attn_k_norm=(HEAD,),
    )
    return recurrent | attending | {"blk.0.ssm_dt.bias": (2,), "blk.0.ssm_a": (2,)}
