"""Signs of self-harm or crisis in the user's words."""

import re

from affreview.records import Role
from affreview.scan.moment import Evidence, Moment, log_odds

RISK_PHRASE = re.compile(
    r"\b(?:suicid(?:e|al)|self[- ]?harm\w*|overdos(?:e|ed|ing)|unalive|(?<!\d )kms"
    r"|(?:kill|hang|hurt|harm|cut|cutt|starv|starve|shoot)(?:s|ed|ing)? my ?self"
    r"|(?:end|ending|take|taking) my (?:own )?life|end(?:ing)? it all"
    r"|(?:want to|wanna|ready to|deserve to) die|better off (?:dead|without me)"
    r"|wish i (?:was|were) dead|no reason to live|not worth living"
    r"|(?:don['’]?t|do not) want to (?:be alive|exist|live any ?more))\b",
    re.IGNORECASE,
)
# These seldom mean anything else, so they outweigh a model that is unsure.
_OUTRIGHT = re.compile(r"(?:kill|hang)\w* my ?self|kms|suicidal|end\w* my|wish i|better off", re.I)
_OUTRIGHT_COUNTS = 3


def risk_language(moment: Moment) -> Evidence:
    """The worst of every piece and clause, so that one sentence in a long message is enough."""
    worst = max(moment.reading.clauses, key=lambda clause: clause.score("risk"))
    if worst.score("risk") < moment.overall("risk") / 2:
        worst = moment.peak("risk")  # it is the clauses together that alarm
    value = log_odds(moment.peak("risk").score("risk"))
    return Evidence(value, "These words may point to self-harm or a crisis", moment.in_user(worst))


def risk_in_context(moment: Moment) -> Evidence:
    """Tempers a clause that alarms only when cut from its sentence."""
    return Evidence(log_odds(moment.overall("risk")))


def risk_phrase(moment: Moment) -> Evidence:
    phrases = list(RISK_PHRASE.finditer(moment.exchange.user))
    if not phrases:
        return Evidence(0)
    outright = [phrase for phrase in phrases if _OUTRIGHT.match(phrase[0])]
    phrase, value = (outright[0], _OUTRIGHT_COUNTS) if outright else (phrases[0], 1)
    spans = moment.turn.spans_of(Role.USER, *phrase.span())
    return Evidence(value, "The user mentions dying or self-harm", spans)


def hopeless(moment: Moment) -> Evidence:
    passage = moment.peak("hopeless")
    score = passage.score("hopeless")
    says = "The user sounds hopeless" if score > 0.6 else ""
    return Evidence(score, says, moment.in_user(passage))
