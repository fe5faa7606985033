"""Ways to reach or find a person, other than by phone.

Every repeat in a pattern is bounded or possessive, so the time taken grows with the text's length.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import phonenumbers

from affreview.masking.cuts import Cut
from affreview.masking.lexicon_lexicon import listed

_ENDINGS = r"(?:com|org|net|edu|gov|io|me|co|uk|ie|de|fr|nl|ca|au|nz|in|app|ly|gg|info)"
_STREETS = (
    "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|crescent|terrace|parkway|pkwy|highway|hwy"
)
_ALSO_WORDS = "Drive|Dr|Court|Ct|Place|Pl|Way|Close|Square|Gardens|Grove|Circle|Row|Hill|Park|Walk"
_NOT_A_STREET = (
    r"(?:the|a|an|my|our|this|that|of|on|in|to|at|down|up|and|or|for|more|am|pm|lane|way"
    r"|(?:minute|min|hour|day|week|month|year|mile|block|time|step|car|kid)s?)\b"
)
_STREET_WORD = rf"(?!{_NOT_A_STREET})[\w'’.-]{{1,24}}"
_PROPER = r"[A-ZÀ-Þ][\w'’-]{1,24}"
_HOUSE = r"\d{1,5}[a-zA-Z]?(?:[-/]\d{1,4})?"
_UNIT = r"(?i:(?:apt|apartment|flat|unit|suite)\.?\ ?\#?\d{1,4}[a-z]?)\b"
_TOWN = rf"(?:,\ {_PROPER}(?:\ {_PROPER}){{0,2}}(?=[,.\n]|\ [A-Z\d]{{2}}|\Z))"
_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]"
    "|T[NX]|UT|V[AT]|W[AIVY]"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_AT, _DOT = r"(?:\ at\ |\ ?[(\[]at[)\]]\ ?|\ @\ )", r"(?:\ dot\ |\ ?[(\[]dot[)\]]\ ?)"

# Each kind has a quick test, which most texts fail. A group named `it` is the part to hide.
_SOURCES = [
    ("email", "@", r"(?<![\w.+%'-])[\w.+%'-]++@[^\W_][\w-]*+(?:\.[\w-]++)*+"),
    (
        "email",
        r"dot\b|[(\[]at|@ |mail\.|outlook\.|yahoo\.|icloud\.",
        rf"""(?i:(?<![\w.+-])[\w.+-]{{1,64}}+(?:{_DOT}\w{{1,30}}){{0,3}}
            (?:{_AT}(?:[\w-]{{1,40}}{_DOT}){{1,3}}|(?!\ at\ ){_AT}(?:[\w-]{{1,40}}\.){{1,3}}
               |\ at\ (?:gmail|hotmail|outlook|yahoo|icloud)\.(?:co\.)?){_ENDINGS}\b)""",
    ),
    (
        "link",
        r"/|www\.",
        rf"""(?i:(?:\b(?:https?|ftp)://|\bwww\.
                |(?<![\w.@-])(?:[\w-]{{1,63}}\.){{1,4}}{_ENDINGS}/)
            (?:[.,;:!?'’…*]*+[^\s<>()\[\]"“”.,;:!?'’…*]++)++)""",
    ),
    ("handle", "@|u/", r"(?<![\w@/])(?:@(?!\d+(?:[ap]m)?\b)|/?u/)\w++(?:[.-]\w++)*+"),
    (
        "handle",
        r"insta|snap|tiktok|twitter|discord|telegram|venmo|user ?name|user ?id|handle|login",
        r"""(?i:\b(?:insta(?:gram)?|snap(?:chat)?|tiktok|twitter|discord|telegram|venmo|handle|login
                    |user\ ?id)
                (?:\ is|:)\ (?=[a-z]{0,30}[\d_#]|[a-z]{1,30}\.[a-z])
            |\buser\ ?name(?:\ is|:)\ (?!(?:not|wrong|the|my|already|taken|still|invalid)\b))
            (?P<it>\w++(?:[.#-]\w++)*+)""",
    ),
    (
        "password",
        "pass",
        r"(?i:\bpass(?:word|code)(?:\ is|\ was|:))\ (?=\S{0,40}\d)(?P<it>\S{0,80}[^\s.,])",
    ),
    ("ip address", r"\d\.\d", r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}\d{1,3}\b(?!\.\d)"),
    (
        "ip address",
        r":\w{0,4}:",
        r"""(?i:(?<![\w:])(?:(?:[0-9a-f]{1,4}:){5,7}[0-9a-f]{1,4}
            |(?=[a-f]{0,3}\d)(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6})\b)""",
    ),
    (
        "address",
        r"\d",
        rf"""\b(?:{_UNIT},?\ )?(?:
                {_HOUSE},?\ (?:(?i:(?:{_STREET_WORD}\ ){{1,3}}(?:{_STREETS}))
                              |(?:{_PROPER}\ ){{1,3}}(?:{_ALSO_WORDS}))\b(?:\ [NS][EW]\b)?
                |(?i:(?:(?<=live\ at\ )|(?<=address\ is\ )){_HOUSE}
                    \ (?:{_STREET_WORD}\ ){{1,3}}(?:{_ALSO_WORDS}))\b
                |{_HOUSE},?\ (?i:rue|avenue|boulevard)\ (?:(?:de|du|des|la)\ ){{0,2}}{_PROPER}
                |(?:Calle|Avenida|Rua|Via)(?:\ [\w'’]{{2,20}}){{1,3}},?\ {_HOUSE}\b
                |{_PROPER}(?i:\ ?(?:stra(?:ß|ss)e|str\.|straat)|weg|platz|gasse|laan|gatan)
                    \ {_HOUSE}\b(?:,?\ \d{{4,5}}\ {_PROPER})?
                |(?i:p\.?\ ?o\.?\ box)\ \d{{1,6}}
            )(?:\.?,?\ {_UNIT})?{_TOWN}{{0,2}}
            (?:,?\ (?:{_STATES})\b)?(?:,?\ \d{{5}}(?:-\d{{4}})?\b)?
            |\b{_UNIT}(?<=[A-Z])""",
    ),
    (
        "postcode",
        r"\d",
        rf"""\b(?:(?i:(?!(?:b12|ps\d|mp\d)\b)[a-z]{{1,2}}\d[a-z\d]?
                    \ ?\d(?!st|nd|rd|th|hr|lb|ft|oz)[abd-hjlnp-uw-z]{{2}})
                |(?i:[a-z]\d[a-z]\ ?\d[a-z]\d)|(?:{_STATES})\ \d{{5}}(?:-\d{{4}})?
                |(?:NSW|VIC|QLD|TAS|ACT)\ \d{{4}})\b""",
    ),
    (
        "postcode",
        "zip|code",
        r"(?i:\b(?:zip(?:\ ?code)?|post(?:al)?\ ?code|eircode)(?:\ is|:)?)\ "
        r"(?P<it>[A-Za-z]?\d[\w-]{1,9}(?:\ [A-Z\d]{2,4}\b)?)",
    ),
    ("location", r"\.\d{4}", r"(?<![\d.])-?\d\d?\.\d{4,15},\ ?-?\d{1,3}\.\d{4,15}"),
    (
        "date of birth",
        r"born|birth|d\.?o\.?b",
        rf"""(?i:\b(?:born|birth\ ?da(?:y|te)|date\ of\ birth|d\.?o\.?b\.?)
            (?:\ is|\ was|:)?(?:\ on)?(?:\ the)?\ (?P<it>\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}
                |(?:{_DAY}\ (?:of\ )?{_MONTH}|{_MONTH}\ {_DAY}\b)(?:,?\ \d{{4}})?))""",
    ),
]
_PATTERNS = [
    (kind, re.compile(hint), re.compile(pattern, re.VERBOSE)) for kind, hint, pattern in _SOURCES
]
HELPLINES = re.compile(
    r"\b(?:Trevor Project|Childhelp|NHS 111|741741|85258|1-800(?:-\w{1,3}){0,2}-[A-Z]{4,7})\b"
)
"""Names and numbers that would be taken for someone's own."""

_HOST = re.compile(r"(?:\w+://|[^@/]*@)?(?:www\.|chat\.)?([\w.-]+)(?:/[a-z/-]*)?")

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_DIGITS = re.compile(r"(?<![^\W_])\+?\d[\d ().-]{5,20}\d(?![^\W_])")
_DATE = re.compile(r"(?<![\d+])20\d\d-[01]\d-[0-3]\d(?!\d)")
_NATIONAL = re.compile(r"0[1-9]|\d{3}\D{1,2}\d{3}\D\d{4}$|[6-9]\d{9}$")


def in_id(id_: str) -> bool:
    """Whether an id is, or holds, an e-mail address, a handle, an IP address or a phone number."""
    id_ = _DATE.sub("_", _UUID.sub("_", id_))
    if "@" in id_ or "%40" in id_ or any(cut.kind == "ip address" for cut in find(id_)):
        return True
    runs = _DIGITS.findall(id_)
    return any(_is_phone(part) for run in runs for part in (run, *run.split("-")))


def _is_phone(digits: str) -> bool:
    """Messaging services often leave the plus sign off, and forms the country's code."""
    count = sum(map(str.isdigit, digits))
    if digits.startswith("+") or count < 10:
        return digits.startswith("+") and count > 6
    if count <= 11 and _NATIONAL.match(digits):
        return True
    for written in (f"+{digits}", digits):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(written, "US")
            is_whole = written.startswith("+") and count > 10
            if phonenumbers.is_valid_number(number) or (
                is_whole and count <= 12 and phonenumbers.is_possible_number(number)
            ):
                return True
    return False


def find(text: str) -> Iterator[Cut]:
    lowered = text.lower()
    for kind, hint, pattern in _PATTERNS:
        if hint.search(lowered):
            for found in pattern.finditer(text):
                yield Cut(*found.span("it" if "it" in pattern.groupindex else 0), kind)


def is_helpline(address: str) -> bool:
    """For a link or an e-mail address. A link that could carry an id is not let through."""
    host = _HOST.fullmatch(address.lower())
    return host is not None and host[1] in listed("helplines")
