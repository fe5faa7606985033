"""What is known about words: which are names, and how common they are in English.

Each list is loaded on first use, since together they take over half a second.
"""

import tomllib
import unicodedata
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from affreview.bundled import RESOURCES

_RARE = 2_000  # as a frequency


class Given(Enum):
    """How often a word, met alone, is someone's given name."""

    ALWAYS = auto()  # Priya
    OFTEN = auto()  # Mark
    SELDOM = auto()  # Hope


def folded(word: str) -> str:
    """The form in which words are compared: without case or accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.replace("’", "'").casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def listed(name: str) -> frozenset[str]:
    """One of the lists in `words.toml`."""
    return frozenset(_lists()[name].split())


@cache
def given_names() -> Mapping[str, Given]:
    names = (_from_faker("first_names") | listed("more_names")) - listed("not_names")
    names -= listed("foreign_words")
    return (
        dict.fromkeys(names, Given.ALWAYS)
        | dict.fromkeys(listed("often_names"), Given.OFTEN)
        | dict.fromkeys(listed("seldom_names"), Given.SELDOM)
    )


@cache
def english_names() -> frozenset[str]:
    """The given names that are most usual where English is spoken."""
    from faker.providers.person import en_GB, en_US

    return frozenset(map(folded, (*en_GB.Provider.first_names, *en_US.Provider.first_names)))


@cache
def surnames() -> frozenset[str]:
    return _from_faker("last_names") - listed("not_names")


def frequency(word: str) -> int:
    """How often a folded word occurs in a large body of English speech; 0 for no English word."""
    return _dictionary().get(word, 0)


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads((RESOURCES / "masking" / "words.toml").read_text(encoding="utf-8"))


@cache
def _dictionary() -> dict[str, int]:
    from spellchecker import SpellChecker

    return dict(SpellChecker(language="en").word_frequency.dictionary)


def _from_faker(attribute: str) -> frozenset[str]:
    from faker.providers import person

    providers = (
        import_module(f"{person.__name__}.{locale.name}").Provider
        for locale in iter_modules(person.__path__)
    )
    lists = (getattr(provider, attribute) for provider in providers)
    names = {name for names in lists if not isinstance(names, property) for name in names}
    # José is also typed without the accent, but "come" is not Côme.
    return frozenset(folded(n) for n in names if n.isascii() or frequency(folded(n)) < _RARE)
