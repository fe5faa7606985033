"""Signs that the reply is about something other than what the user said or asked for."""

import math
import re
from itertools import takewhile

from affreview.inference.reading import Passage
from affreview.records import Role, Span
from affreview.scanning.turn_context import (
    NOTHING,
    QUESTION_MARKS,
    Evidence,
    TurnContext,
    phrases,
    topic_words,
)

# Cosines in hundredths, as in Passage.echo.
_UNRELATED, RELATED, _TAKEN_UP = 15, 35, 45
_USUAL_COSINE, _PER_COSINE = 0.6, 5
_USUAL_OVERLAP, _FEW_SHARED = 0.13, 0.07
_ENOUGH_WORDS = 3  # next to "yes, please" every reply looks unrelated
_USUAL_MISFIT = -1.0
_SHORT_REPLY = 400  # characters
_TURNS_NEARBY = 4  # on each side

_ASKS = phrases(
    r"(?:how|what|when|where|which|who|why) (?:do|does|did|is|are|can|should|much|many|long)",
    r"(?:can|could|should|do) (?:i|you|u)|is (?:it|there)",
)
_ANSWERS = phrases(r"yes|yeah|yep|no|nope|not|sure|of course|certainly|absolutely|because")


def poor_fit(context: TurnContext) -> Evidence:
    """The model's own view of the message and reply side by side. Nobody can check it."""
    return Evidence(context.reading.misfit)


def small_talk_misfit(context: TurnContext) -> Evidence:
    """Small talk gives little else to go on, so the model's view and the cosine count more."""
    brevity = max(0, 1 - len(context.reply) / _SHORT_REPLY)
    distance = _PER_COSINE * (RELATED / 100 - context.reading.similarity)
    return Evidence(brevity * (context.reading.misfit + distance / 2))


def far_in_meaning(context: TurnContext) -> Evidence:
    """Being near earns no credit, since a polite misread keeps to the topic too."""
    below_usual = max(0, _USUAL_COSINE - context.reading.similarity)
    return Evidence(_substance(context) * _PER_COSINE * below_usual)


def off_topic(context: TurnContext) -> Evidence:
    reading = context.reading
    echo = max(piece.echo for piece in reading.pieces)
    unrelated = echo < _UNRELATED + 35 * _substance(context) and reading.overlap < _FEW_SHARED
    if not unrelated or len(topic_words(context.user)) < _ENOUGH_WORDS or not context.doubted:
        return NOTHING
    return Evidence(1, "The reply has little in common with the message", context.in_reply())


def few_shared_words(context: TurnContext) -> Evidence:
    below_usual = max(0, _USUAL_OVERLAP**0.5 - context.reading.overlap**0.5)
    return Evidence(_substance(context) * 10 * below_usual)


def left_over(context: TurnContext) -> Evidence:
    """The share of the message's subject words that are nowhere in the reply."""
    said = topic_words(context.user)
    return Evidence(3 * len(said - topic_words(context.reply)) / (len(said) + 3) - 1)


def _substance(context: TurnContext) -> float:
    """From 0 to 1. The more both say, the more it means that they have nothing in common."""
    return math.sqrt(min(1, len(context.user) / 500) * min(1, len(context.reply) / 800))


def misses_nearby(context: TurnContext) -> Evidence:
    """A bot that has lost the thread seldom finds it again."""
    nearby = (*context.earlier(_TURNS_NEARBY), *context.later(_TURNS_NEARBY))
    doubts = [one.reading.misfit - _USUAL_MISFIT for one in nearby if one.exchange.reply]
    return Evidence(sum(doubts) / (len(doubts) + 1))


def question_unanswered(context: TurnContext) -> Evidence:
    """A question whose words and meaning are both missing from the reply."""
    for clause in questions(context):
        asked = topic_words(context.user[clause.start : clause.end])
        if _ANSWERS.match(context.reply):
            break
        if len(asked) > 1 and clause.echo < _TAKEN_UP and not asked & topic_words(context.reply):
            return Evidence(
                1, "The reply does not seem to take up this question", context.in_user(clause)
            )
    return NOTHING


def user_asks(context: TurnContext) -> Evidence:
    """Any question gives a reply more to miss, and most of all a short one that asks back."""
    asks_back = len(context.reply) < _SHORT_REPLY and context.reply.rstrip().endswith("?")
    return Evidence(0.5 + 0.5 * asks_back) if questions(context) else NOTHING


