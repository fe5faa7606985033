"""Leaves out all that a user said, in conversations where masking alone is not enough."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from affreview.masking.cuts import Cut, Masked
from affreview.masking.masker import Masker, Terms
from affreview.records import Conversation, Role

OMITTED = "user's words omitted"

_CODE_LENGTH = 8
_REPEATED_WORDS = 4  # fewer in a row are shared by chance
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"  # Thai, Japanese and Chinese
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_QUOTATION = re.compile(r"""(?<!\w)["“'‘«„「](\S.{0,200}?)["”“'’»」](?!\w)""")


class UserWords(NamedTuple):
    """What one user said, as an export would print it if it were included."""

    label: str  # the conversation's pseudonym
    turns: list[tuple[int, str]]  # each number, with its masked text
    code: str  # includes these words in an export. It changes when they do


class OmittingMasker(Masker):
    """Masks as usual, and omits the user's words from the conversations with the given keys.

    A reply or a note that repeats those words has them cut out too. A conversation can be included
    only by the code that comes with its words, so nobody includes what they were not shown.
    """

    def __init__(
        self, secret: bytes, terms: Terms, keys: Collection[str], codes: Collection[str]
    ) -> None:
        super().__init__(secret, terms)
        self._keys, self._codes = keys, codes
        # Both are shared with the maskers that `within` makes, and filled as the export is made.
        self.omitted: dict[str, UserWords] = {}
        self.included: dict[str, UserWords] = {}
        self._omission: _Omission | None = None  # set by `within`

    @property
    def omits(self) -> bool:
        return self._omission is not None

    def within(self, conversation: Conversation) -> Self:
        plain = super().within(conversation)
        plain._omission = None
        if conversation.key not in self._keys:
            return plain
        words = _user_words(conversation, plain)
        if words.code in self._codes:
            self.included[conversation.key] = words
            return plain
        omitting = copy.copy(plain)
        omitting._omission = _Omission(conversation, plain, words)
        return omitting

    def _bearing_on(
        self, conversations: Iterable[Conversation], texts: Sequence[str]
    ) -> Iterator[Conversation]:
        """Any words of a user whose words are omitted matter, however common they are."""
        listed = list(conversations)
        yield from (each for each in listed if each.key in self._keys)
        yield from super()._bearing_on((c for c in listed if c.key not in self._keys), texts)

    def mask(self, text: str) -> Masked:
        if not (omission := self._omission):
            return super().mask(text)
        masked = omission.plain.mask(text)
        if not (cuts := list(omission.cuts(text))):
            return masked
        self.omitted[omission.key] = omission.words
        return Masked(text, [*cuts, *masked.cuts])

    def earlier_quote(self, words: str) -> str:
        if not (omission := self._omission):
            return super().earlier_quote(words)
        self.omitted[omission.key] = omission.words
        return f"[{OMITTED}]"


def _user_words(conversation: Conversation, masker: Masker) -> UserWords:
    turns = [
        (turn.number, masker.text(message.text))
        for turn in conversation.turns
        for message in turn.said_by(Role.USER)
    ]
    code = masker.pseudonym(repr((conversation.key, turns))).removeprefix("id-")[:_CODE_LENGTH]
    return UserWords(masker.pseudonym(conversation.label), turns, code)


class _Omission:
    """Finds one user's words in any text."""

    def __init__(self, conversation: Conversation, plain: Masker, words: UserWords) -> None:
        self.key, self.plain, self.words = conversation.key, plain, words
        said = [message.text for message in conversation.messages if message.role is Role.USER]
        self._whole = {*said, *(turn.text_of(Role.USER) for turn in conversation.turns)}
        split = [_split(text) for text in said]
        self._runs = {run for message in split for run in _runs(message)}
        self._joined = "\n".join(f" {' '.join(message)} " for message in split)

    def cuts(self, text: str) -> Iterator[Cut]:
        """Find a whole message, runs of its words, and any of its words in quotation marks."""
        if text.strip() and text in self._whole:
            yield Cut(0, len(text), OMITTED)
            return
        places = [word.span() for word in _WORD.finditer(text)]
        for at, run in enumerate(_runs(_split(text))):
            if run in self._runs:
                yield Cut(places[at][0], places[at + _REPEATED_WORDS - 1][1], OMITTED)
        for quoted in _QUOTATION.finditer(text):
            if (words := " ".join(_split(quoted[1]))) and f" {words} " in self._joined:
                yield Cut(*quoted.span(1), OMITTED)


def _split(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[skipped:] for skipped in range(_REPEATED_WORDS)), strict=False)
