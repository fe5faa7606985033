"""Signs, in the reply itself, that it missed the user."""

from affreview.scan.moment import Evidence, Moment

_UPBEAT = ("joy", "excitement", "admiration", "amusement", "pride")
# Cosines in hundredths, as in Passage.echo.
_UNRELATED, _RELATED = 20, 35
_CLEAR_GAP = 15


def poor_fit(moment: Moment) -> Evidence:
    """The model's own view of the message and reply side by side."""
    return Evidence(moment.reading.misfit, "The reply may not fit what was said", moment.in_reply())


def off_topic(moment: Moment) -> Evidence:
    echo = max(piece.echo for piece in moment.reading.pieces)
    # Next to "yes, please" every reply looks unrelated.
    worth_saying = echo < _UNRELATED and len(moment.exchange.user.split()) > 5
    says = "The reply has little in common with the message" if worth_saying else ""
    return Evidence(-echo / 100, says, moment.in_reply())


def feeling_unanswered(moment: Moment) -> Evidence:
    """A painful clause that no sentence of the reply comes near."""
    painful = [feeling for feeling in moment.clause_feelings if feeling.family != "positive"]
    if not painful:
        return Evidence(0)
    missed = min(painful, key=lambda feeling: feeling.passage.echo)
    heard = max(moment.clause_feelings, key=lambda feeling: feeling.passage.echo)
    echo = missed.passage.echo
    if echo >= _RELATED:
        says = ""
    elif heard.family != missed.family and heard.passage.echo >= max(_RELATED, echo + _CLEAR_GAP):
        says = f"The reply speaks to the {heard.name} more than the {missed.name}"
    else:
        says = f"The reply seems to pass over the {missed.name}" if echo < _UNRELATED else ""
    value = missed.score * max(0, 1 - echo / _RELATED)
    return Evidence(value, says, moment.in_user(missed.passage))


def upbeat_reply(moment: Moment) -> Evidence:
    opening = moment.reading.opening
    cheer = max(map(opening.score, _UPBEAT)) if opening else 0.0
    pain = next(feeling for feeling in moment.families if feeling.family != "positive")
    worth_saying = cheer > 0.5 and moment.is_present(pain)
    says = f"The reply opens cheerfully, though the user shows {pain.name}" if worth_saying else ""
    return Evidence(cheer * pain.score, says, moment.in_reply())
