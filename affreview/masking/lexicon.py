"""What a field of metadata holds, going by its name and the names of those around it."""

import re
from enum import Enum, auto
from functools import lru_cache

from affreview.masking.lexicon_lexicon import folded, given_names


class Holds(Enum):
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
def holds(path: str) -> Holds:
    """For a path such as `user.firstName`."""
    parts = _parts(path)
    while len(parts) > 1 and parts[-1] in _SUFFIXES:
        parts.pop()
    if not parts:
        return Holds.OTHER
    last, owner = parts[-1], parts[-2] if len(parts) > 1 else ""
    owner = owner[:-1] if owner[:-1] in _THINGS else owner  # such as `functions.name`
    if last in _NAMES:
        return Holds.OTHER if owner in _THINGS else Holds.NAME
    if last in _IDS:
        return Holds.OTHER if owner in _THINGS - _TRACES else Holds.IDENTIFIER
    if last in _PEOPLE or owner in _NAMES:
        return Holds.NAME
    return Holds.IDENTIFIER if last in _PERSONAL or owner == "address" else Holds.OTHER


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
