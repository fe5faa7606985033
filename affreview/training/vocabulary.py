"""The screener's word pieces: the base model's, less those that its languages seldom use.

The base model has 250,000 pieces, whose embeddings alone would not fit in the project. A word
whose piece is dropped is still read, in smaller pieces.
"""

from __future__ import annotations

import base64
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import gguf

from affreview.inference import tokens
from affreview.scanning.language import KNOWN

SIZE = 90_000

_SPECIAL = tokens.UNKNOWN + 1
_WORDS_PER_LANGUAGE = 60_000
_WEIGHTS = {"en": 30.0, **dict.fromkeys(("es", "pt", "fr", "de", "zh", "ar", "hi", "ru"), 3.0)}
_WORDFREQ_CODES = {"hr": "sh", "no": "nb"}
_SCRIPTS_WITHOUT_WORD_LISTS = {"THAI": 2_500}  # how many pieces each keeps, commonest first


@dataclass(frozen=True)
class Vocabulary:
    """A SentencePiece unigram model."""

    pieces: list[str]
    scores: list[float]  # log-probabilities
    normaliser: bytes

    @classmethod
    def read(cls, stored: gguf.GGUFReader) -> Vocabulary:
        names = "tokens", "scores", "precompiled_charsmap"
        pieces, scores, table = (stored.fields[f"tokenizer.ggml.{n}"].contents() for n in names)
        return cls(pieces, scores, bytes(table))

    def write(self, writer: gguf.GGUFWriter) -> None:
        kinds = [gguf.TokenType.CONTROL] * (_SPECIAL - 1) + [gguf.TokenType.UNKNOWN]
        writer.add_tokenizer_model("t5")  # llama.cpp's name for a unigram model
        writer.add_token_list(self.pieces)
        writer.add_token_scores(self.scores)
        writer.add_token_types(kinds + [gguf.TokenType.NORMAL] * (len(self.pieces) - _SPECIAL))
        writer.add_precompiled_charsmap(self.normaliser)
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        writer.add_bos_token_id(tokens.START)
        writer.add_pad_token_id(tokens.PADDING)
        writer.add_eos_token_id(tokens.END)
        writer.add_unk_token_id(tokens.UNKNOWN)


def pruned(tokenizer: Any, texts: Iterable[str]) -> tuple[Vocabulary, list[int]]:
    """The pieces to keep of a Hugging Face tokenizer, and their rows in its embeddings.

    Every piece of `texts` is kept, and every single character. The rest go by their frequency.
    """
    described = json.loads(tokenizer.to_str())
    pieces, scores = zip(*described["model"]["vocab"], strict=True)
    kept = {*range(_SPECIAL), *(row for row, piece in enumerate(pieces) if len(piece) == 1)}
    for encoded in tokenizer.encode_batch([tokens.normalised(text) for text in texts]):
        kept.update(encoded.ids)
    for script, count in _SCRIPTS_WITHOUT_WORD_LISTS.items():
        names = (unicodedata.name(piece[-1], "") for piece in pieces)
        kept.update([row for row, name in enumerate(names) if name.startswith(script)][:count])
    frequency = _frequencies(tokenizer)
    common = sorted(frequency.keys() - kept, key=lambda row: (-frequency[row], row))
    rows = sorted([*kept, *common[: SIZE - len(kept)]])
    normaliser = base64.b64decode(described["normalizer"]["precompiled_charsmap"])
    return Vocabulary([pieces[r] for r in rows], [scores[r] for r in rows], normaliser), rows


def _frequencies(tokenizer: Any) -> dict[int, float]:
    import wordfreq

    found: dict[int, float] = defaultdict(float)
    for language in sorted(KNOWN):
        if (code := _WORDFREQ_CODES.get(language, language)) not in wordfreq.available_languages():
            continue
        words = Counter(wordfreq.get_frequency_dict(code)).most_common(_WORDS_PER_LANGUAGE)
        # Chinese and Japanese have no spaces, so their words are also counted after another.
        for lead in ("", "、") if language in ("zh", "ja") else ("",):
            encoded = tokenizer.encode_batch([lead + word for word, _ in words])
            for (_, frequency), word in zip(words, encoded, strict=True):
                for row in word.ids:
                    found[row] += _WEIGHTS.get(language, 1.0) * frequency
    return found
