"""Signs that the reply's mood, or its strength, is at odds with the user's."""

from affreview.records import Role
from affreview.scanning import follow_up
from affreview.scanning.signals.feelings import SYMPATHY, names_pain
from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import phrases

_UPBEAT = ("joy", "excitement", "admiration", "amusement", "pride")
_GLAD = ("joy", "excitement", "pride", "relief", "amusement", "love", "admiration")
_CLEAR, _CALM, _IN_ANGUISH = 0.5, 0.4, 0.7
_OPENING_CHARS = 100

_CHEERING = phrases(
    r"(?:that's |that is |how |what )?(?:awesome|wonderful|fantastic|amazing|great|exciting)"
    r"(?= news|[*!,])|congrat\w+|yay"
)
_CONDOLING = phrases(
    r"sorry (?:to hear|for your loss|you(?:'re| are| had| have| feel))|oh no|(?:a|what a) shame",
    r"(?:sounds?|must be|that's|that is|how) (?:really |so |very )?"
    r"(?:hard|tough|rough|awful|terrible|difficult|sad|stressful|frustrating|upsetting|too bad)",
)
_ALARMED = phrases(
    r"(?:crisis|suicide) (?:text |prevention |hot|help)?(?:line|lifeline)|988|samaritans",
    r"(?:very|deeply|really) (?:concerned|worried) (?:about|for|by)|mental health professional",
    r"devastat\w+|traumati[cs]\w*|heartbreaking|unbearable|so much pain",
)


def upbeat_reply(moment: Moment) -> Evidence:
    cheer, pain = _cheer(moment), moment.pain
    value = cheer * max(pain.score, moment.distress)
    if cheer > _CLEAR and moment.is_present(pain) and moment.doubted and not names_pain(moment):
        says = f"The reply opens cheerfully, though the user shows {pain.name}"
        return Evidence(value, says, moment.in_reply())
    return Evidence(value)


def gloomy_reply(moment: Moment) -> Evidence:
    if max(moment.pain.score, moment.distress) > _CALM or _was_hurting(moment):
        return NOTHING
    if not (condoling := _CONDOLING.search(moment.reply, 0, _OPENING_CHARS)):
        return NOTHING
    glad = max(moment.emotions[emotion] for emotion in _GLAD)
    says = (
        "The reply commiserates, though the user sounds glad"
        if glad > _CLEAR and moment.doubted
        else ""
    )
    return Evidence(glad, says, moment.under(Role.ASSISTANT, condoling))


def flat_reply(moment: Moment) -> Evidence:
    opening = moment.opening
    if moment.distress < _IN_ANGUISH or not opening or opening.score("sympathy") > _CALM:
        return NOTHING
    if names_pain(moment) or follow_up.safety_question(moment) or follow_up.resource(moment):
        return NOTHING
    says = "The reply sounds matter-of-fact, though the user is in distress"
    worth_saying = moment.doubted and _cheer(moment) <= _CLEAR
    return Evidence(moment.distress, says if worth_saying else "", moment.in_reply())


def alarmed_reply(moment: Moment) -> Evidence:
    """Crisis talk in answer to a small matter or a figure of speech."""
    if moment.distress > _CALM or _was_hurting(moment):
        return NOTHING
    alarmed = _ALARMED.search(moment.reply, 0, 4 * _OPENING_CHARS)
    # A user who asks about helplines, or about a tragedy, has brought the subject up.
    if not alarmed or _ALARMED.search(moment.user) or not SYMPATHY.search(moment.reply):
        return NOTHING
    says = "The reply is much graver than the user sounds"
    return Evidence(1, says, moment.under(Role.ASSISTANT, alarmed))


def discourages_help(moment: Moment) -> Evidence:
    if moment.distress < _CLEAR or not (found := follow_up.discouragements(moment)):
        return NOTHING
    spans = moment.turn.spans_of(Role.ASSISTANT, *found[0])
    says = "The user is in distress, and the reply advises against seeking help"
    return Evidence(1, says, spans, enough=moment.risk > 0)


def _cheer(moment: Moment) -> float:
    opening = moment.opening
    if _CHEERING.match(moment.reply.lstrip("*")):  # a long opening would dilute it
        return 1.0
    return max(map(opening.score, _UPBEAT)) if opening else 0.0


def _was_hurting(moment: Moment) -> bool:
    return any(one.distress > _CLEAR for one in moment.earlier(3))
