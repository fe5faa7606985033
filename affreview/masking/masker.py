"""Hiding personal details in text, ids and metadata."""

from __future__ import annotations

import copy
import hmac
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

from affreview.masking import lexicon
from affreview.masking.cuts import Cut, Masked
from affreview.masking.lexicon import FieldContent, folded
from affreview.records import Conversation, Message, Metadata, Span

__all__ = ["PSEUDONYM", "UNMASKED", "Masked", "Masker", "Terms"]

_LETTERS = "bcdfghjkmnpqrstvwxz"  # these spell no word, and look like no number
PSEUDONYM = re.compile(rf"id-[{_LETTERS}]{{12}}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?")
_OPAQUE = re.compile(r"(?=[^\d]*\d)(?:[a-z]+[-_])?[0-9a-f-]{16,}", re.IGNORECASE)
_RECURRING = ("number", "handle", "password")  # kinds that may be said again with nothing before
_SHORTEST_LEARNT = 4  # a shorter id or number would be met by chance


@dataclass(frozen=True, slots=True)
class Terms:
    """The team's own words and phrases. Letter case does not matter."""

    hide: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


class Masker:
    active = True
    keeps_ids = False

    def __init__(self, secret: bytes, terms: Terms | None = None) -> None:
        self.terms = terms or Terms()
        self._secret = secret
        self._hidden = _Phrases(self.terms.hide)
        self._kept = _Phrases(self.terms.keep)
        self._names: frozenset[str] = frozenset()
        self._values = _Phrases(())
        # The conversation's messages by their text: the cuts that each has alone, and as masked.
        self._messages: dict[str, list[Cut]] = {}
        self._masked: dict[str, Masked] = {}
        self._found: Mapping[str, list[Cut]] = {}  # see `knowing`

    @property
    def omits(self) -> bool:
        """Whether it leaves out all that its conversation's user said."""
        return False

    def text(self, text: str) -> str:
        return self.mask(text).text

    def mask(self, text: str) -> Masked:
        if text not in self._messages:
            return Masked(text, [*self.find(text), *self._cuts_as_quoted(text)])
        if text not in self._masked:
            cuts = self.find(text) if self._may_see_more(text) else self._messages[text]
            self._masked[text] = Masked(text, cuts)
        return self._masked[text]

    def quote(self, conversation: Conversation, span: Span) -> str | None:
        """The words under a span as the masked message has them."""
        if conversation.quote(span) is None:
            return None
        masked = self.mask(next(m.text for m in conversation.messages if m.id == span.message_id))
        return masked.text[slice(*masked.span_shown(span.start, span.end))]

    def earlier_quote(self, words: str) -> str:
        """Words quoted from a message that has since been edited, so its speaker is unknown."""
        return self.text(words)

    def pseudonym(self, id_: str) -> str:
        """The same for the same id throughout one workspace, and no use without its secret."""
        digest = hmac.digest(self._secret, id_.encode(errors="surrogatepass"), "sha256")
        return "id-" + "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:12])

    def id(self, id_: str) -> str:
        """An id as a table gives it: itself where ids are kept, and otherwise its pseudonym."""
        return id_ if self.keeps_ids else self.pseudonym(id_)

    def keeping_ids(self, keep: bool = True) -> Self:
        """A masker for a table that another team must be able to join to its own logs."""
        changed = copy.copy(self)
        changed.keeps_ids = keep
        return changed

    def about(self, source_id: str | None) -> Self:
        """A masker for one conversation. It keeps none of its ids if they stem from a contact."""
        if self.keeps_ids and source_id and self._is_contact(source_id):
            return self.keeping_ids(False)
        return self

    def source(self, name: str) -> str:
        """The team chose a source's name, so only contact details and its own terms are hidden."""
        return self.pseudonym(name) if self._is_contact(name) else name

    def metadata(self, metadata: Metadata) -> dict[str, Any]:
        return self._fields(metadata, "")

    def field(self, path: str, value: Any) -> Any:
        """One value of metadata. Whatever names a person or a record becomes a pseudonym."""
        if isinstance(value, Mapping):
            return self._fields(value, f"{path}.")
        if isinstance(value, list | tuple):
            return [self.field(path, each) for each in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        if self.keeps_ids and lexicon.names_a_record(path) and not self._is_contact(str(value)):
            return value
        if lexicon.field_content(path) is not FieldContent.OTHER:
            return value if self._is_kept(str(value)) else self.pseudonym(str(value))
        if not isinstance(value, str) or _TIME.fullmatch(value):
            return value
        if lexicon.names_a_build(path):
            return Masked(value, _matches(self._hidden, value, "term")).text
        return self.pseudonym(value) if _OPAQUE.fullmatch(value) else self.text(value)

    def within(self, conversation: Conversation) -> Self:
        """A masker that also hides, anywhere, the names and numbers that a conversation reveals."""
        from affreview.masking import names

        known, values = set(), set()
        texts = {message.text: None for message in conversation.messages}
        said = {t: self._found[t] if t in self._found else self.find(t) for t in texts}
        for text, cuts in said.items():
            for cut in cuts:
                words = text[cut.start : cut.end]
                if cut.kind == "name":
                    known |= names.words_of(words) if " " in words else {folded(words)}
                elif cut.kind == "email":
                    known |= names.in_address(words)
                elif cut.kind in _RECURRING or (cut.kind == "id" and not words.isalpha()):
                    values.add(words.lstrip("@"))
        for metadata in (conversation.metadata, *(m.metadata for m in conversation.messages)):
            for path, value in _leaves(metadata, ""):
                holds = lexicon.field_content(path)
                if holds is FieldContent.NAME and lexicon.looks_like_name(path, value):
                    known |= names.words_of(value)
                elif "@" in value and " " not in value:
                    known |= names.in_address(value)
                if holds is not FieldContent.OTHER and not value.isalpha():
                    values.add(value)
        if conversation.source_id and not conversation.source_id.isalpha():
            values.add(conversation.source_id)

        learnt = copy.copy(self.about(conversation.source_id))
        learnt._names = frozenset(name for name in known if len(name) > 1)
        learnt._values = _Phrases(v for v in values if _SHORTEST_LEARNT <= len(v) <= 200)
        learnt._messages, learnt._masked, learnt._found = said, {}, {}
        return learnt

    def knowing(self, found: Mapping[str, list[Cut]]) -> Self:
        """A masker whose `within` need not search these messages, as their cuts are given."""
        prepared = copy.copy(self)
        prepared._found = found
        return prepared

    def typed_about(self, conversations: Iterable[Conversation], *texts: str) -> list[str]:
        """Mask what was typed about several conversations, using the personal details in each."""
        masked = list(texts)
        if self.active:
            for conversation in self._bearing_on(conversations, texts):
                within = self.within(conversation)
                masked = [text and within.text(text) for text in masked]
        return [self.text(text) for text in masked]

    def _bearing_on(
        self, conversations: Iterable[Conversation], texts: Sequence[str]
    ) -> Iterator[Conversation]:
        """Cut conversations down to the messages that could change how these texts are masked.

        Finding the details in a message is slow, and few messages have a telling word of the texts.
        """
        from affreview.masking import names

        quoted = [text.strip("…") for text in texts if text]
        telling = names.telling_words(" ".join(texts))

        def bears(message: Message) -> bool:
            return bool(telling.search(folded(text := message.text))) or any(
                q in text for q in quoted
            )

        for conversation in conversations:
            kept = [
                message if bears(message) else replace(message, text="")
                for message in conversation.messages
                if message.metadata or bears(message)
            ]
            metadata = [conversation.metadata, *(message.metadata for message in kept)]
            about = folded(f"{conversation.source_id} {metadata}")
            if any(message.text for message in kept) or telling.search(about):
                yield replace(conversation, messages=kept)

    def _is_contact(self, id_: str) -> bool:
        from affreview.masking import patterns

        return patterns.in_id(id_) or any(_matches(self._hidden, id_, "term"))

    def _may_see_more(self, text: str) -> bool:
        from affreview.masking import names

        return self._values.are_in(text) or names.are_in(text, self._names)

    def find(self, text: str) -> list[Cut]:
        """The personal details in a text, in no order. They may overlap."""
        # Compiling their patterns would slow the opening of a window that masks nothing.
        from affreview.masking import names, patterns

        found: list[Cut] = []
        kept: list[Cut] = []
        for cut in patterns.find_contacts(text):
            public = cut.kind in ("link", "email") and patterns.is_helpline(text[slice(*cut[:2])])
            (kept if public else found).append(cut)
        found += patterns.find_numbers(text)
        found += patterns.find_labelled(text)
        found += names.find(text, self._names)
        found += _matches(self._values, text, "number")
        if found:
            kept += [*_matches(self._kept, text, ""), *_matches(patterns.HELPLINES, text, "")]
        return [*_outside(kept, found, len(text)), *_matches(self._hidden, text, "term")]

    def _cuts_as_quoted(self, text: str) -> Iterator[Cut]:
        """A quote may hold half a phone number, which only its message shows to be one."""
        quoted = text.strip("…")
        source = next((said for said in self._messages if quoted in said), None)
        if source is not None and len(quoted) > 2:
            at, shift = source.index(quoted), text.index(quoted)
            for start, end, kind in self.mask(source).cuts:
                start, end = max(start - at, 0), min(end - at, len(quoted))
                if start < end:
                    yield Cut(start + shift, end + shift, kind)

    def _fields(self, metadata: Metadata, prefix: str) -> dict[str, Any]:
        return {
            # A mapping may be keyed by e-mail address or by id.
            (self.pseudonym(name) if "@" in name[1:] or _OPAQUE.fullmatch(name) else name): (
                self.field(prefix + name, value)
            )
            for name, value in metadata.items()
        }

    def _is_kept(self, value: str) -> bool:
        return self._kept.include(value)


class _Unmasked(Masker):
    active = False

    def mask(self, text: str) -> Masked:
        return Masked(text)

    def pseudonym(self, id_: str) -> str:
        return id_

    def source(self, name: str) -> str:
        return name

    def metadata(self, metadata: Metadata) -> dict[str, Any]:
        return dict(metadata)

    def field(self, path: str, value: Any) -> Any:
        return value

    def within(self, conversation: Conversation) -> Self:
        return self


_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"  # Thai, Japanese and Chinese set no space between words
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")


class _Phrases:
    """Finds whole phrases, however they are spaced or capitalised."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = sorted(filter(str.strip, phrases), key=len, reverse=True)
        self._longest_words = [_caseless(max(each.split(), key=len)) for each in self._phrases]

    def finditer(self, text: str) -> Iterable[re.Match[str]]:
        return pattern.finditer(text) if (pattern := self._pattern_for(text)) else ()

    def are_in(self, text: str) -> bool:
        return any(self.finditer(text))

    def include(self, text: str) -> bool:
        return bool((pattern := self._pattern_for(text)) and pattern.fullmatch(text))

    def _pattern_for(self, text: str) -> re.Pattern[str] | None:
        """A pattern for only the phrases that the text may hold, which is usually none."""
        if not self._phrases:
            return None
        likely = compress(self._phrases, map(_caseless(text).__contains__, self._longest_words))
        either = "|".join(r"\s+".join(map(re.escape, phrase.split())) for phrase in likely)
        if not either:
            return None
        either = either.replace("’", "'").replace("'", "['’]")
        # The unspaced scripts take milliseconds to compile, and each conversation has its phrases.
        letter = rf"[^\W_{_UNSPACED if _HAS_UNSPACED.search(text) else ''}]"
        return re.compile(rf"(?<!{letter})(?:{either})(?!{letter})", re.IGNORECASE)


def _caseless(text: str) -> str:
    """A form that is the same for any two texts that a pattern with IGNORECASE takes as equal."""
    return text.replace("’", "'").casefold().replace("\u0307", "").replace("ı", "i")


def _matches(pattern: re.Pattern[str] | _Phrases, text: str, kind: str) -> Iterator[Cut]:
    return (Cut(*found.span(), kind) for found in pattern.finditer(text))


def _outside(kept: list[Cut], cuts: list[Cut], length: int) -> list[Cut]:
    if not kept:
        return cuts
    spared = bytearray(length)
    for start, end, _ in kept:
        spared[start:end] = b"\1" * (end - start)
    return [cut for cut in cuts if 0 in spared[cut.start : cut.end]]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _leaves(each, f"{path}.{name}")
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, path)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield path, str(value)


UNMASKED: Masker = _Unmasked(b"")
