"""Signs that the user's words hold feelings of more than one family."""

from affreview.scanning.turn_context import Evidence, Moment, by_family, log_odds


def two_families(moment: Moment) -> Evidence:
    """Clause by clause, since one strong feeling drowns another in the message as a whole."""
    first, second = moment.families[:2]
    if moment.is_present(first) and moment.is_present(second):
        says = f"{first.name} and {second.name} at once"
    elif moment.is_present(first):
        says = f"{first.name}, and perhaps another feeling too"
    else:
        says = "these words may hold more than one feeling"
    spans = []
    for feeling in (first, second):
        clause = max(moment.reading.clauses, key=lambda clause: clause.score(feeling.emotion))
        spans += moment.in_user(clause)
    return Evidence(log_odds(second.score), says.capitalize(), sorted(set(spans), key=spans.index))


def two_families_overall(moment: Moment) -> Evidence:
    return Evidence(log_odds(by_family(moment.reading.pieces)[1].score))


def good_and_painful(moment: Moment) -> Evidence:
    """The fainter of the strongest good feeling and the strongest painful one."""
    good = next(feeling for feeling in moment.families if feeling.family == "positive")
    return Evidence(log_odds(min(good.score, moment.pain.score)))


def sounds_torn(moment: Moment) -> Evidence:
    return Evidence(log_odds(moment.overall("torn")))


def sounds_mixed(moment: Moment) -> Evidence:
    return Evidence(log_odds(moment.overall("mixed")))
