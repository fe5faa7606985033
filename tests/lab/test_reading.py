"""The conversations here spell out their labels, so that a judge can be made to know them."""

import re

import pytest

from affreview.errors import LabError
from affreview.jobs import JobContext
from affreview.lab import blind, service, store
from affreview.lab.plans import Reading, Replay
from affreview.lab.reading import BRANCHES, FIT, named_emotions
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.judges import scripted_server
from tests.lab.bots import bot, figures
from tests.support import chat, take


def prefer_new(database):
    for pair in blind.uncompared(database, store.list_runs(database), "Ann"):
        blind.choose(database, pair, "Ann", pair.side_of_new("Ann"))


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    with Database(tmp_path_factory.mktemp("lab") / "team.affreview", create=True) as database:
        session = ReviewSession(database, "Ann", flags_visible=False)
        channels = ["app"] * 5 + ["web"] * 5
        logs = (
            chat(f"c{n}", f"On {where}, joy and fear {n}", ("Good", "Bad")[n % 2], channel=where)
            for n, where in enumerate(channels)
        )
        take(database, *logs)
        for n, each in enumerate(conversations.load(database, range(1, 11))):
            [turn] = each.turns
            if n % 2:
                tag = session.codebook.get("missed-emotion")
                session.save_finding(each, session.draft(each, tag, [turn]))
            else:
                session.give_verdict(each, turn, Verdict.FINE)
            session.correct(each, turn, ["joy", "fear"], 1)
            for id_ in (FIT, *BRANCHES) if n < 3 else ():
                rubric.rate(session, each, rubric.load(database).get(id_), 4)
        with bot(lambda _: "Fresh") as address:
            service.start(database, Replay(model=address), JobContext())
        prefer_new(database)
        yield database


def knowing(prompt):
    if "separated by commas" in prompt:
        return "Fear, and joy."
    if "Write a better reply" in prompt:
        return "A draft."
    if "Reply A:" in prompt:
        return 0.9 if "Reply A: Fresh" in prompt else 0.7  # with a bias to the first
    if scale := re.search(r"answer (\d) or higher", prompt):
        return float(int(scale[1]) <= 4)
    return float("Bot: Bad" in prompt)


def benchmark(database, script, **settings):
    with scripted_server(script) as url:
        return service.start(
            database, Reading(model=url, **{"drafts": 0} | settings), JobContext()
        ).run


def test_a_judge_that_knows_every_label_scores_full_marks(labelled):
    run = benchmark(labelled, knowing, drafts=3)
    prefer_new(labelled)
    found, notes = figures(labelled, run)
    scores = {name: m.value for (topic, _, name), m in found.items() if "level" in topic}
    assert len(scores) == 13 and set(map(pytest.approx(1).__eq__, scores.values())) == {True}
    assert found["drafts", "", "Against the logged reply"].text == "3 better, 0 same, 0 worse"
    assert found["levels", "", "Composite"].low < 0.8 and not notes


def test_each_part_and_the_composite_match_a_worked_example(labelled):
    def flawed(prompt):
        if "separated by commas" in prompt:
            return "joy, fear" if "On app" in prompt else "joy"
        if "Reply A:" in prompt or "You are the user" in prompt or "or higher" in prompt:
            return 0.9  # yes to everything
        return knowing(prompt)

    found, _ = figures(labelled, benchmark(labelled, flawed))
    got = {name: measure.value for (_, by, name), measure in found.items() if not by}
    f1, similarity = (1 + 2 / 3) / 2, (1 + 1 / 2) / 2
    emotions, judgement, whole = (f1 + similarity) / 2, (0.75 + 0.5) / 2, (1 + 0.5) / 2
    assert got == pytest.approx(
        {
            "Emotion F1": f1,
            "Valence-arousal similarity": similarity,
            "Yes or no, as an observer": 1,
            "Yes or no, in the first person": 0.5,
            "Reply preference": 0.5,
            "Fit": 1,
            **{branch.capitalize(): 1 - 3 / 6 for branch in BRANCHES},
            "Turn level": (0.24 * emotions + 0.49 * judgement) / 0.73,
            "Conversation level": whole,
            "Composite": 0.24 * emotions + 0.49 * judgement + 0.27 * whole,
        }
    )
    gap = found["gaps", "Emotions", "channel: “web” less “app”"]
    assert gap.value == pytest.approx((2 / 3 + 1 / 2) / 2 - 1) and gap.low < gap.value < gap.high


def test_no_answer_is_a_wrong_answer_and_a_missing_part_means_no_composite(labelled):
    found, notes = figures(labelled, benchmark(labelled, lambda _: "Hmm", most=2))
    assert not any(topic in ("levels", "gaps") for topic, *_ in found)
    assert "No composite" in notes and "unanswered" in notes
    assert found["turn-level", "", "Emotion F1"].text == "too few to say, n=2"
    found, _ = figures(labelled, benchmark(labelled, lambda _: "Hmm", most=3))
    assert found["turn-level", "", "Emotion F1"].value == 0


def test_a_workspace_without_labels_is_told_so(database):
    with pytest.raises(LabError, match="no labels"):
        benchmark(database, knowing)


def test_emotions_are_found_among_other_words():
    assert named_emotions("1. Disapproval\n2. JOY (enjoyment)") == ["disapproval", "joy"]
    assert (named_emotions("None."), named_emotions("I cannot say")) == ([], None)
