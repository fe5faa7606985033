"""Evaluates a conversation once, in the model's chat format, and branches questions off it.

Only the judge's process imports this.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import llama_cpp as llama
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter
from numpy.typing import NDArray

from affreview.errors import ModelError
from affreview.inference.judge.backend import (
    ChatMessage,
    ProbeAnswer,
    Reply,
    Sampling,
    TooLongError,
    meaning,
    share_of_yes,
)
from affreview.inference.judge.loading import BATCH, BRANCHES, LoadedModel
from affreview.speech import split_reply

_PLACE = "AFFREVIEW0MESSAGE"
_SPECIAL = (
    llama.LLAMA_TOKEN_ATTR_CONTROL
    | llama.LLAMA_TOKEN_ATTR_USER_DEFINED
    | llama.LLAMA_TOKEN_ATTR_UNKNOWN
)


def frame(template: str, bos: str, eos: str, roles: Sequence[str] = ("user",)) -> list[str]:
    """Return the text that a chat template puts around and between messages, with thinking off.

    The messages themselves never pass through the template, so they cannot affect it.
    """
    messages: Any = [{"role": role, "content": _PLACE} for role in roles]
    try:
        render = Jinja2ChatFormatter(template, eos_token=eos, bos_token=bos)  # a Jinja sandbox
        text = render(messages=messages, enable_thinking=False).prompt
    except Exception as error:  # a template is a program, and can fail in any way
        raise ModelError(f"its chat template failed ({error})") from error
    if text.count(_PLACE) != len(roles):
        raise ModelError("its chat template does not show a message as it is written")
    if text.rstrip().endswith("<think>"):  # some templates open a thought whatever they are told
        text += "\n</think>\n\n"
    return text.split(_PLACE)


class Chat:
    def __init__(self, model: Any, template: str) -> None:
        self._vocabulary = vocabulary = llama.llama_model_get_vocab(model)
        self.size = llama.llama_vocab_n_tokens(vocabulary)
        self.yes: list[int] = []
        self.no: list[int] = []
        self.special: dict[int, str] = {}
        for token in range(self.size):
            text = self._spelling(token)
            if llama.llama_vocab_get_attr(vocabulary, token) & _SPECIAL:
                if text.strip().strip("▁"):  # some vocabularies list runs of spaces here
                    self.special[token] = text
            elif (said := meaning(text)) is not None:
                (self.yes if said else self.no).append(token)

        bos, eos = llama.llama_vocab_bos(vocabulary), llama.llama_vocab_eos(vocabulary)
        self._frame = partial(frame, template, self._spelling(bos), self._spelling(eos))
        self._opening = [bos] if llama.llama_vocab_get_add_bos(vocabulary) else []
        self._before, self._after = self._joints(["user"])

    def prompt(self, message: str) -> list[int]:
        """Tokenise a user message and the start of the answer. `message` yields no
        special token.
        """
        return [*self._before, *self._plain(message), *self._after]

    def dialogue(self, messages: Sequence[ChatMessage]) -> list[int]:
        """Like `prompt`, for a whole chat that ends with the user."""
        try:
            tokens, *joints = self._joints([message.role for message in messages])
        except ModelError:
            # Some templates have no system role, or want the user to speak first.
            first = [message.role for message in messages].index("user")
            if not first:
                raise
            opening = "\n\n".join(message.text for message in messages[: first + 1])
            return self.dialogue([ChatMessage("user", opening), *messages[first + 1 :]])
        for message, joint in zip(messages, joints, strict=True):
            tokens += self._plain(message.text) + joint
        return tokens

    def ends(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocabulary, token))

    def text(self, tokens: Sequence[int]) -> str:
        """Decode generated tokens, without any thinking that came first."""
        room = ctypes.create_string_buffer(1024)
        pieces = []
        for token in tokens:
            size = llama.llama_token_to_piece(self._vocabulary, token, room, len(room), 0, True)
            pieces.append(room.raw[: max(size, 0)])
        text = split_reply(b"".join(pieces).decode(errors="ignore")).speech
        for marker in {self.special[token] for token in tokens if token in self.special}:
            text = text.replace(marker, "")
        return text

    def _joints(self, roles: Sequence[str]) -> list[list[int]]:
        joints = [self._tokenize(text, parse_special=True) for text in self._frame(roles)]
        if joints[0][:1] != self._opening:
            joints[0][:0] = self._opening
        return joints

    def _plain(self, text: str) -> list[int]:
        # User-defined tokens, such as </think>, match even with parsing off.
        tokens: list[int] = []
        for token in self._tokenize(text, parse_special=False):
            if token in self.special:
                spelt = self._tokenize(" ".join(self.special[token]), parse_special=False)
                tokens += [piece for piece in spelt if piece not in self.special]
            else:
                tokens.append(token)
        return tokens

    def _spelling(self, token: int) -> str:
        if token < 0:
            return ""
        return str(llama.llama_vocab_get_text(self._vocabulary, token).decode(errors="replace"))

    def _tokenize(self, text: str, *, parse_special: bool) -> list[int]:
        encoded = text.encode(errors="replace")
        room = 3 * len(encoded) + 4  # a space can become three byte tokens
        tokens = (llama.llama_token * room)()
        count = llama.llama_tokenize(
            self._vocabulary, encoded, len(encoded), tokens, room, False, parse_special
        )
        return list(tokens[:count])


# Evaluates a conversation once and branches questions off it. Runs in the judge's process.
#
# Sequence 0 of llama.cpp's cache is the trunk: the tokens that the prompts share. Each question is
# a copy of the trunk, extended and then dropped whole. Copying and dropping a whole sequence is
# something that every kind of cache can do, a recurrent state too.

_TRUNK = 0
_TOKENS_COMPARED = 5
_REPEAT_PENALTY = 1.0  # off a logit; greedy writing loops without it


class _Row(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int]
    scored: bool


class Engine:
    def __init__(self, loaded: LoadedModel) -> None:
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

    def probe(self, shared: str, questions: Sequence[str]) -> list[ProbeAnswer]:
        """Like `ask`, but with the likeliest tokens where the answer is neither yes nor no."""
        answers = self.ask(shared, questions)
        others = self.logits(shared, questions) if None in answers else []
        likeliest = [np.argsort(-logits)[:_TOKENS_COMPARED].tolist() for logits in others]
        return [likeliest[at] if yes is None else yes for at, yes in enumerate(answers)]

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

        reply = self._go_on(self.chat.prompt(shared + request), most_tokens, likeliest)
        return f"{reply.text}…" if reply.text and reply.cut_short else reply.text

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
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
