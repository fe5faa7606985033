"""Evaluates a conversation once and branches questions off it. Runs in the judge's process.

Sequence 0 of llama.cpp's cache is the trunk: the tokens that the prompts share. Each question is
a copy of the trunk, extended and then dropped whole. Copying and dropping a whole sequence is
something that every kind of cache can do, a recurrent state too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NamedTuple

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from affreview.errors import ModelError
from affreview.inference.judge.backend import Reply, Said, Sampling, TooLongError, share_of_yes
from affreview.inference.judge.engine_chat import Chat
from affreview.inference.judge.loading import BATCH, BRANCHES, Loaded

_TRUNK = 0
_REPEAT_PENALTY = 1.0  # off a logit; greedy writing loops without it


class _Row(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int]
    scored: bool


class Engine:
    def __init__(self, loaded: Loaded) -> None:
        model = loaded.model
        template = llama.llama_model_chat_template(model, None)
        self.chat = Chat(model, template.decode(errors="replace"))
        self.after_batch: Callable[[], None] = lambda: None
        self._context = loaded.context
        self._memory = llama.llama_get_memory(loaded.context)
        self._room = llama.llama_n_ctx(loaded.context)
        self._batch: Any = llama.llama_batch_init(BATCH, 0, BRANCHES + 1)
        self._trunk: list[int] = []
        self._recurrent = llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(
            model
        )

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        return [self._yes(logits) for logits in self.logits(shared, questions)]

    def logits(self, shared: str, questions: Sequence[str]) -> list[NDArray[np.float32]]:
        """Return the logits for the first token of the answer to each question."""
        prompts = [self.chat.prompt(shared + question) for question in questions]
        if max(map(len, prompts)) > self._room:
            raise TooLongError
        stems = [prompt[:-1] for prompt in prompts]
        if self._recurrent:
            # Its state cannot be wound back, so the trunk stops short of the questions even
            # where they open alike. Then it serves the next ones too.
            stems.append(self.chat.prompt(shared + "0"))
        trunk = _common(*stems)
        found: list[NDArray[np.float32]] = []
        for group in self._groups(trunk, [prompt[len(trunk) :] for prompt in prompts]):
            found += self._branch(trunk, group)
            self._drop_branches()
        return found

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        def likeliest(logits: NDArray[np.float32], written: list[int]) -> int:
            logits[written] -= _REPEAT_PENALTY
            return int(logits.argmax())

        text, cut_short = self._go_on(self.chat.prompt(shared + request), most_tokens, likeliest)
        return f"{text}…" if text and cut_short else text

    def reply(self, messages: Sequence[Said], sampling: Sampling) -> Reply:
        # A kept prefix moves the logits slightly, and a seed would no longer fix the reply.
        llama.llama_memory_clear(self._memory, False)
        self._trunk = []
        with _sampler(sampling) as sampler:
            return self._go_on(
                self.chat.dialogue(messages),
                sampling.most_tokens,
                lambda *_: int(llama.llama_sampler_sample(sampler, self._context, -1)),
            )

    def _go_on(
        self,
        prompt: list[int],
        most_tokens: int,
        choose: Callable[[NDArray[np.float32], list[int]], int],
    ) -> Reply:
        if len(prompt) + most_tokens > self._room:
            raise TooLongError
        [logits] = self._branch(prompt[:-1], [prompt[-1:]])
        written: list[int] = []
        while len(written) < most_tokens:
            if self.chat.ends(token := choose(logits, written)):
                break
            [logits] = self._evaluate([_Row(token, len(prompt) + len(written), [1], scored=True)])
            written.append(token)
        self._drop_branches()
        return Reply(self.chat.text(written), len(written) == most_tokens)

    def _yes(self, logits: NDArray[np.float32]) -> float | None:
        weights = np.exp(logits - logits.max())
        total = float(weights.sum())
        if not np.isfinite(total):
            raise ModelError("its output is not a number")
        yes, no = (float(weights[side].sum()) / total for side in (self.chat.yes, self.chat.no))
        return share_of_yes(yes, no)

    def _groups(self, trunk: list[int], branches: list[list[int]]) -> Iterator[list[list[int]]]:
        """Split branches into groups that fit the number of sequences and the size of the cache."""
        group: list[list[int]] = []
        for branch in branches:
            cells = len(trunk) + sum(map(len, group)) + len(branch)
            if len(group) == BRANCHES or cells > self._room:
                yield group
                group = []
            group.append(branch)
        yield group

    def _branch(self, trunk: list[int], branches: list[list[int]]) -> list[NDArray[np.float32]]:
        """Evaluate branches off the trunk, and return the logits at the end of each.

        What is new in the trunk goes in the same batch as the branches. On their own they are
        often under 64 tokens, where llama.cpp's attention on a CPU takes a much slower path.
        """
        kept = self._wind_back(len(_common(self._trunk, trunk)))
        sharing = range(len(branches) + 1)
        rows = [_Row(trunk[at], at, sharing, scored=False) for at in range(kept, len(trunk))]
        for sequence, branch in enumerate(branches, 1):
            llama.llama_memory_seq_cp(self._memory, _TRUNK, sequence, -1, -1)
            rows += (
                _Row(token, len(trunk) + at, [sequence], scored=at == len(branch) - 1)
                for at, token in enumerate(branch)
            )
        self._trunk = trunk
        return self._evaluate(rows)

    def _wind_back(self, length: int) -> int:
        """Cut the trunk to `length` tokens, or to 0 if the cache cannot. Return the new length."""
        if length == len(self._trunk) or llama.llama_memory_seq_rm(
            self._memory, _TRUNK, length, -1
        ):
            return length
        llama.llama_memory_clear(self._memory, False)
        return 0

    def _drop_branches(self) -> None:
        for sequence in range(1, BRANCHES + 1):
            llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def _evaluate(self, rows: list[_Row]) -> list[NDArray[np.float32]]:
        """Decode the rows, and return the logits after each scored one."""
        batch, found = self._batch, []
        for start in range(0, len(rows), BATCH):
            part = rows[start : start + BATCH]
            for at, row in enumerate(part):
                batch.token[at], batch.pos[at], sequences, batch.logits[at] = row
                batch.n_seq_id[at] = len(sequences)
                for slot, sequence in enumerate(sequences):
                    batch.seq_id[at][slot] = sequence
            batch.n_tokens = len(part)
            if status := llama.llama_decode(self._context, batch):
                raise ModelError(f"llama.cpp failed to run it (status {status})")
            for at in (at for at, row in enumerate(part) if row.scored):
                logits = llama.llama_get_logits_ith(self._context, at)
                found.append(np.ctypeslib.as_array(logits, (self.chat.size,)).copy())
            self.after_batch()
        return found


@contextmanager
def _sampler(sampling: Sampling) -> Iterator[Any]:
    """Create a sampler with llama-server's defaults, so that a model behaves the same in both."""
    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    for step in (
        llama.llama_sampler_init_top_k(40),
        llama.llama_sampler_init_top_p(0.95, 1),
        llama.llama_sampler_init_min_p(0.05, 1),
        llama.llama_sampler_init_temp(sampling.temperature),
        llama.llama_sampler_init_dist(sampling.seed),
    ):
        llama.llama_sampler_chain_add(chain, step)
    try:
        yield chain
    finally:
        llama.llama_sampler_free(chain)


def _common(*sequences: list[int]) -> list[int]:
    """Return the longest common prefix of the sequences."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
