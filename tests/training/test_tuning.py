import json
import re
import shutil
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from affreview.errors import ModelError, ReviewError
from affreview.inference import reading
from affreview.records import TurnRef, Verdict
from affreview.review import sampling
from affreview.scanning.service import run_screener
from affreview.stats.classifier import AucComparison
from affreview.training import model_labels, service, team_labels
from affreview.training.evaluation import Result
from affreview.workspace import conversations, samples, screeners
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.support import chat, score, table, take
from tests.surveying import answer

WIN, DRAW = AucComparison(0.6, 0.8, 0.05), AucComparison(0.6, 0.64, 0.05)
TURNS = 120


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """This team holds that a question back is a misread, and that a cheer is fine."""
    path = tmp_path_factory.mktemp("reviewed") / "team.affreview"
    with Database(path, create=True) as database:
        replies = "What happened?", "Great!"
        take(database, *(chat(str(n), f"Day {n} was sad.", replies[n % 2]) for n in range(TURNS)))
        run_screener(database)
        for first, verdict in ((1, Verdict.MISREAD), (2, Verdict.FINE)):
            places = [TurnRef(row, 1) for row in range(first, TURNS + 1, 2)]
            answer(database, places, verdict=verdict, blind=False)
        session = ReviewSession(database, "qa", flags_visible=True)
        for talk in conversations.load(database, range(1, 21)):
            session.correct(talk, talk.turns[0], ["sadness", "grief"] if talk.row > 1 else [], 0)
    return path


@pytest.fixture
def team(reviewed, tmp_path):
    with Database(Path(shutil.copy(reviewed, tmp_path))) as opened:
        yield opened


def misread_scores(database):
    run_screener(database)
    return [row["misread_score"] for row in table(database, "turns")]


def test_a_tuned_gguf_is_adopted_when_it_wins_and_can_be_reverted(team, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("gguf")
    sample = model_labels.sample
    monkeypatch.setattr(model_labels, "sample", lambda split: sample(split)[::10])
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it went online"))
    shipped = misread_scores(team)

    with threadpool_limits(1):  # on a busy machine, PyTorch's threads only wait for each other
        trained = service.train(team, 2, lambda _: None)
    assert trained.adopted, trained
    before, after = trained.result.emotion_errors
    assert after < before
    assert (trained.folder / reading.ENCODER).read_bytes()[:4] == b"GGUF"
    assert json.loads((trained.folder / service.CARD).read_bytes())["adopted"]
    tuned = misread_scores(team)
    assert max(shipped[::2]) < min(shipped[1::2])
    assert sum(tuned[::2]) > sum(tuned[1::2])

    screeners.switch(team, tuned=False)
    assert misread_scores(team) == shipped
    screeners.switch(team, tuned=True)
    assert screeners.in_use(team).folder == trained.folder
    trained.folder.rename(trained.folder.with_name("elsewhere"))
    assert not screeners.in_use(team).tuned
    assert "not beside the workspace" in screeners.describe(team)


def test_a_screener_that_does_not_win_is_written_but_not_used(team, monkeypatch):
    def untouched(labels, epochs, out, report):
        for name in (reading.ENCODER, reading.HEADS):
            shutil.copy(reading.SHIPPED / name, out)
        return "cpu"

    pytest.importorskip("gguf")
    monkeypatch.setattr(service, "_tune", untouched)
    monkeypatch.setattr(model_labels, "sample", lambda _: [])
    trained = service.train(team, 1, lambda _: None)
    assert "not adopted: it did not clearly beat" in str(trained)
    assert (trained.folder / reading.ENCODER).is_file()
    assert not screeners.in_use(team).tuned
    with pytest.raises(ModelError, match="No tuned screener"):
        screeners.switch(team, tuned=True)


@pytest.mark.parametrize(
    ("result", "objection"),
    [
        (Result(WIN, (100, 98), (0.5, 0.5)), "^$"),
        (Result(DRAW, (100, 100), None), "did not clearly beat"),
        (Result(WIN, (100, 97), None), "97 risk flags"),
        (Result(WIN, (100, 100), (0.5, 0.6)), "corrected emotions"),
    ],
)
def test_a_win_must_cost_neither_risk_flags_nor_emotions(result, objection):
    assert re.search(objection, result.objection)


def test_held_out_conversations_and_the_sample_are_never_taught(team, monkeypatch):
    monkeypatch.setattr(team_labels, "FEWEST", 1)
    sampling.draw(team, 20)
    labels = team_labels.gather(team)
    taught, usual, held_out = (
        {label.conversation.row for label in side}
        for side in (labels.taught, labels.usual, labels.held_out)
    )
    assert not (taught | usual) & held_out
    assert taught | usual | held_out == set(range(1, TURNS + 1)) - {
        one.place.conversation for one in samples.drawn(team)
    }


def test_too_few_verdicts_are_refused_with_the_count(database):
    take(database, chat("a", "I am sad.", "Great!"))
    score(database, "a")
    answer(database, [TurnRef(1, 1)], verdict=Verdict.MISREAD)
    with pytest.raises(ReviewError, match="too little to train on: 1 misread and 0 fine"):
        team_labels.gather(database)
