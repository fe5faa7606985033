import hashlib

import numpy as np

from affreview.search.searching import Searcher
from affreview.workspace import vectors


def made_up(count, width=384):
    chance = np.random.default_rng(0)
    topics = chance.normal(0, 20, (100, width))
    return (topics[chance.integers(100, size=count)] + chance.normal(0, 20, (count, width))).astype(
        np.int8
    )


def test_the_shortlist_holds_the_truly_nearest():
    queries, stored = np.split(made_up(12_000), [10])
    words = list(vectors.sketches_of(stored).T)
    nearest = np.argsort(-vectors.unit(queries) @ vectors.unit(stored).T)[:, :10]
    kept = [
        np.isin(best, vectors.shortlist(words, query, 120)).mean()
        for query, best in zip(queries, nearest, strict=True)
    ]
    assert np.mean(kept) > 0.95


def test_the_database_counts_the_bits_that_differ(database):
    query, *_ = stored = made_up(20)
    bits = vectors.sketches_of(stored)
    rows = ", ".join(str(tuple(row)) for row in bits.tolist())
    table = f"(VALUES {rows}) t({', '.join(vectors.COLUMNS)})"
    typed = f"(SELECT COLUMNS(*)::UBIGINT FROM {table})"
    counted = database.rows(f"SELECT {vectors.differing_bits(query)} FROM {typed}")
    assert [count for (count,) in counted] == np.bitwise_count(bits ^ bits[0]).sum(1).tolist()


def test_sketches_never_change_as_workspaces_hold_them():
    vector = (np.arange(384) * 37 % 255 - 127).astype(np.int8)
    assert (
        hashlib.sha256(vectors.sketches_of(vector[None]).tobytes()).hexdigest()[:12]
        == "b1fa98afb57a"
    )


def test_a_search_by_shortlist_gives_what_a_full_one_does(database, monkeypatch):
    with Searcher(database) as searcher:
        full = searcher.find("a delivery went missing", 2)
        monkeypatch.setattr(vectors, "_ALL_COMPARED", 0)
        monkeypatch.setattr(vectors, "_WEIGHED", 2)
        monkeypatch.setattr(vectors, "_SHORTLIST", 0)
        found = searcher.find("a delivery went missing", 2)
    assert [hit.turn_id for hit in found] == [hit.turn_id for hit in full]
