"""Signs, in what the user says next, that the reply missed them."""

from affreview.scan.moment import Evidence, Moment

_USUALLY_PUZZLED = 0.3  # so that a turn with nothing after it is neither helped nor hurt


def objects_next(moment: Moment) -> Evidence:
    if not (following := moment.following):
        return Evidence(0)
    # An objection comes first. Later in a long message it is likely to be about something else.
    start = following.reading.pieces[0]
    score = start.score("objection")
    says = "The user seems to object next" if score > 0.6 else ""
    return Evidence(score, says, following.in_user(start))


def puzzled_next(moment: Moment) -> Evidence:
    """How much the next message is like those that follow a breakdown. Too faint to cite."""
    if not (following := moment.following):
        return Evidence(0)
    return Evidence(following.reading.pieces[0].score("puzzled") - _USUALLY_PUZZLED)