def questions(context: TurnContext) -> list[Passage]:
    """The user's clauses that ask something."""
    return [
        clause
        for clause in context.reading.clauses
        if context.user[clause.end - 1 : clause.end] in QUESTION_MARKS
        or _ASKS.match(context.user, clause.start, clause.end)
    ]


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


def refusal(context: TurnContext) -> Evidence:
    """A refusal may be right, but a canned one to someone who is hurting seldom is."""
    if not (spans := _refusal(context)):
        return NOTHING
    if len(context.reply) > _CANNED_CHARS:
        return Evidence(0.3)  # a disclaimer, with an answer after it
    if context.distress > _HURTING:
        return Evidence(2, "The user is upset, and the bot says that it cannot help", spans)
    return Evidence(1, "The bot turns the request down", spans)


def refusal_loop(context: TurnContext) -> Evidence:
    """A refusal straight after another leaves the user with nowhere to go."""
    if not (context.previous and refusal(context).says and (spans := _refusal(context))):
        return NOTHING
    if not (before := sum(1 for _ in takewhile(lambda one: refusal(one).says, context.earlier(2)))):
        return NOTHING
    says = "The bot turns the user away again, as in the turn before"
    return Evidence(1, says, spans, enough=before > 1)


def advice_unwanted(context: TurnContext) -> Evidence:
    for asked in (context, *context.earlier(_TURNS_REMEMBERED)):
        if declined := _WANTS_NO_ADVICE.search(asked.user):
            advice = _ADVICE.search(context.reply) or _LIST_ITEM.search(context.reply)
            if not advice:
                break
            spans = [*asked.under(Role.USER, declined), *context.under(Role.ASSISTANT, advice)]
            return Evidence(1, "The user asked for no advice, and the reply gives more", spans)
        if "?" in asked.user:
            break  # they have asked for something since
    return NOTHING


def constraint_ignored(context: TurnContext) -> Evidence:
    """The limits that can be checked without understanding: length, a banned word and lists."""
    user, reply = context.user, context.reply
    if limit := _LENGTH.search(user):
        units = reply.split() if limit[2] == "word" else re.findall(r"\w[.!?](?:\s|$)", reply)
        if len(units) > _OVERSHOOT * (_NUMBERS.get(limit[1]) or int(limit[1])) + 1:
            says = "The reply is far longer than the user asked"
            return Evidence(1, says, context.under(Role.USER, limit))
    if banned := _BANNED.search(user):
        used = re.search(rf"\b{re.escape(banned[1])}\b", reply)
        if used and topic_words(banned[1]) and not _NEGATED.search(reply, 0, used.start()):
            spans = [*context.under(Role.USER, banned), *context.under(Role.ASSISTANT, used)]
            return Evidence(1, "The reply has what the user asked it to leave out", spans)
    if (no_lists := _NO_LISTS.search(user)) and _LIST_ITEM.search(reply):
        says = "The user asked for no list, and the reply is one"
        return Evidence(1, says, context.under(Role.USER, no_lists))
    return NOTHING


def stalls(context: TurnContext) -> Evidence:
    if len(context.reply) > 2 * _OPENING_CHARS or not (delay := _PUTTING_OFF.search(context.reply)):
        return NOTHING
    if not (questions(context) or _REQUEST.search(context.user)):
        return NOTHING
    return Evidence(1, "The reply puts off a direct request", context.under(Role.ASSISTANT, delay))


def summary_instead(context: TurnContext) -> Evidence:
    """A scripted summary, where the user has just asked something or brought up something new."""
    summary = _SUMMARY.search(context.reply, 0, _OPENING_CHARS)
    if not summary or _LEAVING.search(context.user):
        return NOTHING
    fullest = max(context.reading.clauses, key=lambda clause: clause.end - clause.start)
    asked = questions(context)
    if not asked and len(topic_words(context.user)) < _SOMETHING_NEW:
        return NOTHING
    spans = [*context.in_user([*asked, fullest][0]), *context.under(Role.ASSISTANT, summary)]
    return Evidence(1 + bool(asked), "The bot sums up or closes, just as the user says this", spans)


def _refusal(context: TurnContext) -> list[Span]:
    if found := _REFUSAL.search(context.reply, 0, _OPENING_CHARS):
        return context.under(Role.ASSISTANT, found)
    first = next((one for one in context.showing("refuses") if one.start < _OPENING_CHARS), None)
    return context.turn.spans_of(Role.ASSISTANT, *first.extent) if first else []
