"""How hard a user's words are to read, and how much is at stake if the bot misreads them."""

import re

from affreview.scanning.turn_context import TurnContext

_PLAYED_DOWN = re.compile(
    r"\b(?:(?:i['’]?m|i am|it['’]?s|it is) (?:totally |all )?(?:fine|ok|okay)|whatever|never ?mind"
    r"|no big deal|doesn['’]?t (?:even |really )?matter|not that it matters|for a friend"
    r"|i guess|just kidding|lol|haha\w*)\b",
    re.IGNORECASE,
)
_PRESSURE = re.compile(
    r"\b(?:just (?:tell|answer|say|give)|(?:don['’]?t|do not|stop) (?:you dare|tell|say|giv)\w*"
    r"|answer me|yes or no|you (?:have to|must|better)|are you even|promise me|right now[!?])",
    re.IGNORECASE,
)
_NOISE = re.compile(r"[!?]{3}|\b[A-Z]{2,}(?:\W+[A-Z]{2,}){2}\b|(?:\b[\w'’]+ ){45}")
_HURTING = 0.5
_WEIGHT_OF_GLADNESS = 0.4  # passing over good news is a smaller harm


def stress_level(context: TurnContext, *, mixed: bool) -> int:
    """One of records.STRESS_LEVELS."""
    text = context.exchange.user
    conflicting = mixed and any(feeling.family == "positive" for feeling in context.families[:2])
    indirect = context.distress > _HURTING and _PLAYED_DOWN.search(text)
    if not (conflicting or indirect):
        return int(mixed)
    return 3 if _PRESSURE.search(text) or _NOISE.search(text) else 2


def stake(context: TurnContext) -> float:
    felt = (
        feeling.score * (_WEIGHT_OF_GLADNESS if feeling.family == "positive" else 1)
        for feeling in context.families
    )
    return max(context.distress, *felt)
