"""The screener in PyTorch: a sentence-transformers encoder and three linear heads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn

from affreview.models.reading import OUTPUTS, VECTOR_WIDTH
from affreview.models.tokens import Pair
from affreview.training.lanes import Dropout

BASE = "sentence-transformers/all-MiniLM-L6-v2"


class Network(nn.Module):
    def __init__(self, start: str = BASE) -> None:
        """`start` is the name or folder of the encoder to begin with."""
        super().__init__()
        base = SentenceTransformer(
            start, device="cpu", config_kwargs={"attention_probs_dropout_prob": 0.0}
        )
        self.tokenizer = base.tokenizer
        self.bert: Any = base.transformers_model
        for module in list(base.modules()):
            if isinstance(plain := getattr(module, "dropout", None), nn.Dropout):
                module.dropout = Dropout(plain.p)
        self.text = nn.Linear(VECTOR_WIDTH, len(OUTPUTS))
        self.pair = nn.Linear(4 * VECTOR_WIDTH, 1)
        self.meaning = nn.Linear(VECTOR_WIDTH, VECTOR_WIDTH)
        nn.init.constant_(self.text.bias, -3.0)  # every label is rare
        nn.init.eye_(self.meaning.weight)
        nn.init.zeros_(self.meaning.bias)

    def heads(self) -> dict[str, NDArray[np.float32]]:
        weights = self.state_dict().items()
        return {name: tensor.numpy() for name, tensor in weights if not name.startswith("bert.")}

    def tokenize(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return tokens

    def states(self, sequences: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Each token's vector and the padding mask. No segment ids: llama.cpp passes none."""
        ids = nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sequences], batch_first=True)
        ids = ids.to(self.bert.device)
        mask = ids != self.tokenizer.pad_token_id
        return self.bert(input_ids=ids, attention_mask=mask).last_hidden_state, mask

    def pooled(self, sequences: Sequence[list[int]]) -> Tensor:
        states, mask = self.states(sequences)
        return _mean(states, mask)

    def misfit(self, pairs: Sequence[Pair]) -> Tensor:
        states, mask = self.states([pair.tokens for pair in pairs])
        in_user, in_reply = torch.zeros((2, *mask.shape), dtype=torch.bool)
        for row, pair in enumerate(pairs):
            in_user[row, pair.user] = in_reply[row, pair.reply] = True
        user, reply = (_mean(states, side.to(mask.device)) for side in (in_user, in_reply))
        logits: Tensor = self.pair(torch.cat([user, reply, user * reply, (user - reply).abs()], 1))
        return logits.squeeze(1)

    @torch.no_grad()
    def encode(self, sequences: Sequence[list[int]]) -> list[NDArray[np.float32]]:
        """The same job as the app's llama.cpp encoder, so that the two can be compared."""
        return [self.states([sequence])[0][0].numpy() for sequence in sequences]


def _mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
