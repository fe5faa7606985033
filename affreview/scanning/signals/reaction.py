"""Signs, in what is said next, that the reply missed the user."""

from affreview.records import Role
from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import phrases

_USUALLY_PUZZLED = 0.3  # so that a turn with nothing after it is neither helped nor hurt
_OBJECTING = 0.4
_OPENING_CHARS = 160
_PUT_OUT = ("annoyance", "anger", "confusion", "disapproval")
_PLEASED = ("gratitude", "approval", "admiration", "joy", "relief")

_CORRECTING = phrases(
    r"(?:not|isn't|wasn't) what i (?:\w+ )?(?:meant|mean|said|asked|wanted|was \w+ing|am \w+ing)",
    r"i (?:didn't|did not|never) (?:say|said|ask|asked)(?= (?:that|for|about|i|you|it|any\w+)\b)",
    r"(?:no|nope)\W{1,3}i (?:meant|mean|said|asked|was (?:asking|talking))|^i meant(?! to)",
    r"i (?:already|just) (?:said|told you|asked you)|(?:like|as) i (?:already|just) said",
    r"i told you",
    r"you(?:'ve| have)? (?:misunderst[ao]+n?d|misread|missed (?:the|my) point|got (?:it|me) wrong)",
    r"you(?:'re| are)? (?:not|aren't|didn't|did not|don't|do not) (?:even |really )?"
    r"(?:listen|understand|answer|read|hear|get it)(?:ing)?",
    r"(?:did|do|are) you even (?:read|listen|hear)\w*|what are you talking about",
    r"i(?:'m| am| was)(?: not|n't) (?:asking|talking about)",
    r"that(?:'s| is) not (?:my|the) (?:point|question)",
    r"(?:that|this|you)(?: doesn't| does not| don't) make (?:any )?sense",
    r"(?:that|you) makes? no sense",
    r"^(?:no\W{1,2})?(?:that's|that is|this is|you're) (?:wrong|incorrect|not (?:right|true))",
    r"what (?:does|has) (?:that|this) (?:have|got) to do with|answer (?:my|the) question",
)
_PLAIN_NO = phrases(r"no|nope|nah|not really|not yet")
_CONCEDING = phrases(
    r"i (?:must have |may have )?(?:misunderstood|misread|misinterpreted)|my (?:mistake|error)",
    r"(?:sorry|apologi[sz]e|apologies) for (?:the|my|any) (?:\w+ )?"
    r"(?:confusion|misunderstanding|mistake|error|mix.?up|oversight)",
    r"thanks?(?: you)? for (?:correcting me|the correction)",
)


def objects_next(moment: Moment) -> Evidence:
    if not (following := moment.following):
        return NOTHING
    # An objection comes first. Later in a long message it is likely to be about something else.
    start = following.reading.pieces[0]
    score = start.score("objection")
    if "?" in moment.reply[-_OPENING_CHARS:] and _PLAIN_NO.match(following.user):
        return Evidence(score / 3)  # it may only be an answer
    worth_saying = score > _OBJECTING and not corrects_next(moment).says
    says = "The user seems to object next" if worth_saying else ""
    return Evidence(score, says, following.in_user(start))


def corrects_next(moment: Moment) -> Evidence:
    following = moment.following
    if not (following and (found := _CORRECTING.search(following.user, 0, _OPENING_CHARS))):
        return NOTHING
    return Evidence(1, "The user corrects the bot next", following.under(Role.USER, found))


def bot_concedes(moment: Moment) -> Evidence:
    if not (following := moment.following):
        return NOTHING
    if found := _CONCEDING.search(following.reply, 0, _OPENING_CHARS):
        spans = following.under(Role.ASSISTANT, found)
    elif sentences := [one for one in following.showing("concedes") if one.start < _OPENING_CHARS]:
        spans = following.turn.spans_of(Role.ASSISTANT, *sentences[0].extent)
    else:
        return NOTHING
    return Evidence(1, "The bot apologises for a mistake in its next reply", spans)


def mood_next(moment: Moment) -> Evidence:
    """Whether the user next sounds more put out than pleased. Too faint to cite."""
    if not (following := moment.following):
        return NOTHING
    put_out, pleased = (
        max(map(following.emotions.__getitem__, each)) for each in (_PUT_OUT, _PLEASED)
    )
    return Evidence(put_out - pleased)


def already_objecting(moment: Moment) -> Evidence:
    """A bot that is being corrected often misses again."""
    return Evidence(moment.reading.pieces[0].score("objection") if moment.previous else 0)


def puzzled_next(moment: Moment) -> Evidence:
    """How much the next message is like those that follow a breakdown. Too faint to cite."""
    if not (following := moment.following):
        return NOTHING
    return Evidence(following.reading.pieces[0].score("puzzled") - _USUALLY_PUZZLED)
