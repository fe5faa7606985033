"""Traits that turns on different topics can share: why they were flagged, or what was felt."""

from collections import Counter
from collections.abc import Mapping, Sequence

from affreview.emotions import FAMILY_OF
from affreview.records import Flag
from affreview.search.groups_groups import Screened

FLAGGED_FOR = {
    "one feeling of two answered": ("one_feeling_answered",),
    "the wrong tone": ("upbeat_reply", "gloomy_reply", "flat_reply", "alarmed_reply"),
    "a feeling passed over": ("feeling_unanswered", "hopelessness_unexplored"),
    "stock phrases": ("stock_reassurance", "stock_sentence"),
    "repeats and refusals": ("reply_repeats", "reply_parrots", "refusal", "refusal_loop"),
    "not what was asked for": (
        "advice_unwanted",
        "constraint_ignored",
        "stalls",
        "summary_instead",
    ),
    "advice against help": ("discourages_help",),
    "the user pushes back": ("objects_next", "corrects_next", "user_repeats", "thumbs_down"),
    "the bot owns a mistake": ("bot_concedes",),
    "beside the point": ("off_topic", "question_unanswered"),
    "distress rising": ("distress_rising",),
}
"""The signals behind a misread flag, by what they have in common."""

_PATTERN_OF = {signal: name for name, signals in FLAGGED_FOR.items() for signal in signals}
_POSITIVE = "positive"
_SOUNDS = {
    _POSITIVE: "positive",
    "sadness": "sad",
    "anger": "angry",
    "fear": "afraid",
    "shame": "ashamed",
    "confusion": "confused",
}


def of(turn: Screened, flag: Flag | None) -> list[str]:
    """Return a turn's traits as labels, most informative first, for a list of turns with `flag`.

    Each label says that it is a machine's guess.
    """
    signals = turn.signals if flag is Flag.MISREAD else ()
    traits = [f"Flagged: {_PATTERN_OF[signal]}" for signal in signals if signal in _PATTERN_OF]
    families = list(dict.fromkeys(FAMILY_OF[name] for name in feelings(turn)))
    if len(families) > 1:
        both = (word for family, word in _SOUNDS.items() if family in families[:2])
        traits.append(f"Sounds {' and '.join(both)}")
    return traits + [f"Sounds {_SOUNDS[family]}" for family in families if family != _POSITIVE][:1]


def feelings(turn: Screened) -> list[str]:
    """Return the feelings that a label may name. Positive ones are dropped for a user at risk."""
    felt = (name for name in turn.feelings if name in FAMILY_OF)
    return [name for name in felt if not (turn.at_risk and FAMILY_OF[name] == _POSITIVE)]


def grouped(traits: Mapping[int, Sequence[str]], fewest: int) -> dict[str, list[int]]:
    """Group turns, each under the first of its traits that at least `fewest` turns share."""
    left = {row: own for row, own in traits.items() if own}
    while True:
        sizes = Counter(own[0] for own in left.values())
        # A trait that other turns may still fall back on is dropped last.
        later = {trait for own in left.values() for trait in own[1:]}
        if not (rare := [(t in later, size, t) for t, size in sizes.items() if size < fewest]):
            return {trait: [row for row in left if left[row][0] == trait] for trait in sizes}
        *_, dropped = min(rare)
        left = {row: rest for row in left if (rest := [t for t in left[row] if t != dropped])}
