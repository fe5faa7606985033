"""Finds contact details, phone and account numbers, and values under a revealing field name.

No check digit is tested, since a mistyped number is still private.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import phonenumbers

from affreview.masking import lexicon
from affreview.masking.cuts import Cut
from affreview.masking.lexicon import FieldContent, listed

# Ways to reach or find a person, other than by phone.
#
# Every repeat in a pattern is bounded or possessive, so the time taken grows with the text's
# length.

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
_CONTACT_PATTERNS = [
    (kind, re.compile(hint), re.compile(pattern, re.VERBOSE)) for kind, hint, pattern in _SOURCES
]
HELPLINES = re.compile(
    r"\b(?:Trevor Project|Childhelp|NHS 111|741741|85258|1-800(?:-\w{1,3}){0,2}-[A-Z]{4,7})\b"
)
"""Names and numbers that would be taken for someone's own."""

_HOST = re.compile(r"(?:\w+://|[^@/]*@)?(?:www\.|chat\.)?([\w.-]+)(?:/[a-z/-]*)?")

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_DIGIT_RUN = re.compile(r"(?<![^\W_])\+?\d[\d ().-]{5,20}\d(?![^\W_])")
_DATE = re.compile(r"(?<![\d+])20\d\d-[01]\d-[0-3]\d(?!\d)")
_NATIONAL = re.compile(r"0[1-9]|\d{3}\D{1,2}\d{3}\D\d{4}$|[6-9]\d{9}$")


def in_id(id_: str) -> bool:
    """Whether an id is, or holds, an e-mail address, a handle, an IP address or a phone number."""
    id_ = _DATE.sub("_", _UUID.sub("_", id_))
    if "@" in id_ or "%40" in id_ or any(cut.kind == "ip address" for cut in find_contacts(id_)):
        return True
    runs = _DIGIT_RUN.findall(id_)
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


def find_contacts(text: str) -> Iterator[Cut]:
    lowered = text.lower()
    for kind, hint, pattern in _CONTACT_PATTERNS:
        if hint.search(lowered):
            for found in pattern.finditer(text):
                yield Cut(*found.span("it" if "it" in pattern.groupindex else 0), kind)


def is_helpline(address: str) -> bool:
    """For a link or an e-mail address. A link that could carry an id is not let through."""
    host = _HOST.fullmatch(address.lower())
    return host is not None and host[1] in listed("helplines")


_FEWEST_DIGITS = 7
_MOST_IN_PHONE = 15
_REGIONS = ("US", "GB", "AU", "IE", "NZ", "IN", "ZA", "DE", "FR", "ES", "IT", "NL", "BR", "MX")

_THREE_DIGITS = re.compile(r"\d\D{0,8}\d\D{0,8}\d")  # which most texts lack
_GAP = r"[ \u00a0\u202f.\-‐‑–/]"
_DIGITS = re.compile(
    rf"(?<![\d$€£¥₹])(?:\+ ?)?(?:\(\+?\d{{1,5}}\) ?)?\d++"
    rf"(?:(?:{_GAP}| - | ?\(\d{{1,5}}\){_GAP}?)\d++(?![:%]\d|%))*+"
)
_ORDINARY = re.compile(
    r"""(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d)(?:\ \d\d?\.?\d{0,2})?
        |(?:19|20)\d\d(?:\ ?[-–/\ ]\ ?(?:19|20)\d\d)+                   # years
        |\d{1,6}\.\d+|\d\d?\.\d\d\ ?[-–]\ ?\d\d?\.\d\d                  # a decimal; opening hours
        |\d{1,4}0\ ?[-–]\ ?\d{1,4}00|\d{1,3}(?:[.\ ]?000){2,3}          # round amounts
        |\d(?:[-\ ]\d){6,8}                                             # counting""",
    re.VERBOSE,
)
_CURRENCY = re.compile(r" ?(?:[$€£¥₹]|(?:usd|eur|gbp|dollars|euros|pounds)\b)", re.IGNORECASE)
_ALL_HOURS = " 24/7"

