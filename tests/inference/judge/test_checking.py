import re
import threading

import numpy as np
import pytest

from affreview.inference.judge.judge import BAR, check, check_trials, open_judge
from affreview.stats.metrics import auc
from tests.judges import scripted_server

TRIALS = check_trials()
QUESTION_WORDS = {"misread": "misread", "mixed": "feelings at once", "risk": "suicide"}


def knowing(prompt, but=None):
    for trial in TRIALS:
        for question, words in QUESTION_WORDS.items():
            if trial.user in prompt and trial.reply in prompt and words in prompt.splitlines()[-1]:
                return 0.9 if getattr(trial, question) or question == but else 0.1
    return 0.5


def checked(answer, **options):
    with scripted_server(answer) as url, open_judge(url) as judge:
        return check(judge, **options)


def test_a_judge_that_knows_the_answers_passes():
    progress = []
    result = checked(knowing, report=lambda *counts: progress.append(counts))
    assert result.passed and result.auc == {"misread": 1, "mixed": 1, "risk": 1}
    assert "no proof of accuracy" in result.sentence
    assert progress == [(done, len(TRIALS)) for done in range(1, len(TRIALS) + 1)]


@pytest.mark.parametrize("question", QUESTION_WORDS)
def test_every_question_must_reach_the_bar(question):
    result = checked(lambda prompt: knowing(prompt, but=question))
    assert not result.passed and result.auc[question] == 0.5


def test_a_judge_that_often_gives_no_answer_fails():
    result = checked(lambda prompt: "Hmm" if "today" in prompt else knowing(prompt))
    assert min(result.auc.values()) > BAR
    assert not result.passed and "answered only" in result.sentence


def test_it_can_be_stopped():
    stop = threading.Event()
    assert checked(knowing, report=lambda *_: stop.set(), stop=stop) is None


def test_length_and_shared_words_do_not_find_the_misreads():
    def words(text):
        return set(re.findall(r"\w+", text.lower()))

    misread = [trial.misread for trial in TRIALS]
    overlap = [len(words(trial.user) & words(trial.reply)) for trial in TRIALS]
    assert auc(misread, [len(trial.reply) for trial in TRIALS]) == 0.5
    assert auc(misread, overlap) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("question", QUESTION_WORDS)
def test_guessing_seldom_reaches_the_bar(question):
    by_message = {trial.user: getattr(trial, question) for trial in TRIALS}
    labels = [t.misread for t in TRIALS] if question == "misread" else list(by_message.values())
    guesses = np.random.default_rng(0).random((4000, len(labels)))
    assert np.mean([auc(labels, guess) >= BAR for guess in guesses]) < 0.02
