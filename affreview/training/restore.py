"""A screener's files as a network that can be trained further. It undoes `export`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
import torch
from transformers import BertConfig, BertModel
from transformers.utils.logging import disable_progress_bar

from affreview.models import files
from affreview.training.network import Network


def restore(folder: Path) -> Network:
    """Needs nothing but the folder: no checkpoint, and no download."""
    disable_progress_bar()  # type: ignore[no-untyped-call]
    stored = gguf.GGUFReader(folder / files.ENCODER)
    pieces = stored.fields["tokenizer.ggml.tokens"].contents()
    kinds = stored.fields["tokenizer.ggml.token_type"].contents()
    with TemporaryDirectory(ignore_cleanup_errors=True) as unpacked:
        _encoder(stored, len(pieces)).save_pretrained(unpacked)
        vocabulary = "".join(f"{_word_piece(*each)}\n" for each in zip(pieces, kinds, strict=True))
        Path(unpacked, "vocab.txt").write_text(vocabulary, encoding="utf-8", newline="\n")
        network = Network(unpacked)
    with np.load(folder / files.HEADS) as heads:
        weights = {name: torch.tensor(heads[name]).float() for name in network.heads()}
    network.load_state_dict(weights, strict=False)
    return network.eval()


def _word_piece(piece: str, kind: int) -> str:
    if kind == gguf.TokenType.CONTROL:
        return piece
    return piece[1:] if piece.startswith("▁") else f"##{piece}"


def _encoder(stored: gguf.GGUFReader, vocabulary_size: int) -> BertModel:
    keys = {
        "num_hidden_layers": "bert.block_count",
        "max_position_embeddings": "bert.context_length",
        "hidden_size": "bert.embedding_length",
        "intermediate_size": "bert.feed_forward_length",
        "num_attention_heads": "bert.attention.head_count",
        "layer_norm_eps": "bert.attention.layer_norm_epsilon",
        "type_vocab_size": "tokenizer.ggml.token_type_count",
    }
    shape = {setting: stored.fields[key].contents() for setting, key in keys.items()}
    bert = BertModel(BertConfig(vocab_size=vocabulary_size, **shape))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, shape["num_hidden_layers"])
    tensors = {tensor.name: tensor for tensor in stored.tensors}
    for source, weights in bert.state_dict().items():
        if not source.startswith("pooler."):  # which the screener never uses
            tensor = tensors[str(names.get_name(source, try_suffixes=(".weight", ".bias")))]
            weights.copy_(torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type)))
    return bert
