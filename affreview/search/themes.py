"""Groups turns into themes, by topic or else by a shared trait, each with a label and examples."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.emotions import FAMILY_OF
from affreview.records import Flag, Role, TurnRef
from affreview.scanning.turn_context import folded, topic_words
from affreview.search import embedding, groups
from affreview.search.embedding import LONGEST
from affreview.search.groups import Pick, Screened
from affreview.wording import counted
from affreview.workspace import conversations, vectors
from affreview.workspace.database import Database
from affreview.workspace.vectors import Hit
from affreview.workspace.view_model import COVERED, DisplayOptions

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


def traits_of(turn: Screened, flag: Flag | None) -> list[str]:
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


def group_by_trait(traits: Mapping[int, Sequence[str]], fewest: int) -> dict[str, list[int]]:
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


MOST_TURNS = 2_000
REST = "No common theme"

_MOST_THEMES = 30
_FEWEST_TURNS = 3  # among a few dozen unrelated turns, most have a partner by chance
_LEAST_LIKENESS = 0.35  # a turn's mean cosine with the others of its theme
# The same, where they share no word. Short replies are all a little alike: this is the lowest step
# of 0.05 at which under 1% of GoEmotions' dev comments, 60 at a time, are grouped so.
_WITHOUT_A_WORD = 0.6
_ONE_THEME = 1.2  # Ward's distance
_LABEL_WORDS = 3
_LEAST_SHARE = 0.2  # of a theme's turns that have a word of its label, and three at least
_EXAMPLES = 3
_WORD = re.compile(r"(?<![\w'])[^\W\d_]{3,}(?![\w'])")
_FILLER = """actually always another around back both cant come didnt doesnt dont each else enough
    even ever every feel feeling feels few give goes having herself hes himself isnt ive let lot
    made maybe most myself never said same say says see shes since take thats theres thinking
    through time times try trying wasnt went whats while without wont youre yourself"""
_FILLERS = frozenset(_FILLER.split())
_PLACEHOLDER = re.compile(r"\[[^\]]*\]")  # of masking, or of an attachment


@dataclass(frozen=True, slots=True)
class Theme:
    label: str
    examples: Sequence[str]
    members: Sequence[Hit]  # most typical first; the similarity is to the theme's centre


class Grouping(NamedTuple):
    themes: list[Theme]  # largest first, and then the turns that are in none
    total: int  # turns that were picked, of which some may be too many or have no vector

    def __str__(self) -> str:
        grouped = sum(len(theme.members) for theme in self.themes)
        named = sum(theme.label != REST for theme in self.themes)
        said = f"{counted(named, 'theme')} among {counted(grouped, 'turn')}."
        if missing := self.total - grouped:
            why = (
                f"as only {MOST_TURNS:,} are grouped"
                if self.total > MOST_TURNS
                else "being unscanned or in a language that the model has not read"
            )
            said += f" {missing:,} more {'is' if missing == 1 else 'are'} left out, {why}."
        return said


class _Said(NamedTuple):
    turn_id: str
    place: TurnRef
    text: str  # as it may be shown, so that no label or example gives more away
    screened: Screened
    vector: bytes


def themes(database: Database, pick: Pick, showing: DisplayOptions) -> Grouping:
    picked, total = groups.picked(database, pick, MOST_TURNS)
    if not (said := list(_load(database, picked, showing))):
        return Grouping([], total)
    points = vectors.unit(vectors.stacked(each.vector for each in said))
    words = [_words(each.text) for each in said]
    overall = Counter(chain.from_iterable(words))

    def theme(rows: list[int], label: str = "") -> Theme:
        centre = points[rows].mean(0)
        closeness = points[rows] @ centre / max(float(np.linalg.norm(centre)), 1e-9)
        ranked = sorted(zip(rows, closeness.tolist(), strict=True), key=lambda each: -each[1])
        examples = list(dict.fromkeys(said[row].text for row, _ in ranked))[:_EXAMPLES]
        if not label:
            topic = _telling([words[row] for row, _ in ranked], overall, len(said))
            label = _label(topic, [feelings(said[row].screened) for row in rows], examples[0])
        members = [Hit(said[row].turn_id, said[row].place, cosine) for row, cosine in ranked]
        return Theme(label, examples, members)

    # Ward's method splits a large group of near copies, such as those that differ in a number.
    by_topic: dict[object, list[int]] = {}
    for rows in clusters(points):
        topic = frozenset(_telling([words[row] for row in rows], overall, len(said)))
        if kept := rows if topic else _core(points, rows, _WITHOUT_A_WORD):
            by_topic.setdefault(topic or kept[0], []).extend(kept)
    found = [theme(rows) for rows in by_topic.values()]
    left = set(range(len(points))).difference(*by_topic.values())
    others = {row: traits_of(said[row].screened, pick.flag) for row in sorted(left)}
    for trait, rows in group_by_trait(others, _FEWEST_TURNS).items():
        found.append(theme(rows, trait))
        left.difference_update(rows)
    found.sort(key=lambda each: -len(each.members))
    return Grouping(found + ([theme(sorted(left), REST)] if left else []), total)


def _load(
    database: Database, picked: Sequence[tuple[int, int]], showing: DisplayOptions
) -> Iterator[_Said]:
    """Yield the picked turns that have a vector."""
    stored = vectors.of_turns(database, embedding.current_space(database).key, picked)
    rows = [row for row, _ in picked]
    hidden, screened = showing.covered_turns(database, rows), groups.screened(database, rows)
    for conversation in conversations.load(database, rows):
        masker = showing.masker.within(conversation)
        for turn in (turn for turn in conversation.turns if turn.digest in stored):
            place = TurnRef(conversation.row, turn.number)
            text = COVERED if place in hidden else masker.text(turn.text_of(Role.USER))[:LONGEST]
            made_of = screened.get(turn.digest, Screened())
            yield _Said(turn.id, place, text, made_of, stored[turn.digest])


def clusters(points: NDArray[np.float32]) -> list[list[int]]:
    """Cluster points, and return each cluster's rows, largest first. Outliers are left out.

    Ward's method gives the same groups every time, but puts every turn in one of them.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    if len(points) < _FEWEST_TURNS:
        return []
    tree = ward(points)
    few_enough = tree[-_MOST_THEMES, 2] if len(points) > _MOST_THEMES else 0
    group_of = fcluster(tree, max(few_enough, _ONE_THEME), "distance")
    groups = (np.flatnonzero(group_of == group).tolist() for group in np.unique(group_of))
    cores = (_core(points, rows, _LEAST_LIKENESS) for rows in groups)
    return sorted(filter(None, cores), key=len, reverse=True)


