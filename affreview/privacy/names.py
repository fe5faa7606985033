"""People's names: from what stands before a word, how it is written, and lists of names."""

import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from affreview.privacy.cuts import Cut
from affreview.privacy.lexicon import Given, folded, frequency, given_names, listed, surnames

_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+"
# The ending of "Anna's" is no part of the word, and that of "don't" is.
_WORD = re.compile(rf"{_LETTERS}(?:(?:-|['’](?!(?i:s|d|m|ll|re|ve)\b)){_LETTERS})*+")

_COMMON = 60_000  # a frequency above that of "brown" or "mark", and below that of "said"
_MOST_WORDS = 4  # of one name
_MONTHS = frozenset({"april", "may", "june", "august"})
_PARTICLES = frozenset({"van", "von", "der", "den", "de", "da", "di", "del", "la", "bin", "al"})


class _Cue(Enum):
    NAMING = auto()  # whatever follows is a name, unless it is plainly a word
    TITLE = auto()
    RELATIVE = auto()  # whatever follows with a capital is a name, unless it is a common word
    PERSON = auto()  # a name often follows


# Keyed by the two words before a name. The ending of "I'm" counts as a word.
_PHRASES = {
    **{(noun, verb): _Cue.NAMING for noun in ("name", "surname") for verb in ("is", "was", "s")},
    **dict.fromkeys([("my", "names"), ("go", "by")], _Cue.NAMING),
    **dict.fromkeys([("i", "m"), ("i", "am"), ("this", "is"), ("it", "s")], _Cue.PERSON),
    **dict.fromkeys([("call", "me"), ("thank", "you"), ("meet", "you")], _Cue.PERSON),
    **dict.fromkeys([("spoke", "to"), ("speaking", "to"), ("talked", "to")], _Cue.PERSON),
}
_TITLES = frozenset({"mr", "mrs", "ms", "mx", "dr", "prof", "rev"})
_TITLES_WITH_CAPITAL = frozenset({"miss", "professor", "sir"})
_AFTER_CUE = re.compile(r"[,:\s]{1,4}")
_SIGN_OFF = re.compile(r"[.!?]*\s+[-–—~] ?")
# "Will I be ok", "Hope you are well", "Mark my words"
_AS_VERB = re.compile(
    r" (?:i|you|u|he|she|it|we|they|this|that|these|the|a|my|your|yourself|me|all"
    r"|do|be|not|so|to)\b",
    re.IGNORECASE,
)
_AS_SUBJECT = re.compile(r"['’]s\b|,| (?:said|says|told|left|called|thinks|wants|and I)\b")

# A misspelt word has a capital too, at the start of a sentence. These do not follow one.
_AS_PERSON = re.compile(
    r"['’]s\b| (?:said|says|told|left|called|thinks|wants|and I|here|speaking|is|was|has|had)\b"
)
_AS_DRUG = re.compile(
    r"(?:[aiot]mine|[aio]tine|pine|xine|line|done|pam|lam|pram|zole|olol|pril|sartan|statin|cillin|mab)$"
)


class _Word(NamedTuple):
    start: int
    end: int
    key: str
    capital: bool  # as in "Anna", and not as in "ANNA" or "I"


def words_of(name: str) -> set[str]:
    """The words of a field that holds a name, less those that are plainly something else."""
    return {word.key for word in _words(name) if _after_naming(word) and len(word.key) > 1}


def in_address(email: str) -> set[str]:
    """The names that an e-mail address is made of, such as `ann.okafor77@`."""
    words = _words(email.partition("@")[0].replace("-", " "))
    return {w.key for w in words if len(w.key) > 2 and (_foreign(w) or _given(w.key))}


def find(text: str, known: Collection[str] = ()) -> Iterator[Cut]:
    """Each word of each name. `known` has folded words that are names in this conversation."""
    words = _words(text)
    run, opened_by, in_english = 0, None, _is_english(words)
    for at, word in enumerate(words):
        following = words[at + 1] if at + 1 < len(words) else None
        cue = _cue(text, words, at) if at else None
        if 0 < run < _MOST_WORDS and _continues(text, words[at - 1], word, following, opened_by):
            run += 1
        elif (
            _opens(text, word, cue, known)
            or _before_surname(text, word, following)
            or (in_english and _is_unheard_of(text, word, following))
        ):
            run, opened_by = 1, cue
        else:
            run = 0
            continue
        yield Cut(word.start, word.end, "name")


def _words(text: str) -> list[_Word]:
    return [
        _Word(*found.span(), folded(word := found[0]), word[0].isupper() and not word.isupper())
        for found in _WORD.finditer(text)
    ]


def _is_english(words: list[_Word]) -> bool:
    """In another language any word may be unknown, and in German every noun has a capital."""
    known = [bool(frequency(word.key)) for word in words if not word.capital and len(word.key) > 2]
    return 3 * sum(known) >= 2 * len(known)


