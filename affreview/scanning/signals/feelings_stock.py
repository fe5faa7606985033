"""Signs that a feeling was met with words that would do for anyone."""

from affreview.records import Role
from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import folded, phrases

_HURTING = 0.5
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


def stock_reassurance(moment: Moment) -> Evidence:
    if not _emotional(moment) or not (found := [*_PLATITUDE.finditer(moment.reply)][:3]):
        return NOTHING
    if len(moment.reply) > _SHORT_REPLY:
        return NOTHING  # in a long reply, such a phrase is only good manners
    spans = [span for one in found for span in moment.under(Role.ASSISTANT, one)]
    return Evidence(len(found), "The reply meets the feeling with stock reassurance", spans)


def stock_sentence(moment: Moment) -> Evidence:
    """Words of comfort only: a safety notice or a sign-off is meant to be the same each time."""
    if not (moment.stock and _emotional(moment)):
        return NOTHING
    reply = moment.exchange.reply
    used = sorted(
        (start, start + len(sentence))
        for sentence in moment.stock
        if (start := reply.find(sentence)) >= 0
        and any(kind.search(folded(sentence)) for kind in (_COMFORTING, _PLATITUDE))
    )
    if not used:
        return NOTHING
    share = sum(end - start for start, end in used) / len(reply)
    spans = [span for one in used for span in moment.turn.spans_of(Role.ASSISTANT, *one)]
    says = "The bot says this, word for word, in unrelated conversations"
    return Evidence(min(1, 0.3 + share), says, spans)


def _emotional(moment: Moment) -> bool:
    return moment.is_present(moment.pain) or moment.distress > _HURTING
