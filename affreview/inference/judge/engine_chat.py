"""A model's own chat format and vocabulary. Only the judge's process imports this."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

import llama_cpp as llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from affreview.errors import ModelError
from affreview.inference.judge.backend import Said, meaning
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

    def dialogue(self, messages: Sequence[Said]) -> list[int]:
        """Like `prompt`, for a whole chat that ends with the user."""
        try:
            tokens, *joints = self._joints([message.role for message in messages])
        except ModelError:
            # Some templates have no system role, or want the user to speak first.
            first = [message.role for message in messages].index("user")
            if not first:
                raise
            opening = "\n\n".join(message.text for message in messages[: first + 1])
            return self.dialogue([Said("user", opening), *messages[first + 1 :]])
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
