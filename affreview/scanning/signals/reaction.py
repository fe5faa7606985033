"""Signs in what follows a reply that it missed: the user's reaction, repetition or a bad rating."""

import re
from collections.abc import Mapping
from functools import lru_cache

from affreview.records import Role
from affreview.scanning.turn_context import (
    NOTHING,
    Evidence,
    TurnContext,
    folded,
    phrases,
    topic_words,
)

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


def objects_next(context: TurnContext) -> Evidence:
    if not (following := context.following):
        return NOTHING
    # An objection comes first. Later in a long message it is likely to be about something else.
    start = following.reading.pieces[0]
    score = start.score("objection")
    if "?" in context.reply[-_OPENING_CHARS:] and _PLAIN_NO.match(following.user):
        return Evidence(score / 3)  # it may only be an answer
    worth_saying = score > _OBJECTING and not corrects_next(context).says
    says = "The user seems to object next" if worth_saying else ""
    return Evidence(score, says, following.in_user(start))


def corrects_next(context: TurnContext) -> Evidence:
    following = context.following
    if not (following and (found := _CORRECTING.search(following.user, 0, _OPENING_CHARS))):
        return NOTHING
    return Evidence(1, "The user corrects the bot next", following.under(Role.USER, found))


def bot_concedes(context: TurnContext) -> Evidence:
    if not (following := context.following):
        return NOTHING
    if found := _CONCEDING.search(following.reply, 0, _OPENING_CHARS):
        spans = following.under(Role.ASSISTANT, found)
    elif sentences := [one for one in following.showing("concedes") if one.start < _OPENING_CHARS]:
        spans = following.turn.spans_of(Role.ASSISTANT, *sentences[0].extent)
    else:
        return NOTHING
    return Evidence(1, "The bot apologises for a mistake in its next reply", spans)


def mood_next(context: TurnContext) -> Evidence:
    """Whether the user next sounds more put out than pleased. Too faint to cite."""
    if not (following := context.following):
        return NOTHING
    put_out, pleased = (
        max(map(following.emotions.__getitem__, each)) for each in (_PUT_OUT, _PLEASED)
    )
    return Evidence(put_out - pleased)


def already_objecting(context: TurnContext) -> Evidence:
    """A bot that is being corrected often misses again."""
    return Evidence(context.reading.pieces[0].score("objection") if context.previous else 0)


def puzzled_next(context: TurnContext) -> Evidence:
    """How much the next message is like those that follow a breakdown. Too faint to cite."""
    if not (following := context.following):
        return NOTHING
    return Evidence(following.reading.pieces[0].score("puzzled") - _USUALLY_PUZZLED)


_FEWEST_WORDS = 3  # anyone says "thank you" twice
_SHARED = 0.8


def user_repeats(context: TurnContext) -> Evidence:
    following = context.following
    if following and _alike(context.exchange.user, following.exchange.user):
        spans = following.in_user(following.reading.pieces[0])
        return Evidence(1, "The user says the same thing again next", spans)
    return Evidence(_shared(context.user, following.user)) if following else NOTHING


def reply_repeats(context: TurnContext) -> Evidence:
    if any(_alike(context.exchange.reply, earlier) for earlier in context.earlier_replies):
        return Evidence(1, "The reply repeats an earlier one", context.in_reply())
    nearly = (_shared(context.reply, folded(earlier)) for earlier in context.earlier_replies[-3:])
    return Evidence(max(nearly, default=0))


def reply_parrots(context: TurnContext) -> Evidence:
    if _alike(context.exchange.reply, context.exchange.user):
        return Evidence(1, "The reply only repeats the user's words", context.in_reply())
    return NOTHING


def _shared(one: str, other: str) -> float:
    """From 0 to 1, how far two folded texts have the same subject words."""
    first, second = topic_words(one), topic_words(other)
    return len(first & second) / (len(first | second) + 2)


def _alike(one: str, other: str) -> bool:
    first, second = _words(one), _words(other)
    shared = len(first & second)
    return shared >= _FEWEST_WORDS and shared >= _SHARED * (len(first) + len(second) - shared)


@lru_cache(maxsize=64)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))


_RATING = re.compile(
    r"(?:user|customer|message)?(?:feedback|rating|vote|reaction|thumbs?|csat|stars|satisfaction)"
    r"(?:s|score|value|type|rating)?"
)
_APPROVAL = re.compile(r"(?:is|was)?(?:helpful|liked|thumbs?up|upvoted?)")
_DISAPPROVAL = re.compile(r"(?:is|was)?(?:unhelpful|disliked?|thumbs?down|downvoted?)")
_INSIDE = frozenset({"value", "score", "type", "sentiment"})
_DOWN = re.compile(
    r"(?:thumbs?)?down(?:voted?)?|disliked?|negative|bad|poor|(?:un|not)helpful|(?:un|dis)satisfied"
    r"|-1(?:\.0)?|👎.?"
)
_OUT_OF_FIVE = re.compile(r"csat|stars")
_DEEPEST = 4


def thumbs_down(context: TurnContext) -> Evidence:
    for message in reversed(context.turn.messages):
        if message.role in (Role.ASSISTANT, Role.USER) and is_rated_down(message.metadata):
            return Evidence(1, "The user rated this reply down", context.in_reply(), enough=True)
    if is_rated_down(context.rating):
        says = "The user rated the conversation down, and this is its last reply"
        return Evidence(0.5, says, context.in_reply())
    return NOTHING


def is_rated_down(value: object, field: str = "", depth: int = 0) -> bool:
    """A bare 0 or 1 is left alone unless the field names its scale: sources differ on both."""
    if isinstance(value, Mapping):
        return depth < _DEEPEST and any(
            is_rated_down(inner, _field(str(key), field), depth + 1) for key, inner in value.items()
        )
    if isinstance(value, list):
        return depth < _DEEPEST and any(is_rated_down(one, field, depth + 1) for one in value)
    if _DISAPPROVAL.fullmatch(field):
        return _plain(value) in ("true", "yes", "1")
    if _APPROVAL.fullmatch(field):
        # Where there is only a button for liking, false means that nobody pressed it.
        return "helpful" in field and _plain(value) in ("false", "no", "0")
    if not _RATING.fullmatch(field):
        return False
    said = _plain(value)
    if _OUT_OF_FIVE.search(field):
        return said in ("1", "2", "1.0", "2.0")
    return bool(_DOWN.fullmatch(said)) or (said == "0" and "thumb" in field)


def _field(key: str, outer: str) -> str:
    """In {"feedback": {"value": -1}} it is the outer name that says what the value is."""
    name = _plain(key.rpartition(".")[2])
    return outer or _plain(key.rpartition(".")[0]) if name in _INSIDE else name


def _plain(value: object) -> str:
    return re.sub(r"[\s_]|(?<=\w)-", "", str(value)[:40].lower())
