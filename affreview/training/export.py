"""Writing a trained network as the files that the app loads."""

from collections.abc import Mapping
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from affreview.models import files
from affreview.training.network import Network


def export(
    network: Network,
    heads: Mapping[str, NDArray[np.float32]],
    folder: Path,
    *,
    finely_tuned: bool = False,
) -> None:
    """A short tuning moves weights by less than a step of Q8_0, so what it trained stays in F16."""
    halved = {name: weights.astype(np.float16) for name, weights in heads.items()}
    np.savez(folder / files.HEADS, allow_pickle=False, **halved)

    writer = gguf.GGUFWriter(folder / files.ENCODER, "bert")
    _describe(writer, network)
    _add_vocabulary(writer, network)
    _add_weights(writer, network, finely_tuned)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(writer: gguf.GGUFWriter, network: Network) -> None:
    config = network.bert.config
    writer.add_name("affreview screener")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config.type_vocab_size)


def _add_vocabulary(writer: gguf.GGUFWriter, network: Network) -> None:
    tokenizer = network.tokenizer
    special = set(tokenizer.all_special_tokens)
    pieces = tokenizer.convert_ids_to_tokens(list(range(tokenizer.vocab_size)))

    def spelt(piece: str) -> str:
        # WordPiece marks a piece that continues a word; llama.cpp marks one that starts it.
        if piece in special:
            return piece
        return piece[2:] if piece.startswith("##") else f"▁{piece}"

    writer.add_tokenizer_model("bert")
    writer.add_token_list([spelt(piece) for piece in pieces])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if piece in special else gguf.TokenType.NORMAL for piece in pieces]
    )
    writer.add_bos_token_id(tokenizer.cls_token_id)
    writer.add_sep_token_id(tokenizer.sep_token_id)
    writer.add_unk_token_id(tokenizer.unk_token_id)
    writer.add_pad_token_id(tokenizer.pad_token_id)
    writer.add_mask_token_id(tokenizer.mask_token_id)


def _add_weights(writer: gguf.GGUFWriter, network: Network, finely_tuned: bool) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, network.bert.config.num_hidden_layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for source, tensor in network.bert.state_dict().items():
        if source.startswith("pooler."):
            continue
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        assert name, f"GGUF has no name for {source}"
        if not (tensor.ndim == 2 and name.startswith(("blk.", "token_embd."))):
            writer.add_tensor(name, tensor.numpy())
        elif finely_tuned and network.bert.get_parameter(source).requires_grad:
            writer.add_tensor(name, tensor.half().numpy())
        else:
            writer.add_tensor(name, gguf.quantize(tensor.numpy(), q8), raw_dtype=q8)
