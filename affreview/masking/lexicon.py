"""What is known about words: which are names, which are common, and what a field's name implies."""

import gzip
import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files
from itertools import chain, filterfalse
from pkgutil import iter_modules
from typing import Any

from affreview.bundled import RESOURCES

# Each list is loaded on first use, since together they take half a second.

_RARE = 2_000  # as a frequency


class GivenNameFrequency(Enum):
    """How often a word, met alone, is someone's given name."""

    ALWAYS = auto()  # Priya
    OFTEN = auto()  # Mark
    SELDOM = auto()  # Hope


def folded(word: str) -> str:
    """The form in which words are compared: without case or accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.replace("’", "'").casefold())
    return letters if letters.isascii() else "".join(filterfalse(unicodedata.combining, letters))


@cache
def listed(name: str) -> frozenset[str]:
    """One of the lists in `words.toml`."""
    return frozenset(_lists()[name].split())


@cache
def given_names() -> Mapping[str, GivenNameFrequency]:
    names = (_from_faker("first_names") | listed("more_names")) - listed("not_names")
    names -= listed("foreign_words")
    return (
        dict.fromkeys(names, GivenNameFrequency.ALWAYS)
        | dict.fromkeys(listed("often_names"), GivenNameFrequency.OFTEN)
        | dict.fromkeys(listed("seldom_names"), GivenNameFrequency.SELDOM)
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
    import spellchecker

    # Its own class would take twice as long, to prepare for correcting words.
    packed = (files(spellchecker) / "resources" / "en.json.gz").read_bytes()
    counts: dict[str, int] = json.loads(gzip.decompress(packed))
    return counts


def _from_faker(attribute: str) -> frozenset[str]:
    from faker.providers import person

    providers = (
        import_module(f"{person.__name__}.{locale.name}").Provider
        for locale in iter_modules(person.__path__)
    )
    lists = (getattr(provider, attribute) for provider in providers)
    names = {name for names in lists if not isinstance(names, property) for name in names}
    # José is also typed without the accent, but "come" is not Côme.
    accented = map(folded, filterfalse(str.isascii, names))
    plain = map(str.lower, filter(str.isascii, names))
    return frozenset(chain(plain, (name for name in accented if frequency(name) < _RARE)))


class FieldContent(Enum):
    NAME = auto()
    IDENTIFIER = auto()
    OTHER = auto()


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_WORDS_ONLY = re.compile(r"[^\d_@]+")
_PEOPLE = _words(
    "user customer patient client member author sender requester submitter assignee contact "
    "visitor speaker participant caller owner recipient student employee person from to"
)
_NAMES = _words("name names firstname lastname fullname surname nickname username displayname")
_IDS = _words("id ids uuid guid sid identifier key ref")
_PERSONAL = _words(
    "userid sessionid traceid session thread conversation trace ticket account order login handle "
    "email mail phone telephone tel mobile msisdn fax ip address street city postcode zipcode zip "
    "postal dob birth birthday birthdate ssn mrn nhs iban card passport lat lon lng latitude "
    "longitude token password secret cookie authorization fingerprint imei avatar"
)
_THINGS = _words(
    "model bot assistant prompt tool function run span event service project app product plan "
    "intent action policy channel experiment variant version release deployment flow template "
    "scenario persona provider environment category topic operation"
)
_BUILDS = _words("model bot version release deployment variant experiment build commit")
_TRACES = frozenset({"run", "span", "event", "tool"})  # their names are harmless; their ids are not
_RECORDS = _TRACES | _words("trace session thread conversation message request ticket chat user")
_SUFFIXES = frozenset({"number", "no", "num", "code", "addr", "line", "hash", "url"})


@lru_cache(maxsize=4096)
def field_content(path: str) -> FieldContent:
    """For a path such as `user.firstName`."""
    parts = _parts(path)
    while len(parts) > 1 and parts[-1] in _SUFFIXES:
        parts.pop()
    if not parts:
        return FieldContent.OTHER
    last, owner = parts[-1], parts[-2] if len(parts) > 1 else ""
    owner = owner[:-1] if owner[:-1] in _THINGS else owner  # such as `functions.name`
    if last in _NAMES:
        return FieldContent.OTHER if owner in _THINGS else FieldContent.NAME
    if last in _IDS:
        return FieldContent.OTHER if owner in _THINGS - _TRACES else FieldContent.IDENTIFIER
    if last in _PEOPLE or owner in _NAMES:
        return FieldContent.NAME
    return (
        FieldContent.IDENTIFIER if last in _PERSONAL or owner == "address" else FieldContent.OTHER
    )


def names_a_build(path: str) -> bool:
    """Whether it says which bot ran. `claude-3-20240229` is neither a person nor an account."""
    return not _BUILDS.isdisjoint(_parts(path)[-2:]) and _parts(path)[-1] in _BUILDS | _IDS | _NAMES


def names_a_record(path: str) -> bool:
    """Whether it is an id that the source's own logs are searched by, such as `trace_id`."""
    parts = _parts(path)
    return len(parts) > 1 and parts[-1] in _IDS - {"key"} and parts[-2] in _RECORDS


def looks_like_name(path: str, value: str) -> bool:
    """A field called just `name` may hold a trace's title, such as "Support Chat"."""
    if not _WORDS_ONLY.fullmatch(value):  # such as "user-4821"
        return False
    return _parts(path) != ["name"] or any(folded(word) in given_names() for word in value.split())


def _parts(path: str) -> list[str]:
    return [part.lower() for part in _PART.findall(path)]
