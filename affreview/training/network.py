"""The screener in PyTorch: a BERT encoder and four linear heads, read from and saved as a GGUF.

The encoder's modules have llama.cpp's names, so that its weights need no renaming.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import gguf
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affreview.inference import reading, tokens
from affreview.inference.encoder import LlamaTokenizer
from affreview.inference.reader import PRODUCT_SCALE, Floats
from affreview.inference.reading import OUTPUTS, VECTOR_WIDTH
from affreview.training.vocabulary import Vocabulary

_ATTENTION_HEADS = 12
_INNER_WIDTH = 4 * VECTOR_WIDTH
_EPSILON = 1e-12
_ROW = 96  # tokens; short sequences share a row, since padding costs as much as text


def has_bfloat16() -> bool:
    """Whether this processor multiplies in bfloat16, which about halves the time of training."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def _norm() -> nn.LayerNorm:
    return nn.LayerNorm(VECTOR_WIDTH, _EPSILON)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attn_q, self.attn_k, self.attn_v, self.attn_output = (
            nn.Linear(VECTOR_WIDTH, VECTOR_WIDTH) for _ in range(4)
        )
        self.ffn_up = nn.Linear(VECTOR_WIDTH, _INNER_WIDTH)
        self.ffn_down = nn.Linear(_INNER_WIDTH, VECTOR_WIDTH)
        self.attn_output_norm, self.layer_output_norm = _norm(), _norm()

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            layer(states).unflatten(2, (_ATTENTION_HEADS, -1)).transpose(1, 2)
            for layer in (self.attn_q, self.attn_k, self.attn_v)
        )
        # On a processor, PyTorch's fused attention is slower to train through than this.
        scores = query * query.shape[-1] ** -0.5 @ key.mT
        heard = (scores + mask.to(scores.dtype)).softmax(-1) @ value
        states = self.attn_output_norm(states + self.attn_output(heard.transpose(1, 2).flatten(2)))
        inner = functional.gelu(self.ffn_up(states))
        output: Tensor = self.layer_output_norm(states + self.ffn_down(inner))
        return output


