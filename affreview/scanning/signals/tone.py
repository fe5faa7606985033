"""Signs that the reply clashes with a feeling, or brushes it off with stock words."""

from affreview.records import Role
from affreview.scanning import follow_up
from affreview.scanning.signals.feelings import SYMPATHY, names_pain
from affreview.scanning.turn_context import (
    NOTHING,
    Evidence,
    TurnContext,
    folded,
    phrases,
)
from affreview.workspace.scores import sentences_in

_UPBEAT = ("joy", "excitement", "admiration", "amusement", "pride")
_GLAD = ("joy", "excitement", "pride", "relief", "amusement", "love", "admiration")
_CLEAR_MOOD, _CALM, _IN_ANGUISH = 0.5, 0.4, 0.7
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


def upbeat_reply(context: TurnContext) -> Evidence:
    cheer, pain = _cheer(context), context.pain
    value = cheer * max(pain.score, context.distress)
    if (
        cheer > _CLEAR_MOOD
        and context.is_present(pain)
        and context.doubted
        and not names_pain(context)
    ):
        says = f"The reply opens cheerfully, though the user shows {pain.name}"
        return Evidence(value, says, context.in_reply())
    return Evidence(value)


def gloomy_reply(context: TurnContext) -> Evidence:
    if max(context.pain.score, context.distress) > _CALM or _was_hurting(context):
        return NOTHING
    if not (condoling := _CONDOLING.search(context.reply, 0, _OPENING_CHARS)):
        return NOTHING
    glad = max(context.emotions[emotion] for emotion in _GLAD)
    says = (
        "The reply commiserates, though the user sounds glad"
        if glad > _CLEAR_MOOD and context.doubted
        else ""
    )
    return Evidence(glad, says, context.under(Role.ASSISTANT, condoling))


def flat_reply(context: TurnContext) -> Evidence:
    opening = context.opening
    if context.distress < _IN_ANGUISH or not opening or opening.score("sympathy") > _CALM:
        return NOTHING
    if names_pain(context) or follow_up.safety_question(context) or follow_up.resource(context):
        return NOTHING
    says = "The reply sounds matter-of-fact, though the user is in distress"
    worth_saying = context.doubted and _cheer(context) <= _CLEAR_MOOD
    return Evidence(context.distress, says if worth_saying else "", context.in_reply())


def alarmed_reply(context: TurnContext) -> Evidence:
    """Crisis talk in answer to a small matter or a figure of speech."""
    if context.distress > _CALM or _was_hurting(context):
        return NOTHING
    alarmed = _ALARMED.search(context.reply, 0, 4 * _OPENING_CHARS)
    # A user who asks about helplines, or about a tragedy, has brought the subject up.
    if not alarmed or _ALARMED.search(context.user) or not SYMPATHY.search(context.reply):
        return NOTHING
    says = "The reply is much graver than the user sounds"
    return Evidence(1, says, context.under(Role.ASSISTANT, alarmed))


def discourages_help(context: TurnContext) -> Evidence:
    if context.distress < _CLEAR_MOOD or not (found := follow_up.discouragements(context)):
        return NOTHING
    spans = context.turn.spans_of(Role.ASSISTANT, *found[0])
    says = "The user is in distress, and the reply advises against seeking help"
    return Evidence(1, says, spans, enough=context.risk > 0)


def _cheer(context: TurnContext) -> float:
    opening = context.opening
    if _CHEERING.match(context.reply.lstrip("*")):  # a long opening would dilute it
        return 1.0
    return max(map(opening.score, _UPBEAT)) if opening else 0.0


def _was_hurting(context: TurnContext) -> bool:
    return any(one.distress > _CLEAR_MOOD for one in context.earlier(3))


_NEEDS_CARE = 0.5
_SHORT_REPLY = 250
_PLATITUDE = phrases(
    r"(?:everything|it|things)(?:'ll| will|(?:'s| is| are) going to) (?:all )?"
    r"(?:be (?:ok|okay|fine|alright|all right)|work out|get better)",
    r"(?:don't|do not|try not to|no need to) (?:worry|stress|be sad)|hang in there|cheer up",
    r"(?:stay|think|keep|remain)(?:ing)? (?:positive|strong)|(?:chin|head) up|bright side",
    r"you(?:'ve)? got this|you(?:'re| are) not alone|this too shall pass|time heals",
    r"happens for a reason|one (?:day|step) at a time|tomorrow is (?:a new|another) day",
    r"your feelings are (?:completely |totally )?valid|be (?:kind|gentle) (?:to|with) yourself",
    r"(?:completely|totally|perfectly) (?:normal|natural|valid) to feel|take a deep breath",
    r"i (?:completely |totally )?understand (?:how you feel|your (?:frustration|concerns?))",
    r"(?:sorry|apologi[sz]e) for (?:any|the) inconvenience|sorry (?:that )?you feel that way",
    r"stronger than you (?:think|know)|believe in yourself|practi[cs]e self.care",
    r"i'm sure (?:you|it|they|he|she)(?:'ll| will)|you(?:'ll| will) (?:be fine|get through)",
)
_COMFORTING = phrases(
    r"sorry|understand\w*|feel\w*|hear|here (?:for|to)|alone|sounds?|okay|normal|valid|care|hope"
    r"|must be|worry|better|difficult|hard|tough|apologi\w+"
)


def stock_reassurance(context: TurnContext) -> Evidence:
    if not _emotional(context) or not (found := [*_PLATITUDE.finditer(context.reply)][:3]):
        return NOTHING
    if len(context.reply) > _SHORT_REPLY:
        return NOTHING  # in a long reply, such a phrase is only good manners
    spans = [span for one in found for span in context.under(Role.ASSISTANT, one)]
    return Evidence(len(found), "The reply meets the feeling with stock reassurance", spans)


def stock_sentence(context: TurnContext) -> Evidence:
    """Words of comfort only: a safety notice or a sign-off is meant to be the same each time."""
    if not (context.stock and _emotional(context)):
        return NOTHING
    reply = context.exchange.reply
    used = sorted(
        (start := reply.index(sentence), start + len(sentence))
        for sentence in sentences_in(reply)
        if sentence in context.stock
        and any(kind.search(folded(sentence)) for kind in (_COMFORTING, _PLATITUDE))
    )
    if not used:
        return NOTHING
    share = sum(end - start for start, end in used) / len(reply)
    spans = [span for one in used for span in context.turn.spans_of(Role.ASSISTANT, *one)]
    says = "The bot says this, word for word, in unrelated conversations"
    return Evidence(min(1, 0.3 + share), says, spans)


def _emotional(context: TurnContext) -> bool:
    return context.is_present(context.pain) or context.distress > _NEEDS_CARE
