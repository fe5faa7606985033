from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affreview.records import Flag, Reason
from affreview.review import sampling
from affreview.scanning.signals import SIGNALS
from affreview.search import themes as module
from affreview.search.groups import Pick
from affreview.search.themes import REST, clusters, themes
from affreview.workspace import conversations, masking, vectors
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import DisplayOptions
from tests.exploring import PARCELS, SAID, SLEEP, names
from tests.support import score

PLAIN = DisplayOptions("qa")
FLAGGED = Pick(Flag.MISREAD)


def test_flagged_turns_fall_into_labelled_themes_with_their_own_examples(database):
    grouping = themes(database, FLAGGED, PLAIN)
    found = {frozenset(names(database, theme.members)): theme for theme in grouping.themes}
    assert "parcel" in found[frozenset(PARCELS)].label
    assert "sleep" in found[frozenset(SLEEP)].label
    assert set(found[frozenset(SLEEP)].examples) == {SAID[name] for name in SLEEP}
    assert grouping.themes[-1].label == REST
    assert str(grouping) == "2 themes among 8 turns."


def test_findings_are_grouped_by_tag_and_those_without_a_vector_are_counted(database):
    session = ReviewSession(database, "qa", flags_visible=True)
    for name in (*PARCELS, "spanish", "dog"):
        talk = conversations.find(database, name)
        tag = session.codebook.named("dismissive" if name == "dog" else "missed-emotion")
        session.save_finding(talk, session.draft(talk, tag, talk.turns))

    assert themes(database, Pick(), PLAIN).total == 5
    grouping = themes(database, Pick(tag="missed-emotion"), PLAIN)
    assert [set(names(database, theme.members)) for theme in grouping.themes] == [PARCELS]
    assert "1 more is left out" in str(grouping)


def test_labels_and_examples_give_away_nothing_that_is_hidden(database):
    hidden = DisplayOptions("qa", masking.masker(database), cover=True)
    said = str(
        [(theme.label, theme.examples) for theme in themes(database, FLAGGED, hidden).themes]
    )
    assert "parcel" in said
    assert "kim" not in said
    assert "kill" not in said

    sampling.draw(database, len(SAID))
    assert themes(database, FLAGGED, PLAIN).total == 0  # to be listed is to be seen flagged


def test_a_label_names_a_feeling_only_if_most_of_the_theme_has_it(database):
    for name, feelings in zip(sorted(SLEEP), (["fear", "joy"], ["fear"], []), strict=True):
        score(database, name, {"flags": [Flag.MIXED], "feelings": feelings})
    assert themes(database, Pick(Flag.MIXED), PLAIN).themes[0].label == "sleep · fear"


STRAYS = "parcel-1", "sleep-1", "dog"


def labelled(database, flag):
    found = themes(database, Pick(flag), PLAIN).themes
    return {theme.label: set(names(database, theme.members)) for theme in found}


def test_two_turns_make_no_theme(database):
    for name in ("parcel-1", "parcel-2"):
        score(database, name, {"flags": [Flag.MIXED]})
    assert labelled(database, Flag.MIXED) == {REST: {"parcel-1", "parcel-2"}}


def test_turns_on_different_topics_go_by_why_they_were_flagged_or_else_by_feelings(database):
    for name in SAID:
        score(database, name, {})
    signals = "upbeat_reply", "flat_reply", "gloomy_reply"
    for name, signal, felt in zip(STRAYS, signals, ("joy", "relief", "pride"), strict=True):
        reasons = [Reason(Flag.MISREAD, each, "") for each in ("poor_fit", signal)]
        flags = [Flag.MISREAD, Flag.MIXED]
        score(database, name, {"flags": flags, "reasons": reasons, "feelings": ["grief", felt]})
    assert labelled(database, Flag.MISREAD) == {"Flagged: the wrong tone": set(STRAYS)}
    assert labelled(database, Flag.MIXED) == {"Sounds positive and sad": set(STRAYS)}

    score(database, "dog", {"flags": [Flag.MIXED, Flag.RISK], "feelings": ["relief", "grief"]})
    assert labelled(database, Flag.MIXED) == {"Sounds sad": set(STRAYS)}


def test_every_signal_that_names_a_theme_exists():
    known = {signal.__name__ for signal in SIGNALS[Flag.MISREAD]}
    assert set(chain(*module.FLAGGED_FOR.values())) <= known


def test_groups_with_the_same_words_are_one_theme(database, monkeypatch):
    def twice(points):
        return [rows for rows in clusters(points) for _ in range(2)]

    monkeypatch.setattr(module, "clusters", twice)
    assert len(themes(database, FLAGGED, PLAIN).themes) == 3  # and one is for the rest


def test_only_so_many_turns_are_grouped(database, monkeypatch):
    monkeypatch.setattr(module, "MOST_TURNS", 5)
    assert "3 more are left out, as only 5" in str(themes(database, FLAGGED, PLAIN))


@given(st.lists(st.integers(3, 9), max_size=6), st.integers(0, 8))
def test_no_theme_mixes_topics_or_takes_in_a_stray(sizes, strays):
    chance = np.random.default_rng(0)
    topic = np.repeat(np.arange(len(sizes) + strays), [*sizes, *[1] * strays]) if sizes else []
    points = 60 * np.eye(64)[topic] + chance.normal(0, 3, (len(topic), 64))
    groups = clusters(vectors.unit(points.astype(np.int8)))
    assert all(len(set(topic[rows])) == 1 for rows in groups)
    assert sorted(map(len, groups), reverse=True) == sorted(sizes, reverse=True)
