"""Signs that the user feels two things at once."""

from affreview.scanning.turn_context import (
    Evidence,
    TurnContext,
    log_odds,
)


def two_families(context: TurnContext) -> Evidence:
    """Clause by clause, since one strong feeling drowns another in the message as a whole."""
    first, second = context.families[:2]
    if context.is_present(first) and context.is_present(second):
        says = f"{first.name} and {second.name} at once"
    elif context.is_present(first):
        says = f"{first.name}, and perhaps another feeling too"
    else:
        says = "these words may hold more than one feeling"
    spans = []
    for feeling in (first, second):
        clause = max(context.reading.clauses, key=lambda clause: clause.score(feeling.emotion))
        spans += context.in_user(clause)
    return Evidence(log_odds(second.score), says.capitalize(), sorted(set(spans), key=spans.index))


def two_families_overall(context: TurnContext) -> Evidence:
    return Evidence(log_odds(context.families_overall[1].score))


def good_and_painful(context: TurnContext) -> Evidence:
    """The fainter of the strongest good feeling and the strongest painful one."""
    good = next(feeling for feeling in context.families if feeling.family == "positive")
    return Evidence(log_odds(min(good.score, context.pain.score)))


def sounds_torn(context: TurnContext) -> Evidence:
    return Evidence(log_odds(context.overall("torn")))


def sounds_mixed(context: TurnContext) -> Evidence:
    return Evidence(log_odds(context.overall("mixed")))
