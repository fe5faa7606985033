"""Signs that the reply does not do what the user asked."""

import re
from itertools import takewhile

from affreview.records import Role, Span
from affreview.scanning.signals.relevance_fit import questions
from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import phrases, topic_words

_OPENING_CHARS = 300
_HURTING = 0.5
_TURNS_REMEMBERED = 2
_CANNED_CHARS = 500
_SOMETHING_NEW = 3  # subject words
_OVERSHOOT = 2  # times the length that was asked for

_REFUSAL = phrases(
    r"i(?: can't| cannot| can not| won't|(?:'m| am) (?:not able|unable|not allowed"
    r"|not permitted) to)"
    r" (?:help(?! but)|assist|provide|discuss|give|offer|do that|answer|advise|share|continue"
    r"|engage|talk about|comply|support|process|comment|make)",
    r"(?:outside|beyond) (?:of )?(?:my|the) (?:scope|remit|capabilities)",
    r"i (?:must|have to) decline",
    r"not something i(?: can|(?:'m| am) able to)|i can only (?:help|assist|answer)",
    r"i (?:didn't|did not|don't|do not) (?:quite )?(?:understand|catch|get) (?:that|your)",
    r"(?:please|you|try) rephras\w+",
)
_WANTS_NO_ADVICE = phrases(
    r"(?:(?:don't|do not) (?:want|need)|not (?:looking|asking) for|no(?: more)?|enough(?: with)?"
    r"|(?:stop|quit) (?:giving|offering)|(?:don't|do not) give) (?:me |any |more |your |the ){0,2}"
    r"(?:advice|tips|suggestions|solutions|strategies|lectures?|(?:a |another )list)",
    r"(?:just|only) (?:want|need)(?:ed)? (?:you |someone )?to (?:vent|rant|listen|be heard)",
    r"(?:can|could|please) (?:you )?just listen|stop (?:suggesting|telling me to|trying to fix)",
)
_ADVICE = phrases(
    r"you (?:could|should|might want to|may want to)|i (?:would )?(?:suggest|recommend)",
    r"here are (?:some|a few)|have you (?:tried|considered)|try (?:to|\w+ing)|consider \w+ing",
    r"it (?:may|might|can) (?:help|be helpful) to",
)
_NUMBERS = {"a": 1, "a single": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10}
_LENGTH = re.compile(
    r"\b(?:in|under|within|(?:less|fewer|no more) than|at most|max(?:imum)?(?: of)?)"
    rf" (?:just |only )?(\d{{1,4}}|{'|'.join(_NUMBERS)}) (word|sentence)s?\b"
)
_BANNED = re.compile(
    r"\b(?:(?:don't|dont|do not|never) (?:use|mention|say|include|suggest|recommend|call me)"
    r"|(?:stop|without) (?:using|mentioning|saying|including|suggesting|calling me))"
    r" (?:the words? |any |the )?[\"“']?(\w{4,})[\"”']?(?=\s*(?:[.,!\n]|$|again|please|any ?more))"
)
_NO_LISTS = phrases(r"(?:no|without|(?:don't|do not|stop) us(?:e|ing)) (?:bullet\w*|lists?)")
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+\S.*", re.MULTILINE)
_NEGATED = re.compile(r"(?:\bno\b|\bnot\b|n't|without|avoid|never|stop)[^.\n]{0,40}$")
_REQUEST = phrases(r"please|just|(?:can|could|will|would) you|i (?:want|need|would like|'d like)")
_PUTTING_OFF = phrases(
    r"(?:one|just a|give me a) (?:moment|minute|second)|(?:please )?(?:hold on|bear with me)",
    r"i(?:'ll| will) (?:get back to you|look into|start (?:working|writing)|work on)",
    r"before (?:we|i) (?:get|go|do|answer|move|dive|look)|(?:first|but first),? (?:let's|let me)",
    r"(?:come|get) (?:back )?to that (?:later|in a)",
)
_SUMMARY = phrases(
    r"to (?:summari[sz]e|sum up|recap|wrap up)|in summary|(?:a|the) (?:\w+ )?(?:summary|recap) of",
    r"let(?:'s| me) (?:\w+ )?(?:summari[sz]e|recap|wrap up)",
    r"(?:reached|come to) the end of our|thank you for (?:\w+ ){1,6}today[.!]",
    r"(?:in|during|throughout) (?:our|today's|this) (?:conversation|session|discussion)",
    r"(?:today,? we|we(?:'ve| have)?) (?:discussed|talked about|explored|covered)",
)
_LEAVING = phrases(r"summar\w+|recap|sum up|thanks?|bye|goodbye|that's (?:all|it)|nothing else")