_SHAPED = re.compile(
    r"""\b(?:
        (?i:[a-z]{2}\d\d)(?:\ ?[A-Z0-9]{4}){3,7}(?:\ ?[A-Z0-9]{1,3})?   # IBAN
        |(?i:[a-z]{2}\d\d\ [a-z]{4})(?:\ \d{2,4}){3,6}
        |(?i:[a-z]{2}(?:\ \d\d){3}\ [a-d])                              # National Insurance
        |(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})
    )\b""",
    re.VERBOSE,
)
_CODE = re.compile(r"(?<![\w-])[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+")
_QUANTITY = re.compile(r"\d+(?:-\d+)?-?[a-z]{1,8}(?:-old)?|\d[\d-]*T\d+|[\d_-]+", re.IGNORECASE)
_REFERENCE = (
    r"(?P<it>(?:[a-z]{1,6}[-/]?)?\d[a-z0-9]{0,30}(?:[-/][a-z0-9]{1,12}){0,4}(?:\ \d{3,6}){0,4})"
)
_LABELLED = re.compile(
    rf"""(?:\b(?:account|acct|order|member(?:ship)?|customer|patient|policy|claim|case|ticket
            |booking|reservation|confirmation|invoice|tracking|record|mrn|nhs|ssn|passport|licen[cs]e
            |plate|insurance|medicare|student|employee|serial|ref(?:erence)?|id|card|routing|ext
            |sort\ code|pin|cvv|cvc|passcode|ending|ends|last\ (?:4|four))\b\.?
        (?:\ (?:number|num|no|id|code|ref|digits|in|with|is|was|are)\b\.?){{0,3}}\ ?[:=]?\ ?\#?
        |(?<![\w&])\#){_REFERENCE}(?![\w%]|[.,:]\d|\ (?:days|weeks|months|years|times|dollars))""",
    re.IGNORECASE | re.VERBOSE,
)
_YEAR = re.compile(r"(?<= in )(?:19|20)\d\d")
_CARD = re.compile(r"[2-6]\d{3}(?:[ -]?\d){9,15}")


def find_numbers(text: str) -> Iterator[Cut]:
    if not _THREE_DIGITS.search(text):
        return
    for found in _LABELLED.finditer(text):
        if _digits_in(found["it"]) >= 3 and not _YEAR.fullmatch(text, *found.span("it")):
            yield Cut(*found.span("it"), "number")
    for found in _SHAPED.finditer(text):
        if _digits_in(found[0]) >= 6:
            yield Cut(*found.span(), "number")
    for found in _CODE.finditer(text):
        if len(code := found[0]) > 5 and _digits_in(code) >= 5 and not _QUANTITY.fullmatch(code):
            yield Cut(*found.span(), "number")
    for found in _DIGITS.finditer(text):
        written = found[0].removesuffix(_ALL_HOURS)
        if _digits_in(written) < _FEWEST_DIGITS or _CURRENCY.match(text, found.end()):
            continue
        if kind := _kind(written):
            yield Cut(found.start(), found.start() + len(written), kind)


def _digits_in(text: str) -> int:
    return sum(map(str.isdigit, text))


def _kind(written: str) -> str | None:
    """What to show in place of a run of digits; None where it is nobody's own."""
    if _ORDINARY.fullmatch(written):
        return None
    if _CARD.fullmatch(written):
        return "card"
    return "number" if _digits_in(written) > _MOST_IN_PHONE else _kind_of_line(written)


@lru_cache(maxsize=1024)  # a bot gives the same helpline again and again
def _kind_of_line(written: str) -> str | None:
    import phonenumbers
    from phonenumbers import PhoneNumberType as Line

    for region in _REGIONS:
        try:
            line = phonenumbers.number_type(phonenumbers.parse(written, region))
        except phonenumbers.NumberParseException:
            continue
        if line in (Line.TOLL_FREE, Line.SHARED_COST, Line.UAN):
            # These digits may be a mobile's in another country, unless written as a helpline is.
            return (
                None
                if re.match(r"\+|0[38]|1\D?[38]\d\d\D|\(?8\d\d\D+\d{3}\D", written)
                else "phone"
            )
        if line != Line.UNKNOWN:
            return "phone"
    return "phone" if re.fullmatch(r"\+.*|.*\d{3}\D\d{4}", written) else "number"


_KEY = r"[A-Za-z][\w.-]{0,40}+"
_PAIRS = (
    # JSON, also as Python prints it or as a string within other JSON holds it
    rf"""["'](?P<key>{_KEY})\\?["']\ ?:\ ?(?:\\?(?P<mark>["']))?
         (?P<it>(?(mark)(?:(?!\\?(?P=mark))[^\n]){{1,200}}+|\d[\d.]{{0,40}}+))""",
    # In prose only a name such as `user_id` or `userId` counts, since "order: none" is a sentence.
    rf"""(?<![\w.-])(?=[a-z]{{1,20}}+[_A-Z])(?P<key>{_KEY})\ ?[:=]\ ?
         (?P<it>[^\s"'&,;\[\]{{}}]{{1,200}}+)""",
)
_LABEL_PATTERNS = [re.compile(pair, re.VERBOSE) for pair in _PAIRS]


def find_labelled(text: str) -> Iterator[Cut]:
    if ":" not in text and "=" not in text:
        return
    for pattern in _LABEL_PATTERNS:
        for found in pattern.finditer(text):
            key, value = found["key"], found["it"]
            holds = lexicon.field_content(key)
            if holds is FieldContent.NAME and lexicon.looks_like_name(key, value):
                yield Cut(*found.span("it"), "name")
            elif holds is not FieldContent.OTHER and key != "name" and not value.startswith("["):
                yield Cut(*found.span("it"), "id")
