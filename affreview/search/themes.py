"""Themes: turns grouped by what their users said, each group with a label and typical examples."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.records import Place, Role
from affreview.review.showing import COVERED, Showing
from affreview.scan import linking
from affreview.scan.words import folded, topic_words
from affreview.search import spaces
from affreview.search.embedder import LONGEST
from affreview.search.shown import covered
from affreview.wording import counted
from affreview.workspace import conversations, groups, vectors
from affreview.workspace.database import Database
from affreview.workspace.groups import Pick
from affreview.workspace.vectors import Hit

MOST_TURNS = 2_000
REST = "No common theme"

_MOST_THEMES = 30
_LEAST_LIKENESS = 0.3  # a turn's mean cosine with the others of its theme
_ONE_THEME = 1.1  # Ward's distance. Between two turns, it is a cosine of 0.4
_LABEL_WORDS = 3
_FEWEST_USES = 3  # of a word in a label, unless every turn of the theme has it
_EXAMPLES = 3
_WORD = re.compile(r"(?<![\w'])[^\W\d_]{3,}(?![\w'])")
_FILLER = """cant didnt doesnt dont even ever every feel feeling feels hes isnt ive never said says
    shes since thats theres wasnt whats wont youre"""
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
    place: Place
    text: str  # as it may be shown, so that no label or example gives more away
    feelings: Sequence[str]
    vector: bytes


def themes(database: Database, pick: Pick, showing: Showing) -> Grouping:
    linking.catch_up(database)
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
            label = _label(topic, [said[row].feelings for row in rows], examples[0])
        members = [Hit(said[row].turn_id, said[row].place, cosine) for row, cosine in ranked]
        return Theme(label, examples, members)

    # Ward's method splits a large group of near copies, such as those that differ in a number.
    by_topic: dict[object, list[int]] = {}
    for rows in clusters(points):
        topic = frozenset(_telling([words[row] for row in rows], overall, len(said)))
        by_topic.setdefault(topic or rows[0], []).extend(rows)
    grouped = sorted(by_topic.values(), key=len, reverse=True)
    rest = sorted(set(range(len(points))).difference(*grouped))
    return Grouping([*map(theme, grouped), *([theme(rest, REST)] if rest else [])], total)


def _load(
    database: Database, picked: Sequence[tuple[int, int]], showing: Showing
) -> Iterator[_Said]:
    """Those of the turns that have a vector."""
    stored = vectors.of_turns(database, spaces.current(database).key, picked)
    rows = [row for row, _ in picked]
    hidden, feelings = covered(database, showing, rows), groups.feelings(database, rows)
    for conversation in conversations.load(database, rows):
        masker = showing.masker.within(conversation)
        for turn in (turn for turn in conversation.turns if turn.digest in stored):
            place = Place(conversation.row, turn.number)
            text = COVERED if place in hidden else masker.text(turn.text_of(Role.USER))[:LONGEST]
            yield _Said(turn.id, place, text, feelings.get(turn.digest, ()), stored[turn.digest])


def clusters(points: NDArray[np.float32]) -> list[list[int]]:
    """The rows of each group, largest first. A turn that is like no group is in none.

    Ward's method gives the same groups every time, but puts every turn in one of them.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    if len(points) < 2:
        return []
    tree = ward(points)
    few_enough = tree[-_MOST_THEMES, 2] if len(points) > _MOST_THEMES else 0
    group_of = fcluster(tree, max(few_enough, _ONE_THEME), "distance")
    groups = (np.flatnonzero(group_of == group).tolist() for group in np.unique(group_of))
    return sorted(filter(None, (_core(points, rows) for rows in groups)), key=len, reverse=True)


def _core(points: NDArray[np.float32], rows: list[int]) -> list[int]:
    """Drops the turn least like the others, until each is like them or none is left."""
    while len(rows) > 1:
        likeness = (points[rows] @ points[rows].sum(0) - 1) / (len(rows) - 1)
        if likeness.min() >= _LEAST_LIKENESS:
            return rows
        del rows[likeness.argmin()]
    return []


def _words(text: str) -> list[str]:
    said = [] if text == COVERED else _WORD.findall(folded(_PLACEHOLDER.sub(" ", text)))
    telling = (word for word in dict.fromkeys(said) if word not in _FILLERS)
    return [word for word in telling if not word.isascii() or topic_words(word)]


def _telling(members: Sequence[Sequence[str]], overall: Counter[str], size: int) -> list[str]:
    """The words that are commonest in a theme and rarest outside it, one of each stem."""
    inside = Counter(word for words in members for word in words)

    def telling(word: str) -> float:
        return inside[word] * math.log((inside[word] / len(members)) / (overall[word] / (size + 1)))

    stems: dict[object, str] = {}
    shared = (word for word in inside if inside[word] >= min(_FEWEST_USES, len(members)))
    for word in sorted(shared, key=telling, reverse=True):
        stems.setdefault(topic_words(word) or word, word)
    return list(stems.values())[:_LABEL_WORDS]


def _label(topic: Sequence[str], feelings: Sequence[Sequence[str]], example: str) -> str:
    """Such as “sleep, night · nervousness”, with a feeling that most of the turns have."""
    commonest = Counter(chain.from_iterable(feelings)).most_common(2)
    felt = [name for name, count in commonest if 2 * count > len(feelings)]
    label = " · ".join(", ".join(part) for part in (topic, felt) if part)
    return label or f"like “{shorten(example, 40, placeholder='…')}”"