def _core(points: NDArray[np.float32], rows: list[int], least: float) -> list[int]:
    """Drops the turn least like the others, until each is like them or too few are left."""
    while len(rows) >= _FEWEST_TURNS:
        likeness = (points[rows] @ points[rows].sum(0) - 1) / (len(rows) - 1)
        if likeness.min() >= least:
            return rows
        del rows[likeness.argmin()]
    return []


def _words(text: str) -> list[str]:
    said = [] if text == COVERED else _WORD.findall(folded(_PLACEHOLDER.sub(" ", text)))
    telling = (word for word in dict.fromkeys(said) if word not in _FILLERS)
    return [word for word in telling if not word.isascii() or topic_words(word)]


def _telling(members: Sequence[Sequence[str]], overall: Counter[str], size: int) -> list[str]:
    """Return the words that are commonest in a theme and rarest outside it, one per stem."""
    inside = Counter(word for words in members for word in words)

    def telling(word: str) -> float:
        return inside[word] * math.log((inside[word] / len(members)) / (overall[word] / (size + 1)))

    stems: dict[object, str] = {}
    fewest = max(_FEWEST_TURNS, _LEAST_SHARE * len(members))
    shared = (word for word in inside if inside[word] >= fewest)
    for word in sorted(shared, key=telling, reverse=True):
        stems.setdefault(topic_words(word) or word, word)
    return list(stems.values())[:_LABEL_WORDS]


def _label(topic: Sequence[str], feelings: Sequence[Sequence[str]], example: str) -> str:
    """Build a label such as “sleep, night · nervousness”, with feelings that most turns have."""
    commonest = Counter(name for each in feelings for name in each if name not in topic)
    felt = [name for name, count in commonest.most_common(2) if 2 * count > len(feelings)]
    about = ", ".join(topic) or f"like “{shorten(example, 40, placeholder='…')}”"
    return f"{about} · {', '.join(felt)}" if felt else about