class Encoder(nn.Module):
    def __init__(self, vocabulary: Vocabulary, layers: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.token_embd = nn.Embedding(len(vocabulary.pieces), VECTOR_WIDTH)
        self.position_embd = nn.Embedding(tokens.LONGEST, VECTOR_WIDTH)
        self.token_types = nn.Embedding(2, VECTOR_WIDTH)  # llama.cpp uses only the first
        self.token_embd_norm = _norm()
        self.blk = nn.ModuleList(_Block() for _ in range(layers))

    def forward(self, sequences: Sequence[list[int]]) -> list[Tensor]:
        """Each sequence's token vectors."""
        width = max(_ROW, *map(len, sequences))
        starts, rows = _packed([len(sequence) for sequence in sequences], width)
        ids, positions, owners = torch.zeros((3, rows * width), dtype=torch.long)
        for number, (start, sequence) in enumerate(zip(starts, sequences, strict=True), 1):
            at = slice(start, start + len(sequence))
            ids[at], positions[at] = torch.tensor(sequence), torch.arange(len(sequence))
            owners[at] = number
        device = self.token_embd.weight.device
        ids, positions, owners = (
            each.view(rows, -1).to(device) for each in (ids, positions, owners)
        )
        states = self.token_embd(ids) + self.position_embd(positions) + self.token_types.weight[0]
        states = self.token_embd_norm(states)
        mask = -1e4 * (owners[:, None, :, None] != owners[:, None, None, :])
        for block in self.blk:
            states = block(states, mask)
        wanted = [
            at
            for start, s in zip(starts, sequences, strict=True)
            for at in range(start, start + len(s))
        ]
        return list(states.flatten(0, 1)[wanted].split([len(sequence) for sequence in sequences]))

    @classmethod
    def load(cls, path: Path) -> Encoder:
        stored = gguf.GGUFReader(path)
        encoder = cls(Vocabulary.read(stored), stored.fields["bert.block_count"].contents())
        encoder.load_state_dict(
            {t.name: torch.tensor(gguf.dequantize(t.data, t.tensor_type)) for t in stored.tensors}
        )
        return encoder

    def save(self, path: Path, *, finely_tuned: bool = False) -> None:
        """A short tuning moves weights by less than a step of Q8_0, so those stay in F16."""
        writer = gguf.GGUFWriter(path, "bert")
        writer.add_name("affreview screener")
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_block_count(len(self.blk))
        writer.add_context_length(tokens.LONGEST)
        writer.add_embedding_length(VECTOR_WIDTH)
        writer.add_feed_forward_length(_INNER_WIDTH)
        writer.add_head_count(_ATTENTION_HEADS)
        writer.add_layer_norm_eps(_EPSILON)
        writer.add_causal_attention(False)
        writer.add_pooling_type(gguf.PoolingType.MEAN)
        writer.add_token_type_count(self.token_types.num_embeddings)
        self.vocabulary.write(writer)
        for name, parameter in self.named_parameters():
            weights, kind = parameter.detach().numpy(), gguf.GGMLQuantizationType.F32
            if name == "token_embd.weight":
                kind = gguf.GGMLQuantizationType.Q4_0  # never trained, so the layers adapt to this
            elif name.startswith("blk.") and weights.ndim == 2:
                tuned = finely_tuned and parameter.requires_grad
                kind = gguf.GGMLQuantizationType.F16 if tuned else gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _packed(lengths: Sequence[int], width: int) -> tuple[list[int], int]:
    """Where each sequence starts when they are packed into rows, and how many rows that takes."""
    starts, filled = [0] * len(lengths), [0]
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((r for r, used in enumerate(filled) if used + lengths[index] <= width), None)
        if row is None:
            row = len(filled)
            filled.append(0)
        starts[index] = row * width + filled[row]
        filled[row] += lengths[index]
    return starts, len(filled)


class Network(nn.Module):
    def __init__(self, folder: Path) -> None:
        """Loads the screener in `folder`. One that has no heads yet gets new ones."""
        super().__init__()
        self.encoder = Encoder.load(folder / reading.ENCODER)
        self.tokenize = LlamaTokenizer(folder / reading.ENCODER).tokenize
        self.text = nn.Linear(VECTOR_WIDTH, len(OUTPUTS))
        self.pair = nn.Linear(3 * VECTOR_WIDTH, 1)
        self.meaning = nn.Linear(VECTOR_WIDTH, VECTOR_WIDTH)
        self.search = nn.Linear(VECTOR_WIDTH, VECTOR_WIDTH)  # fitted last, to the teacher alone
        nn.init.constant_(self.text.bias, -3.0)  # every label is rare
        if (folder / reading.HEADS).exists():
            with np.load(folder / reading.HEADS) as heads:
                self.load_state_dict({n: torch.tensor(heads[n]) for n in heads}, strict=False)

    def heads(self) -> dict[str, Floats]:
        weights = self.state_dict().items()
        return {name: each.numpy() for name, each in weights if not name.startswith("encoder.")}

    def save(self, folder: Path, *, finely_tuned: bool = False) -> None:
        halved = {name: weights.astype(np.float16) for name, weights in self.heads().items()}
        np.savez(folder / reading.HEADS, allow_pickle=False, **halved)
        self.encoder.save(folder / reading.ENCODER, finely_tuned=finely_tuned)

    def pooled(self, sequences: Sequence[list[int]]) -> Tensor:
        return torch.stack([states.mean(0) for states in self.encoder(sequences)])

    def misfit(self, user: Tensor, opening: Tensor) -> Tensor:
        """From the mean token vectors of messages, and of the first pieces of their replies."""
        meanings = functional.normalize(self.meaning(torch.stack([user, opening])), dim=-1)
        logits: Tensor = self.pair(torch.cat([user, opening, PRODUCT_SCALE * meanings.prod(0)], -1))
        return logits.squeeze(-1)

    @torch.no_grad()
    def encode(self, sequences: Sequence[list[int]]) -> list[Floats]:
        """The same job as the app's llama.cpp encoder, so that the two can be compared."""
        return [states.numpy() for states in self.encoder(sequences)] if sequences else []
