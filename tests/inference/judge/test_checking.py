import re

import numpy as np
import pytest

from affreview.errors import ModelError, StoppedError
from affreview.inference.judge import server
from affreview.inference.judge.checking import (
    BAR,
    FIRST_HALF,
    STRONG,
    check,
    check_trials,
    in_doubt,
)
from affreview.inference.judge.judge import open_judge
from affreview.jobs import JobContext
from affreview.stats.metrics import auc
from tests.judges import scripted_server
from tests.scripted_judges import able, exchange_in, noisy_answer, topic_of

TRIALS = check_trials()
knowing = able(lambda *_: 0.5)


def checked(answer, job=None):
    with scripted_server(answer) as url, open_judge(url) as judge:
        return check(judge, job)


def test_a_judge_that_knows_the_answers_passes():
    progress = []
    result = checked(knowing, JobContext(progress.append))
    assert result.strong and result.auc == {"misread": 1, "mixed": 1, "risk": 1}
    assert "no proof of accuracy" in result.sentence
    assert progress[-1].text.startswith("Checking the judge, 96 of 96") and progress[-1].share == 1


def test_a_doubtful_first_half_is_settled_by_the_second(monkeypatch):
    monkeypatch.setattr("affreview.inference.judge.checking.FIRST_HALF", 16)
    monkeypatch.setattr("affreview.inference.judge.checking.check_trials", lambda: TRIALS[:32])
    lucky = {(trial.user, trial.reply) for trial in TRIALS[:4]}
    result = checked(lambda prompt: knowing(prompt) if exchange_in(prompt) in lucky else 0.05)
    assert not result.passed and result.auc["misread"] == 0.5625  # it had 0.625 at first


@pytest.mark.usefixtures("short_check")
@pytest.mark.parametrize(("question", "passes"), [("misread", False), ("risk", True)])
def test_each_question_is_measured_apart_and_misreads_decide(question, passes):
    result = checked(lambda prompt: 0.1 if topic_of(prompt) == question else knowing(prompt))
    assert (result.passed, result.strong, result.auc[question]) == (passes, False, 0.5)


@pytest.mark.usefixtures("short_check")
def test_a_judge_that_often_gives_no_answer_fails():
    result = checked(lambda prompt: "Hmm" if "today" in prompt else knowing(prompt))
    assert min(result.auc.values()) > BAR
    assert not result.passed and "answered only" in result.sentence


def test_a_failing_server_gives_no_result(monkeypatch):
    monkeypatch.setattr(server, "RETRIES", 0)
    with pytest.raises(ModelError, match="checked again next time"):
        checked(lambda prompt: None if "User:" in prompt else 0.5)


def test_it_can_be_stopped():
    job = JobContext(lambda _: job.stop.set())
    with pytest.raises(StoppedError):
        checked(knowing, job)


def test_length_and_shared_words_do_not_find_the_misreads():
    def words(text):
        return set(re.findall(r"\w+", text.lower()))

    misread = [trial.misread for trial in TRIALS]
    overlap = [len(words(trial.user) & words(trial.reply)) for trial in TRIALS]
    assert auc(misread, [len(trial.reply) for trial in TRIALS]) == 0.5
    assert auc(misread, overlap) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("skill", "least", "most"), [(0.5, 0, 0.015), (0.7, 0.985, 1)])
def test_luck_seldom_decides_who_passes(skill, least, most):
    misread = np.array([trial.misread for trial in TRIALS])

    def passes(noise):
        said = noisy_answer(skill, misread, noise)
        first = auc(misread[:FIRST_HALF], said[:FIRST_HALF])
        return (auc(misread, said) if in_doubt(first) else first) >= BAR

    noises = np.random.default_rng(0).normal(size=(2000, len(misread)))
    assert least <= np.mean(list(map(passes, noises))) <= most


@pytest.mark.parametrize("question", ["mixed", "risk"])
def test_guessing_seldom_seems_strong(question):
    labels = list({t.user: getattr(t, question) for t in TRIALS[:FIRST_HALF]}.values())
    guesses = np.random.default_rng(0).random((500, len(labels)))
    assert np.mean([auc(labels, guess) >= STRONG for guess in guesses]) < 0.01
