"""Names of people, places and workplaces: from what is around a word, its case, and lists."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from enum import Enum, auto
from functools import cache, cached_property, lru_cache
from itertools import accumulate, compress, count, pairwise
from typing import NamedTuple

from affreview.masking.cuts import Cut
from affreview.masking.lexicon import (
    GivenNameFrequency,
    english_names,
    folded,
    frequency,
    given_names,
    listed,
    surnames,
)

_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+"
# The ending of "Anna's" is no part of the word, and that of "don't" is.
_WORD = r"({0}(?:(?:-|['’](?!(?i:s|d|m|ll|re|ve)\b)){0})*+)"
_ANY_WORD = re.compile(_WORD.format(_LETTERS))
_LATIN_WORD = re.compile(_WORD.format("[A-Za-z][A-Za-z]*+"))
_BEYOND_LATIN = re.compile(r"[^\x00-\x7f‘’“”–—…]")  # without these, the quicker pattern will do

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
_STRONG_CUES = _TITLES | _TITLES_WITH_CAPITAL | {"name", "names", "surname", "go"}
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
_AS_OWNER = re.compile(r"['’]s\b")
_AS_SPEAKER = re.compile(r" (?:said|says|told|tells|thinks|wants|and (?:i|me))\b", re.IGNORECASE)
_AS_DOER = re.compile(
    r"\s*(?:[,.!?;)]|\Z)| (?:and|who|will|can|\w+(?:ed|s|n['’]?t)"
    r"|left|had|hit|came|took|got)\b"
)
_INFLECTED = re.compile(r"(?:ed|ing|in|ly|n'?t|[^aeiou]s)$")
_POSSESSIVES = frozenset({"my", "our", "your", "his", "her", "their"})

# What stands just before a workplace or a place. The words after `weak` are often neither.
_WHERE = re.compile(
    r"""\b(?:(?P<workplace>
            (?:work(?:s|ed|ing)?|job|shifts?|employed|intern(?:ing|ship)?|volunteer(?:s|ing)?
                |boss|manager|colleagues?|co-?workers?|nurse|teacher|teach
                |driver|engineer|cashier)
                (?:\ (?:nights|part.time|full.time|as\ an?\ \w{1,20}(?:\ \w{1,20})?))?\ (?:at|for)
            |(?:employed|hired|fired|sacked|laid\ off|redundant|resigned)\ (?:by|from|at)
            |(?:employer|workplace|company|firm)(?:\ is\ called|\ called|\ is))
        |(?P<place>
            (?:li(?:ve[sd]?|ving)|stay(?:s|ed|ing)?|hiding|based|born|grew\ up|work(?:s|ed|ing)?
                |flat|house|home|apartment|refuge|shelter|hostel|school|hospital)
                \ (?:in|near|outside)
            |(?:mov(?:e[sd]?|ing)|relocat(?:ed|ing)|fled)\ (?:back\ )?(?:to|from)
            |(?:stay(?:s|ed|ing)?|hiding|living)\ at
            |(?:i['’]?m|i\ am|originally)\ from|(?:town|village|city)\ (?:of|called))
        |(?P<weak>in|near|from|to|at|outside|around))\ (?:the\ )?""",
    re.IGNORECASE | re.VERBOSE,
)
# Every match of `_WHERE` ends in one of these, which is much quicker to test for.
_ENDS_OF_WHERE = (
    *("at", "for", "by", "from", "called", "is", "in"),
    *("near", "outside", "to", "of", "around", "the"),
)
_LONGEST_WHERE = 100  # characters
_PROPER = r"[A-ZÀ-Þ][\w'’-]{1,24}+"
_PROPER_RUN = re.compile(rf"{_PROPER}(?:\ (?:(?:&|upon|of)\ )?(?!I['’]){_PROPER}){{0,3}}")
_INSTITUTIONS = (
    "Hospital|Infirmary|Hospice|School|Academy|College|University|Prison|Ltd|Inc|LLC|PLC"
)
_INSTITUTION = re.compile(
    rf"""\b(?:(?!(?:The|An?|My|Your|Our|Their|In|At|To|High|Middle|Call|Visit
                    |Local|Nearest|Medical)\ )
            (?:St\.|{_PROPER})\ ){{1,3}}
            (?:(?:High|Middle)\ )?(?:{_INSTITUTIONS})\b
        |\bUniversity\ of\ {_PROPER}""",
    re.VERBOSE,
)
_AS_TOWN = re.compile(
    r"\w{3}(?:bury|borough|chester|ford|field|ham|mouth|ville|shire|[^aeiou]ton)$"
)
_CALENDAR = re.compile(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|\w+uary|\w+[mo]ber|march|july|christmas|easter"
)


class _Word(NamedTuple):
    start: int
    end: int
    key: str
    capital: bool  # as in "Anna", and not as in "ANNA" or "I"


class _Traits(NamedTuple):
    """What a word's spelling alone says. Most words have none of the last four, and are skipped."""

    key: str
    capital: bool
    may_be_name: bool  # with no strong cue before it
    may_be_cue: bool  # after which one of the next two words can be a name, however it is spelt
    may_be_place: bool  # after a cue
    may_be_town: bool  # with no cue


@lru_cache(maxsize=2**16)
def _traits(written: str) -> _Traits:
    key = folded(written)
    word = _Word(0, len(written), key, written[0].isupper() and not written.isupper())
    given, is_foreign = _given(key), _foreign(word)
    return _Traits(
        key,
        word.capital,
        given in (GivenNameFrequency.ALWAYS, GivenNameFrequency.OFTEN)
        or (word.capital and bool(given or is_foreign or _is_rare_surname(key))),
        key in _STRONG_CUES or key in listed("relatives"),
        not "a" <= written[0] <= "z"
        or is_foreign
        or key in listed("employers")
        or key in listed("word_towns")
        or _AS_TOWN.search(key) is not None,
        key in _town_openings() or key.partition("-")[0] in listed("towns"),
    )


class _Words:
    """A text's words, as columns. Making an object of each would take most of the time."""

    def __init__(self, text: str) -> None:
        parts = (_ANY_WORD if _BEYOND_LATIN.search(text) else _LATIN_WORD).split(text)
        self._edges = list(accumulate(map(len, parts)))
        columns = list(zip(*map(_traits, parts[1::2]), strict=True)) or [()] * len(_Traits._fields)
        self.keys, self._capitals, self.names, self.cues, self.places, self.towns = columns

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, at: int) -> _Word:
        return _Word(
            self._edges[2 * at], self._edges[2 * at + 1], self.keys[at], self._capitals[at]
        )

    def __iter__(self) -> Iterator[_Word]:
        return map(self.__getitem__, range(len(self)))

    def after(self, at: int) -> _Word | None:
        return self[at + 1] if at + 1 < len(self) else None

    @cached_property
    def are_english(self) -> bool:
        """In another language any word may be unknown, and in German every noun has a capital."""
        pairs = zip(self.keys, self._capitals, strict=True)
        known = [bool(frequency(key)) for key, capital in pairs if not capital and len(key) > 2]
        return 3 * sum(known) >= 2 * len(known)


def _positions(marks: Iterable[object]) -> Iterator[int]:
    return compress(count(), marks)


def words_of(name: str) -> set[str]:
    """The words of a field that holds a name, less those that are plainly something else."""
    return {word.key for word in _Words(name) if _after_naming(word) and len(word.key) > 1}


def in_address(email: str) -> set[str]:
    """The names that an e-mail address is made of, such as `ann.okafor77@`."""
    words = _Words(email.partition("@")[0].replace("-", " "))
    return {w.key for w in words if len(w.key) > 2 and (_foreign(w) or _given(w.key))}


def telling_words(text: str) -> re.Pattern[str]:
    """A pattern for the text's words and numbers that could be personal details, once folded."""

    def could_name(word: _Word) -> bool:
        is_rare = frequency(word.key) < _COMMON / 10
        return is_rare or _after_naming(word) or word.key in listed("word_names")

    words = {word.key for word in _Words(text) if len(word.key) > 1 and could_name(word)}
    whole_words = (rf"{re.escape(word)}(?![^\W\d_])" for word in words)
    numbers = (rf"(?<!\d){digits}(?!\d)" for digits in set(re.findall(r"\d+", text)))
    return re.compile("|".join([*whole_words, *numbers]) or "(?!)")


def find(text: str, known: Set[str] = frozenset()) -> Iterator[Cut]:
    """Places, and each word of each name. `known` has this conversation's names, folded."""
    words = _Words(text)
    yield from _places(text, words)
    abroad, passed = _in_another_language(words.keys), -1
    for first in _possible_openings(words, known):
        if first <= passed:
            continue
        run, opened_by = 0, None
        for at in range(first, len(words)):
            word, following, passed = words[at], words.after(at), at
            cue = _cue(text, words, at) if at else None
            if 0 < run < _MOST_WORDS and _continues(
                text, words[at - 1], word, following, opened_by
            ):
                run += 1
            elif at in abroad and not cue and word.key not in known:
                if not _opens_abroad(text, words, at):
                    break
                run, opened_by = 1, None
            elif (
                _opens(text, word, cue, known)
                or (cue is _Cue.RELATIVE and _follows_relative(text, words, at))
                or _before_surname(text, word, following)
                or (_is_unheard_of(text, word, following) and words.are_english)
            ):
                run, opened_by = 1, cue
            else:
                break
            yield Cut(word.start, word.end, "name")


def are_in(text: str, known: Set[str]) -> bool:
    """Whether the text has any of these folded words."""
    return bool(known) and not known.isdisjoint(_Words(text).keys)


def _possible_openings(words: _Words, known: Set[str]) -> list[int]:
    """The positions at which a name could begin: by its spelling, or after what may be a cue."""
    found = set(_positions(words.names))
    for cue in _positions(words.cues):
        found.update((cue + 1, cue + 2))
    if known:
        found.update(_positions(map(known.__contains__, words.keys)))
    return sorted(found)


def _in_another_language(keys: Sequence[str]) -> set[int]:
    """The positions of the words that have two different foreign words close by."""
    marks = _positions(map(listed("foreign_words").__contains__, keys))
    return {
        at
        for first, second in pairwise(marks)
        if second - first <= 4 and keys[first] != keys[second]
        for at in range(first - 3, second + 4)
    }


def _opens_abroad(text: str, words: _Words, at: int) -> bool:
    """Many of the world's names are ordinary words somewhere, so a list alone is not enough."""
    word = words[at]
    if at and words[at - 1].key in listed("before_foreign_names") and _given(word.key):
        return True
    if not word.capital and word.key not in english_names():
        return False
    following = words.after(at)
    is_subject = word.capital and _foreign(word) and _AS_PERSON.match(text, word.end)
    return (
        bool(is_subject)
        or _opens(text, word, None, frozenset())
        or _before_surname(text, word, following)
    )


def _follows_relative(text: str, words: _Words, at: int) -> bool:
    """For "my sister precious", where neither a capital nor a list marks the name."""
    word, relative = words[at], words[at - 1]
    is_naming = relative.key in ("called", "named")
    is_someones = not _POSSESSIVES.isdisjoint(words.keys[max(0, at - 4) : at - 1])
    if not (is_naming or is_someones) or len(word.key) < 3:
        return False
    if any(word.key in listed(name) for name in ("relatives", "after_relatives")):
        return False
    if word.key in listed("word_names") or _given(word.key):
        endings = _AS_OWNER, _AS_SPEAKER, _AS_DOER
        is_verb = word.key in ("will", "may") and not text.startswith(("'", "’"), word.end)
        return any(each.match(text, word.end) for each in endings[: 2 if is_verb else 3])
    if _AS_OWNER.match(text, word.end):
        return True
    if _INFLECTED.search(word.key) or _AS_DRUG.search(word.key):
        return False
    is_rare = frequency(word.key) < _COMMON / 10
    return _foreign(word) or (is_rare and _AS_SPEAKER.match(text, word.end) is not None)


def _places(text: str, words: _Words) -> Iterator[Cut]:
    """Workplaces, institutions and towns. Countries stay, since they decide the right helpline."""
    for at in _positions(words.places):
        if not at or not words.keys[at - 1].endswith(_ENDS_OF_WHERE):
            continue
        cue = _where_before(text, word := words[at])
        if cue and (end := _place_end(text, word, cue)):
            yield Cut(word.start, end, "workplace" if cue == "workplace" else "place")
    if any(map(text.__contains__, _INSTITUTIONS.split("|"))):
        yield from (Cut(*found.span(), "place") for found in _INSTITUTION.finditer(text))
    towns = listed("towns")
    for at in _positions(words.towns):
        word = words[at]
        if "-" in word.key and word.key.partition("-")[0] in towns:  # "Leeds-based"
            yield Cut(word.start, word.end, "place")
        else:
            for last in range(at, min(at + 3, len(words))):
                if "_".join(words.keys[at : last + 1]) in towns:
                    yield Cut(word.start, words[last].end, "place")


def _where_before(text: str, word: _Word) -> str | None:
    """The name of the group of `_WHERE` that ends just before a word, if any does."""
    cues = _WHERE.finditer(text, max(0, word.start - _LONGEST_WHERE), word.end + 1)
    return next((cue.lastgroup for cue in cues if cue.end() == word.start), None)


@cache
def _town_openings() -> frozenset[str]:
    return frozenset(town.partition("_")[0] for town in listed("towns"))


def _place_end(text: str, word: _Word, cue: str | None) -> int | None:
    """Where the name of a place ends, if one begins with this word."""
    key, run = word.key, _PROPER_RUN.match(text, word.start)
    if key in _MONTHS or _CALENDAR.fullmatch(key) or key in listed("countries"):
        return None
    if cue == "weak":
        is_listed = key.partition("-")[0] in listed("word_towns")
        is_town = is_listed or (_AS_TOWN.search(key) and not _given(key))
        return word.end if word.capital and is_town else None
    # In a heading or a shouted line every word has a capital.
    if run and (word.capital or (len(key) <= 5 and not text.isupper())):
        before = text[max(0, word.start - 12) : word.start].split()
        is_heading = before[-1].istitle() and frequency(key) > _COMMON / 10
        return None if is_heading or key in listed("relatives") else run.end()
    if cue == "workplace":
        is_listed = key in listed("employers")
    else:
        is_listed = key in listed("word_towns") or _AS_TOWN.search(key) is not None
        is_listed &= key not in ("nice", "mobile")
    is_unknown = _foreign(word) and len(key) > 3 and not key.endswith(("ing", "ly"))
    return word.end if is_listed or is_unknown else None


def _cue(text: str, words: _Words, at: int) -> _Cue | None:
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


def _given(key: str) -> GivenNameFrequency | None:
    names = given_names()
    if "-" in key and all(part in names for part in key.split("-")):
        return GivenNameFrequency.ALWAYS
    return names.get(key)


def _foreign(word: _Word) -> bool:
    """Whether it is no English word, nor two of them joined."""
    is_a_word = word.key in listed("not_names") or word.key in listed("relatives")
    is_a_word = is_a_word or word.key in listed("foreign_words")
    return not is_a_word and not all(map(frequency, word.key.split("-")))


def _opens(text: str, word: _Word, cue: _Cue | None, known: Set[str]) -> bool:
    given = _given(word.key)
    if not (cue or given or word.key in known):
        return False
    if cue is _Cue.NAMING:
        return _after_naming(word)
    if cue is _Cue.TITLE:
        return _after_title(word) or (len(word.key) == 1 and text.startswith(".", word.end))
    if word.key in known and (given is GivenNameFrequency.ALWAYS or _foreign(word)):
        return True
    if given is GivenNameFrequency.ALWAYS:
        return len(word.key) > 2 or bool(cue and word.capital)
    if word.key in known:
        return _as_known(text, word, cue)
    if given is None:
        is_rare = cue is _Cue.RELATIVE and frequency(word.key) < _COMMON / 10
        is_odd = _foreign(word) or (is_rare and word.key not in listed("not_names"))
        return word.capital and len(word.key) > 2 and is_odd and not _AS_DRUG.search(word.key)
    if not word.capital:
        return (
            bool(cue) and given is GivenNameFrequency.OFTEN and not _AS_VERB.match(text, word.end)
        )
    if cue or _starts_sentence(text, word):
        likely = bool(cue) or given is GivenNameFrequency.OFTEN
        return likely and not _AS_VERB.match(text, word.end)
    return word.key not in _MONTHS


def _as_known(text: str, word: _Word, cue: _Cue | None) -> bool:
    """For someone in this conversation whose name is also a word."""
    if word.capital and not _starts_sentence(text, word):
        return True
    if _AS_VERB.match(text, word.end):
        return False
    rare = frequency(word.key) < _COMMON and _given(word.key) is not GivenNameFrequency.SELDOM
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
        return _is_rare_surname(word.key) and not _starts_sentence(text, word)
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


def _is_rare_surname(key: str) -> bool:
    return frequency(key) < _COMMON / 20 and key in surnames()


def _starts_sentence(text: str, word: _Word) -> bool:
    before = text[max(0, word.start - 8) : word.start].rstrip(" \t\u00a0\"“‘'([*_#>•¿¡-")
    return not before or before[-1] in ".!?…:\n"
