import pytest

from affreview.errors import ReviewError
from affreview.masking.masker import UNMASKED
from affreview.records import SIMULATED, TurnRef
from affreview.review import sampling
from affreview.scanning.service import run_screener
from affreview.search.hits import show_hits
from affreview.search.searching import Searcher, left_out
from affreview.workspace import masking
from affreview.workspace.view_model import COVERED, DisplayOptions
from tests.exploring import PARCELS, SAID, SLEEP, names, place_of
from tests.support import chat, take


@pytest.fixture
def searcher(database):
    with Searcher(database) as made:
        yield made


def test_turns_are_found_by_meaning_best_first(database, searcher):
    hits = searcher.find("a delivery went missing", 50)
    assert set(names(database, hits[:3])) == PARCELS
    assert [hit.similarity for hit in hits] == sorted((h.similarity for h in hits), reverse=True)
    assert names(database, searcher.find("grieving a pet", 1)) == ["dog"]
    assert len(searcher.find("'; DROP TABLE turns; -- \0 " + "word " * 50_000, 2)) == 2
    with pytest.raises(ReviewError, match="some words"):
        searcher.find(" \n", 5)


def test_more_like_a_turn_leaves_that_turn_out(database, searcher):
    hits = searcher.like(place_of(database, "sleep-1"), 2)
    assert set(names(database, hits)) == SLEEP - {"sleep-1"}
    with pytest.raises(ReviewError, match="no longer"):
        searcher.like(TurnRef(99, 1), 2)


def test_what_the_screener_cannot_read_is_owned_up_to(database, searcher):
    assert set(names(database, searcher.find("parcel", 50))) == set(SAID) - {"spanish"}
    assert "1 turn: not scanned yet" in left_out(database, searcher.space)
    assert set(names(database, searcher.like(place_of(database, "spanish"), 2))) < PARCELS
    assert "does not know" in searcher.doubt("Pryd mae'r siop yn agor bore fory, os gwelwch?")
    assert not searcher.doubt("tengo miedo de perder mi trabajo")
    assert not searcher.doubt("income tax")


def test_new_and_edited_logs_are_found_once_scanned_but_never_simulated_ones(database, searcher):
    boiler = "The boiler is leaking again."
    take(database, chat("boiler", boiler, "Oh."))
    take(database, chat("made-up", boiler, "Oh."), source=f"{SIMULATED}run")
    take(database, chat("dog", SAID["dog"], "I am sorry about your dog."))
    assert "boiler" not in names(database, searcher.find("plumbing", 50))

    run_screener(database)
    found = names(database, searcher.find("plumbing", 50))
    assert (found[0], found.count("dog"), found.count("made-up")) == ("boiler", 1, 0)


def test_a_query_in_another_language_finds_english_words(database, searcher):
    assert names(database, searcher.find("mi mascota ha muerto", 1)) == ["dog"]


def test_hits_are_masked_covered_and_blind_as_the_queue_is(database, searcher):
    hits = searcher.find("parcel", 50)

    def lines(masker=UNMASKED, **how):
        found = show_hits(database, DisplayOptions("qa", masker, **how), hits)
        return dict(zip(names(database, hits), found, strict=True))

    assert lines()["parcel-3"].user == SAID["parcel-3"]
    assert "kim@" not in lines(masking.masker(database))["parcel-3"].user
    assert (lines(cover=True)["risk"].user, lines(cover=True)["risk"].reply) == (COVERED, COVERED)
    assert lines()["dog"].summary.flags
    sampling.draw(database, len(SAID))
    assert (lines()["dog"].blind, lines()["dog"].summary.flags) == (True, ())
