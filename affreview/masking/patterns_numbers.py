"""Phone, card, bank and record numbers. No check digit is tested: a mistyped number is private."""

import re
from collections.abc import Iterator
from functools import lru_cache

from affreview.masking.cuts import Cut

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


def find(text: str) -> Iterator[Cut]:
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
