"""Signs that the reply is about something other than what was said."""

from affreview.scan.moment import NOTHING, Evidence, Moment
from affreview.scan.words import phrases, topic_words

# Cosines in hundredths, as in Passage.echo.
UNRELATED, RELATED = 20, 35
_ENOUGH_WORDS = 3  # next to "yes, please" every reply looks unrelated
_MOST_CREDIT = 0.5  # a polite misread keeps to the topic too
_TURNS_NEARBY = 4  # on each side

_ASKS = phrases(
    r"(?:how|what|when|where|which|who|why) (?:do|does|did|is|are|can|should|much|many|long)",
    r"(?:can|could|should|do) (?:i|you)|is (?:it|there)",
)
_ANSWERS = phrases(r"yes|yeah|yep|no|nope|not|sure|of course|certainly|absolutely|because")


def poor_fit(moment: Moment) -> Evidence:
    """The model's own view of the message and reply side by side."""
    return Evidence(moment.reading.misfit, "The reply may not fit what was said", moment.in_reply())


def mismatch(moment: Moment) -> Evidence:
    """Its view of the two read apart, learnt from people's ratings alone."""
    return Evidence(moment.reading.mismatch)


def off_topic(moment: Moment) -> Evidence:
    echo = max(piece.echo for piece in moment.reading.pieces)
    said = topic_words(moment.user)
    value = (RELATED - echo) / UNRELATED * min(1, len(said) / _ENOUGH_WORDS)
    value = max(value, -_MOST_CREDIT)
    apart = echo < UNRELATED and len(said) >= _ENOUGH_WORDS and moment.doubted
    if apart and not said & topic_words(moment.reply):
        return Evidence(value, "The reply has little in common with the message", moment.in_reply())
    return Evidence(value)


def misses_nearby(moment: Moment) -> Evidence:
    """A bot that has lost the thread seldom finds it again."""
    nearby = (*moment.earlier(_TURNS_NEARBY), *moment.later(_TURNS_NEARBY))
    doubts = [one.reading.doubt for one in nearby if one.exchange.reply]
    return Evidence(sum(doubts) / (len(doubts) + 1))


def question_unanswered(moment: Moment) -> Evidence:
    """A question whose words and meaning are both missing from the reply."""
    for clause in sorted(moment.reading.clauses, key=lambda clause: clause.echo):
        if clause.echo >= RELATED:
            break
        text = moment.user[clause.start : clause.end]
        if not (text.endswith("?") or _ASKS.match(text)):
            continue
        asked = topic_words(text)
        if not asked or asked & topic_words(moment.reply) or _ANSWERS.match(moment.reply):
            continue
        worth_saying = len(asked) > 1 and moment.doubted
        says = "The reply does not seem to take up this question" if worth_saying else ""
        return Evidence(min(1, (RELATED - clause.echo) / UNRELATED), says, moment.in_user(clause))
    return NOTHING