def _cue(text: str, words: list[_Word], at: int) -> _Cue | None:
    last = words[at - 1]
    gap = text[last.end : words[at].start]
    if last.key in _TITLES or (last.capital and last.key in _TITLES_WITH_CAPITAL):
        return _Cue.TITLE if gap in (" ", ".", ". ") else None
    if last.key in ("name", "surname") and gap.strip() == ":":
        return _Cue.NAMING
    if at == len(words) - 1 and _SIGN_OFF.fullmatch(gap):
        return _Cue.PERSON
    if last.key in listed("relatives"):
        cue: _Cue | None = _Cue.RELATIVE
    elif last.key in listed("before_names"):
        cue = _Cue.PERSON
    else:
        cue = _PHRASES.get((words[at - 2].key, last.key)) if at > 1 else None
    return cue if cue and _AFTER_CUE.fullmatch(gap) else None


def _given(key: str) -> Given | None:
    names = given_names()
    if "-" in key and all(part in names for part in key.split("-")):
        return Given.ALWAYS
    return names.get(key)


def _foreign(word: _Word) -> bool:
    """Whether it is no English word, nor two of them joined."""
    is_a_word = word.key in listed("not_names") or word.key in listed("relatives")
    return not is_a_word and not all(map(frequency, word.key.split("-")))


def _opens(text: str, word: _Word, cue: _Cue | None, known: Collection[str]) -> bool:
    given = _given(word.key)
    if not (cue or given or word.key in known):
        return False
    if cue is _Cue.NAMING:
        return _after_naming(word)
    if cue is _Cue.TITLE:
        return _after_title(word) or (len(word.key) == 1 and text.startswith(".", word.end))
    if word.key in known and (given is Given.ALWAYS or _foreign(word)):
        return True
    if given is Given.ALWAYS:
        return len(word.key) > 2 or bool(cue and word.capital)
    if word.key in known:
        return _as_known(text, word, cue)
    if given is None:
        is_rare = cue is _Cue.RELATIVE and frequency(word.key) < _COMMON / 10
        is_odd = _foreign(word) or (is_rare and word.key not in listed("not_names"))
        return word.capital and len(word.key) > 2 and is_odd and not _AS_DRUG.search(word.key)
    if not word.capital:
        return bool(cue) and given is Given.OFTEN and not _AS_VERB.match(text, word.end)
    if cue or _starts_sentence(text, word):
        likely = bool(cue) or given is Given.OFTEN
        return likely and not _AS_VERB.match(text, word.end)
    return word.key not in _MONTHS


def _as_known(text: str, word: _Word, cue: _Cue | None) -> bool:
    """For someone in this conversation whose name is also a word."""
    if word.capital and not _starts_sentence(text, word):
        return True
    if _AS_VERB.match(text, word.end):
        return False
    rare = frequency(word.key) < _COMMON and _given(word.key) is not Given.SELDOM
    greeted = bool(cue) and not text[word.end : word.end + 1].isspace()
    return word.capital or rare or greeted or bool(_AS_SUBJECT.match(text, word.end))


def _after_naming(word: _Word) -> bool:
    return _given(word.key) is not None or _after_title(word)


def _after_title(word: _Word) -> bool:
    if word.capital:
        return frequency(word.key) < 10 * _COMMON or _is_listed(word)
    return _foreign(word) or (_is_listed(word) and frequency(word.key) < _COMMON)


def _is_listed(word: _Word) -> bool:
    return word.key in surnames() or word.key in given_names()


def _continues(
    text: str, last: _Word, word: _Word, following: _Word | None, opened_by: _Cue | None
) -> bool:
    """Whether a word is a middle name, an initial or a surname, after the word before it."""
    gap = text[last.end : word.start]
    if gap != " " and not (gap == ". " and len(last.key) == 1):
        return False
    if len(word.key) == 1:
        return text[word.start].isupper() and (
            word.key not in "ia" or text.startswith(".", word.end)
        )
    if word.key in _PARTICLES:
        return following is not None and following.capital
    if word.capital:
        return _after_title(word) and not _AS_VERB.match(text, last.end)
    if last.capital:
        return False
    if opened_by is _Cue.NAMING:
        return _after_title(word)
    return _is_listed(word) and frequency(word.key) < _COMMON / 10


def _before_surname(text: str, word: _Word, following: _Word | None) -> bool:
    """For a given name that no list has, or that is also a word."""
    return (
        word.capital
        and following is not None
        and following.capital
        and text[word.end : following.start] == " "
        and following.key in surnames()
        and frequency(following.key) < _COMMON
        and (_given(word.key) is not None or _foreign(word))
    )


def _is_unheard_of(text: str, word: _Word, following: _Word | None) -> bool:
    """For a rare name that nothing introduces. This also hides towns and small brands."""
    if not word.capital or len(word.key) < 3:
        return False
    if not _foreign(word):
        is_rare_surname = word.key in surnames() and frequency(word.key) < _COMMON / 20
        return is_rare_surname and not _starts_sentence(text, word)
    if _AS_DRUG.search(word.key) or not text[word.start + 1 : word.end].islower():  # "PlayStation"
        return False
    if not _starts_sentence(text, word) or _AS_PERSON.match(text, word.end):
        return True
    return (
        following is not None
        and text[word.end : following.start] in (" ", ", ")
        and following.capital
        and _foreign(following)
    )


def _starts_sentence(text: str, word: _Word) -> bool:
    before = text[max(0, word.start - 8) : word.start].rstrip(" \t\u00a0\"“‘'([*_#>•¿¡-")
    return not before or before[-1] in ".!?…:\n"
