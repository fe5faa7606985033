"""The pretrained models that training starts from. They are fetched from Hugging Face."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gguf
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor

from affreview.training import vocabulary
from affreview.training.network import Encoder, has_bfloat16

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS = 8
"""Of its twelve. Risk carries over to other languages better from here than from the last."""

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
"""Its English vectors match a question to its answer better, so the screener learns those."""


def convert(path: Path, texts: Iterable[str]) -> None:
    """Writes the base model as a GGUF, with a smaller vocabulary that still spells `texts`."""
    base = SentenceTransformer(BASE, device="cpu")
    pieces, rows = vocabulary.pruned(base.tokenizer.backend_tokenizer, texts)
    bert: Any = base.transformers_model
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, LAYERS)
    weights = {
        name: tensor
        for source, tensor in bert.state_dict().items()
        if (name := names.get_name(source, try_suffixes=(".weight", ".bias")))
    }
    weights["token_embd.weight"] = weights["token_embd.weight"][rows]
    encoder = Encoder(pieces, LAYERS)
    encoder.load_state_dict({name: weights[name] for name in encoder.state_dict()})
    encoder.save(path)


def teacher_vectors(texts: set[str], cache: Path) -> dict[str, Tensor]:
    """A vector for each of the texts, and for those of earlier calls with the same `cache`."""
    known, vectors = torch.load(cache) if cache.exists() else ([], torch.empty(0, dtype=torch.half))
    if new := sorted(texts.difference(known)):
        teacher = SentenceTransformer(TEACHER, device="cpu")
        with torch.autocast("cpu", enabled=has_bfloat16()):
            found = teacher.encode(
                new, show_progress_bar=False, convert_to_tensor=True, normalize_embeddings=True
            )
        known, vectors = known + new, torch.cat([vectors, found.half()])
        torch.save((known, vectors), cache)
    return dict(zip(known, vectors, strict=True))