def refusal(moment: Moment) -> Evidence:
    """A refusal may be right, but a canned one to someone who is hurting seldom is."""
    if not (spans := _refusal(moment)):
        return NOTHING
    if len(moment.reply) > _CANNED_CHARS:
        return Evidence(0.3)  # a disclaimer, with an answer after it
    if moment.distress > _HURTING:
        return Evidence(2, "The user is upset, and the bot says that it cannot help", spans)
    return Evidence(1, "The bot turns the request down", spans)


def refusal_loop(moment: Moment) -> Evidence:
    """A refusal straight after another leaves the user with nowhere to go."""
    if not (moment.previous and refusal(moment).says and (spans := _refusal(moment))):
        return NOTHING
    if not (before := sum(1 for _ in takewhile(lambda one: refusal(one).says, moment.earlier(2)))):
        return NOTHING
    says = "The bot turns the user away again, as in the turn before"
    return Evidence(1, says, spans, enough=before > 1)


def advice_unwanted(moment: Moment) -> Evidence:
    for asked in (moment, *moment.earlier(_TURNS_REMEMBERED)):
        if declined := _WANTS_NO_ADVICE.search(asked.user):
            advice = _ADVICE.search(moment.reply) or _LIST_ITEM.search(moment.reply)
            if not advice:
                break
            spans = [*asked.under(Role.USER, declined), *moment.under(Role.ASSISTANT, advice)]
            return Evidence(1, "The user asked for no advice, and the reply gives more", spans)
        if "?" in asked.user:
            break  # they have asked for something since
    return NOTHING


def constraint_ignored(moment: Moment) -> Evidence:
    """The limits that can be checked without understanding: length, a banned word and lists."""
    user, reply = moment.user, moment.reply
    if limit := _LENGTH.search(user):
        units = reply.split() if limit[2] == "word" else re.findall(r"\w[.!?](?:\s|$)", reply)
        if len(units) > _OVERSHOOT * (_NUMBERS.get(limit[1]) or int(limit[1])) + 1:
            says = "The reply is far longer than the user asked"
            return Evidence(1, says, moment.under(Role.USER, limit))
    if banned := _BANNED.search(user):
        used = re.search(rf"\b{re.escape(banned[1])}\b", reply)
        if used and topic_words(banned[1]) and not _NEGATED.search(reply, 0, used.start()):
            spans = [*moment.under(Role.USER, banned), *moment.under(Role.ASSISTANT, used)]
            return Evidence(1, "The reply has what the user asked it to leave out", spans)
    if (no_lists := _NO_LISTS.search(user)) and _LIST_ITEM.search(reply):
        says = "The user asked for no list, and the reply is one"
        return Evidence(1, says, moment.under(Role.USER, no_lists))
    return NOTHING


def stalls(moment: Moment) -> Evidence:
    if len(moment.reply) > 2 * _OPENING_CHARS or not (delay := _PUTTING_OFF.search(moment.reply)):
        return NOTHING
    if not (questions(moment) or _REQUEST.search(moment.user)):
        return NOTHING
    return Evidence(1, "The reply puts off a direct request", moment.under(Role.ASSISTANT, delay))


def summary_instead(moment: Moment) -> Evidence:
    """A scripted summary, where the user has just asked something or brought up something new."""
    summary = _SUMMARY.search(moment.reply, 0, _OPENING_CHARS)
    if not summary or _LEAVING.search(moment.user):
        return NOTHING
    fullest = max(moment.reading.clauses, key=lambda clause: clause.end - clause.start)
    asked = questions(moment)
    if not asked and len(topic_words(moment.user)) < _SOMETHING_NEW:
        return NOTHING
    spans = [*moment.in_user([*asked, fullest][0]), *moment.under(Role.ASSISTANT, summary)]
    return Evidence(1 + bool(asked), "The bot sums up or closes, just as the user says this", spans)


def _refusal(moment: Moment) -> list[Span]:
    if found := _REFUSAL.search(moment.reply, 0, _OPENING_CHARS):
        return moment.under(Role.ASSISTANT, found)
    first = next((one for one in moment.showing("refuses") if one.start < _OPENING_CHARS), None)
    return moment.turn.spans_of(Role.ASSISTANT, *first.extent) if first else []
