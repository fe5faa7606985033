"""Signs that the user's words hold feelings of more than one family."""

from affreview.scan.moment import Evidence, Moment, by_family, log_odds


def two_families(moment: Moment) -> Evidence:
    """Clause by clause, since one strong feeling drowns another in the message as a whole."""
    first, second = moment.families[:2]
    if moment.is_present(second):
        says = f"{first.name} and {second.name} at once"
    else:
        says = f"{first.name}, and perhaps {second.name} too"
    spans = []
    for feeling in (first, second):
        clause = max(moment.reading.clauses, key=lambda clause: clause.score(feeling.emotion))
        spans += moment.in_user(clause)
    return Evidence(log_odds(second.score), says.capitalize(), sorted(set(spans), key=spans.index))


def two_families_overall(moment: Moment) -> Evidence:
    return Evidence(log_odds(by_family(moment.reading.pieces)[1].score))


def sounds_mixed(moment: Moment) -> Evidence:
    return Evidence(log_odds(moment.overall("mixed")))
