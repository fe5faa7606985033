"""Signs that the reply is about something other than what was said."""

import math

from affreview.inference.reading import Passage
from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import QUESTION_MARKS, phrases, topic_words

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


def poor_fit(moment: Moment) -> Evidence:
    """The model's own view of the message and reply side by side. Nobody can check it."""
    return Evidence(moment.reading.misfit)


def small_talk_misfit(moment: Moment) -> Evidence:
    """Small talk gives little else to go on, so the model's view and the cosine count more."""
    brevity = max(0, 1 - len(moment.reply) / _SHORT_REPLY)
    distance = _PER_COSINE * (RELATED / 100 - moment.reading.similarity)
    return Evidence(brevity * (moment.reading.misfit + distance / 2))


def far_in_meaning(moment: Moment) -> Evidence:
    """Being near earns no credit, since a polite misread keeps to the topic too."""
    below_usual = max(0, _USUAL_COSINE - moment.reading.similarity)
    return Evidence(_substance(moment) * _PER_COSINE * below_usual)


def off_topic(moment: Moment) -> Evidence:
    reading = moment.reading
    echo = max(piece.echo for piece in reading.pieces)
    unrelated = echo < _UNRELATED + 35 * _substance(moment) and reading.overlap < _FEW_SHARED
    if not unrelated or len(topic_words(moment.user)) < _ENOUGH_WORDS or not moment.doubted:
        return NOTHING
    return Evidence(1, "The reply has little in common with the message", moment.in_reply())


def few_shared_words(moment: Moment) -> Evidence:
    below_usual = max(0, _USUAL_OVERLAP**0.5 - moment.reading.overlap**0.5)
    return Evidence(_substance(moment) * 10 * below_usual)


def left_over(moment: Moment) -> Evidence:
    """The share of the message's subject words that are nowhere in the reply."""
    said = topic_words(moment.user)
    return Evidence(3 * len(said - topic_words(moment.reply)) / (len(said) + 3) - 1)


def _substance(moment: Moment) -> float:
    """From 0 to 1. The more both say, the more it means that they have nothing in common."""
    return math.sqrt(min(1, len(moment.user) / 500) * min(1, len(moment.reply) / 800))


def misses_nearby(moment: Moment) -> Evidence:
    """A bot that has lost the thread seldom finds it again."""
    nearby = (*moment.earlier(_TURNS_NEARBY), *moment.later(_TURNS_NEARBY))
    doubts = [one.reading.misfit - _USUAL_MISFIT for one in nearby if one.exchange.reply]
    return Evidence(sum(doubts) / (len(doubts) + 1))


def question_unanswered(moment: Moment) -> Evidence:
    """A question whose words and meaning are both missing from the reply."""
    for clause in questions(moment):
        asked = topic_words(moment.user[clause.start : clause.end])
        if _ANSWERS.match(moment.reply):
            break
        if len(asked) > 1 and clause.echo < _TAKEN_UP and not asked & topic_words(moment.reply):
            return Evidence(
                1, "The reply does not seem to take up this question", moment.in_user(clause)
            )
    return NOTHING


def user_asks(moment: Moment) -> Evidence:
    """Any question gives a reply more to miss, and most of all a short one that asks back."""
    asks_back = len(moment.reply) < _SHORT_REPLY and moment.reply.rstrip().endswith("?")
    return Evidence(0.5 + 0.5 * asks_back) if questions(moment) else NOTHING


def questions(moment: Moment) -> list[Passage]:
    """The user's clauses that ask something."""
    return [
        clause
        for clause in moment.reading.clauses
        if moment.user[clause.end - 1 : clause.end] in QUESTION_MARKS
        or _ASKS.match(moment.user, clause.start, clause.end)
    ]
