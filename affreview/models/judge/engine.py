"""Evaluates a conversation once and branches questions off it. Runs in the judge's process.

Sequence 0 of llama.cpp's cache is the trunk: the tokens that the prompts share. Each question is
a copy of the trunk, extended and then dropped whole. Copying and dropping a whole sequence is
something that every kind of cache can do, a recurrent state too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from affreview.errors import ModelError
from affreview.models.judge.backend import TooLongError, share_of_yes
from affreview.models.judge.chat import Chat
from affreview.models.judge.loading import BATCH, BRANCHES, Loaded

_TRUNK = 0
_REPEAT_PENALTY = 1.0  # off a logit; greedy writing loops without it


class _Row(NamedTuple):
    token: int
    position: int
    sequence: int
    scored: bool


class Engine:
    def __init__(self, loaded: Loaded) -> None:
        template = llama.llama_model_chat_template(loaded.model, None)
        self.chat = Chat(loaded.model, template.decode(errors="replace"))
        self.after_batch: Callable[[], None] = lambda: None
        self._context = loaded.context
        self._memory = llama.llama_get_memory(loaded.context)
        self._room = llama.llama_n_ctx(loaded.context)
        self._batch: Any = llama.llama_batch_init(BATCH, 0, 1)
        self._trunk: list[int] = []

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        return [self._yes(logits) for logits in self.logits(shared, questions)]

    def logits(self, shared: str, questions: Sequence[str]) -> list[NDArray[np.float32]]:
        """For the first token of the answer to each question."""
        prompts = [self.chat.prompt(shared + question) for question in questions]
        if max(map(len, prompts)) > self._room:
            raise TooLongError
        # The trunk stops short of the questions even where they open alike, so that it also
        # serves the next ones: a recurrent state cannot be wound back.
        stems = [prompt[:-1] for prompt in prompts]
        self._grow_trunk(_common(self.chat.prompt(shared + "0"), *stems))
        found: list[NDArray[np.float32]] = []
        for group in self._groups([prompt[len(self._trunk) :] for prompt in prompts]):
            found += self._branch(group)
            self._drop_branches()
        return found

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        prompt = self.chat.prompt(shared + request)
        if len(prompt) + most_tokens > self._room:
            raise TooLongError
        self._grow_trunk(prompt[:-1])
        [logits] = self._branch([prompt[-1:]])
        written: list[int] = []
        while len(written) < most_tokens:
            logits[written] -= _REPEAT_PENALTY
            if self.chat.ends(token := int(logits.argmax())):
                break
            [logits] = self._evaluate([_Row(token, len(prompt) + len(written), 1, scored=True)])
            written.append(token)
        self._drop_branches()
        text = self.chat.text(written)
        return f"{text}…" if text and len(written) == most_tokens else text

    def _yes(self, logits: NDArray[np.float32]) -> float | None:
        weights = np.exp(logits - logits.max())
        total = float(weights.sum())
        if not np.isfinite(total):
            raise ModelError("its output is not a number")
        yes, no = (float(weights[side].sum()) / total for side in (self.chat.yes, self.chat.no))
        return share_of_yes(yes, no)

    def _grow_trunk(self, tokens: list[int]) -> None:
        """Makes `tokens` the trunk, keeping as much of the old one as the cache allows."""
        kept = len(_common(self._trunk, tokens))
        if kept < len(self._trunk) and not llama.llama_memory_seq_rm(
            self._memory, _TRUNK, kept, -1
        ):
            llama.llama_memory_clear(self._memory, False)
            kept = 0
        self._evaluate([_Row(tokens[at], at, _TRUNK, False) for at in range(kept, len(tokens))])
        self._trunk = tokens

    def _groups(self, branches: list[list[int]]) -> Iterator[list[list[int]]]:
        """As many branches at a time as there are sequences, and cells in the cache, for."""
        group: list[list[int]] = []
        for branch in branches:
            cells = len(self._trunk) + sum(map(len, group)) + len(branch)
            if len(group) == BRANCHES or cells > self._room:
                yield group
                group = []
            group.append(branch)
        yield group

    def _branch(self, branches: list[list[int]]) -> list[NDArray[np.float32]]:
        rows: list[_Row] = []
        for sequence, branch in enumerate(branches, 1):
            llama.llama_memory_seq_cp(self._memory, _TRUNK, sequence, -1, -1)
            rows += (
                _Row(token, len(self._trunk) + at, sequence, scored=at == len(branch) - 1)
                for at, token in enumerate(branch)
            )
        return self._evaluate(rows)

    def _drop_branches(self) -> None:
        for sequence in range(1, BRANCHES + 1):
            llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def _evaluate(self, rows: list[_Row]) -> list[NDArray[np.float32]]:
        """The logits after each scored row."""
        batch, found = self._batch, []
        for start in range(0, len(rows), BATCH):
            part = rows[start : start + BATCH]
            for at, row in enumerate(part):
                batch.token[at], batch.pos[at], batch.seq_id[at][0], batch.logits[at] = row
                batch.n_seq_id[at] = 1
            batch.n_tokens = len(part)
            if status := llama.llama_decode(self._context, batch):
                raise ModelError(f"llama.cpp failed to run it (status {status})")
            for at in (at for at, row in enumerate(part) if row.scored):
                logits = llama.llama_get_logits_ith(self._context, at)
                found.append(np.ctypeslib.as_array(logits, (self.chat.size,)).copy())
            self.after_batch()
        return found


def _common(*sequences: list[int]) -> list[int]:
    """The tokens that all of them start with."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
