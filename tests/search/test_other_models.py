from contextlib import closing
from threading import Event

import pytest

from affreview.errors import ModelError
from affreview.jobs import JobContext
from affreview.search import embedding, indexing
from affreview.search.embedding import Embedder
from affreview.search.indexing import index
from affreview.search.searching import SearcherCache, left_out
from affreview.workspace import policies
from tests.exploring import SAID, names, place_of
from tests.word_counter import word_counter


@pytest.fixture
def model(monkeypatch):
    return word_counter(monkeypatch)


@pytest.fixture
def embedder(model):
    return Embedder(model)


@pytest.fixture
def keeper(database):
    with closing(SearcherCache(database)) as made:
        yield made


def test_another_model_takes_the_screeners_place_in_any_language_and_gives_it_back(
    database, model, embedder, keeper
):
    screeners = keeper.searcher().space
    space = embedding.choose_model(database, model, embedder)
    assert index(database, space, embedder).done == len(SAID)
    assert names(database, keeper.searcher().find("paquete", 1)) == ["spanish"]
    assert keeper.searcher().like(place_of(database, "spanish"), 1)
    assert not left_out(database, space)

    embedding.use_screener(database)
    assert keeper.searcher().space == screeners
    assert names(database, keeper.searcher().find("grieving a pet", 1)) == ["dog"]
    assert index(database, embedding.choose_model(database, model, embedder), embedder).total == 0


def test_reading_resumes_where_it_stopped(database, model, embedder, monkeypatch):
    monkeypatch.setattr(indexing, "_TURNS_PER_COMMIT", 4)
    space, stop = embedding.choose_model(database, model, embedder), Event()
    assert index(
        database, space, embedder, JobContext(lambda at: at.share and stop.set(), stop)
    ) == (4, 9)
    assert "5 turns: not read by the model yet" in left_out(database, space)
    assert index(database, space, embedder) == (5, 5)


def test_vectors_of_a_model_that_has_changed_are_never_mixed_with_its_new_ones(
    database, model, embedder, keeper
):
    now = embedding.choose_model(database, model, embedder)
    earlier = embedding.Space.of(model, now.probe[::-1])
    policy = {"model": model, "probe": earlier.probe.hex(), "in_use": True}
    policies.store(database, embedding.POLICY, policy)
    with pytest.raises(ModelError, match="has changed"):
        keeper.searcher().find("parcel", 1)
    with pytest.raises(ModelError, match="has changed"):
        index(database, earlier, embedder)
    assert embedding.choose_model(database, model, embedder) == now


def test_a_model_that_was_stopped_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("affreview.search.embedding.insist_on_extra", lambda: None)
    with Embedder(str(tmp_path)) as stopped:
        stopped.abandon()
        with pytest.raises(ModelError, match="stopped"):
            stopped.embed(["parcel"])


def test_a_model_is_a_name_or_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "model.gguf").touch()
    assert embedding.located(" mine ") == str(tmp_path.resolve() / "mine")
    assert embedding.located("maker/model") == "maker/model"
    for wrong in ("", "model.gguf", "./absent", str(tmp_path / "absent")):
        with pytest.raises(ModelError, match="folder"):
            embedding.located(wrong)
