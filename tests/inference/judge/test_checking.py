import re

import numpy as np
import pytest

from affreview.errors import ModelError, StoppedError
from affreview.inference.judge import server
from affreview.inference.judge.checking import BAR, STRONG, check, check_trials
from affreview.inference.judge.judge import open_judge
from affreview.jobs import JobContext
from affreview.stats.metrics import auc
from tests.judges import scripted_server
from tests.scripted_judges import able, topic_of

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


@pytest.mark.parametrize(
    ("question", "bar"), [("misread", BAR), ("mixed", STRONG), ("risk", STRONG)]
)
def test_guessing_seldom_reaches_the_bar(question, bar):
    by_message = {trial.user: getattr(trial, question) for trial in TRIALS}
    labels = [t.misread for t in TRIALS] if question == "misread" else list(by_message.values())
    guesses = np.random.default_rng(0).random((4000, len(labels)))
    assert np.mean([auc(labels, guess) >= bar for guess in guesses]) < 0.03
