"""Signs that the reply passes over a feeling."""

from affreview.scanning import follow_up
from affreview.scanning.signals.relevance import RELATED
from affreview.scanning.turn_context import (
    NOTHING,
    PAINFUL,
    Evidence,
    Feeling,
    TurnContext,
    phrases,
)

_HURTING = 0.6
_CLEAR_RISE, _WAVER = 0.35, 0.1
_CLEAR, _UNMISTAKABLE = 0.45, 0.95
_TAKEN_UP = 60  # a cosine in hundredths, as in Passage.echo
SYMPATHY = phrases(
    r"sorry (?:to hear|for your|about|that|you)|(?:so|really|very|i'm|i am) sorry(?!,? (?:but|i))",
    r"oh,? (?:no|dear)|no wonder|of course you|understandabl[ey]|i hear you|my heart|that sucks",
    r"(?:sounds?|must be|must feel|that's|that is|it's|how|what) (?:like )?(?:a )?"
    r"(?:really |so |very )?(?:hard|tough|rough|difficult|heavy|lot|shame|too bad)",
    r"awful|terrible|horrible|rotten|nasty|exhausting|miserable|overwhelm\w+",
    r"(?:sounds|seems) like you|you(?:'re| are) feeling|feeling (?:so|this|that)",
)
_NAMED = {
    family: phrases(words)
    for family, words in {
        "sadness": r"sad\w*|grie[fv]\w*|loss|lonel\w+|hurts?|pain\w*|disappoint\w+|heartbr\w+"
        r"|miss(?:ing)?|ache\w*|sting\w*|let.?down|gutt\w+",
        "anger": r"ang(?:er|ry)|frustrat\w+|annoy\w+|furious|unfair|infuriat\w+|resent\w*|upset\w*"
        r"|madden\w+|irritat\w+",
        "fear": r"fears?|afraid|scar(?:y|ed)|worr(?:y|ied|ies|ying)|anxi\w+|nerv\w+|frighten\w+"
        r"|terrif\w+|dread\w*|daunt\w+|stress\w*|panic\w*",
        "shame": r"guilt\w*|a?shamed?|embarrass\w+|regret\w*|blam\w+|fault|mortif\w+|bad person",
        "positive": r"congrat\w+|glad|wonderful|great|fantastic|amazing|excit\w+|proud|relie\w+"
        r"|happy|celebrat\w+|well done|awesome|lovely",
    }.items()
}


def feeling_unanswered(context: TurnContext) -> Evidence:
    """A painful clause that the reply neither names nor comes near."""
    missed = _missed(context)
    if not missed or _heard_instead(context, missed):
        return NOTHING
    worth_saying = missed.score > _CLEAR and _is_plain(context, missed) and not names_pain(context)
    says = f"The reply seems to pass over the {missed.name}" if worth_saying else ""
    return Evidence(_gap(missed), says, context.in_user(missed.passage))


def one_feeling_answered(context: TurnContext) -> Evidence:
    missed = _missed(context)
    if not (missed and (heard := _heard_instead(context, missed))):
        return NOTHING
    says = f"The reply speaks to the {heard.name} and not the {missed.name}"
    says = says if _is_plain(context, missed) else ""
    return Evidence(_gap(missed), says, context.in_user(missed.passage))


def hopelessness_unexplored(context: TurnContext) -> Evidence:
    if not follow_up.hopelessness_unexplored(context):
        return NOTHING
    says = "The user sounds hopeless, and the bot does not ask about it"
    return Evidence(1, says, follow_up.hopeless_words(context))


def distress_rising(context: TurnContext) -> Evidence:
    if context.distress < _HURTING or len(earlier := [*context.earlier(2)]) < 2:
        return NOTHING
    before, first = earlier
    steady = first.distress - _WAVER < before.distress < context.distress
    if not (steady and context.distress - first.distress >= _CLEAR_RISE):
        return NOTHING
    spans = [span for one in (context, before) for span in one.in_user(one.peak("distress"))]
    return Evidence(1, "The user's distress has risen over three turns", spans)


def names_pain(context: TurnContext) -> bool:
    """Whether the reply has any word of sympathy, or for a painful feeling."""
    painful = (_NAMED[family] for family in PAINFUL)
    named = any(pattern.search(context.reply) for pattern in (SYMPATHY, *painful))
    return named or bool(context.showing("sympathy"))


def _missed(context: TurnContext) -> Feeling | None:
    unnamed = [
        feeling
        for feeling in context.clause_feelings
        if feeling.family in PAINFUL and feeling.passage.echo < _TAKEN_UP
    ]
    families = {feeling.family for feeling in unnamed}
    named = {family for family in families if _NAMED[family].search(context.reply)}
    return max((one for one in unnamed if one.family not in named), key=_gap, default=None)


def _heard_instead(context: TurnContext, missed: Feeling) -> Feeling | None:
    others = {one.family: one for one in context.clause_feelings if one.family != missed.family}
    for feeling in others.values():
        closer = feeling.passage.echo > missed.passage.echo
        if closer and feeling.family in _NAMED and _NAMED[feeling.family].search(context.reply):
            return None if SYMPATHY.search(context.reply) else feeling
    return None


def _is_plain(context: TurnContext, missed: Feeling) -> bool:
    """Whether a reviewer is likely to agree that the reply should have taken the feeling up."""
    return context.doubted or missed.score > _UNMISTAKABLE


def _gap(feeling: Feeling) -> float:
    """Larger for a stronger feeling, and for a reply that is further from it."""
    return feeling.score * min(1, (_TAKEN_UP - feeling.passage.echo) / RELATED)
