"""The queue against the better of screener and judge, with judges of known skill."""

import numpy as np
import pytest
from scipy.special import expit

from affreview.scanning.judging import Budget, Choice
from affreview.scanning.service import scan
from affreview.workspace import conversations, judgements
from tests.judges import scripted_server
from tests.scripted_judges import aucs, in_memory, of_skill, review_the_top
from tests.support import chat, take

MARGIN = 0.02


def gaps(on_logs, in_check):
    """The queue's AUC less the better reader's, at each stage, as the median of five draws."""
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < 0.15
    own, stake = expit(rng.normal(size=1000) + 0.6 * truth - 1), rng.random(1000)
    runs = np.array(
        [list(in_memory(truth, own, stake, (on_logs, in_check), rng)) for _ in range(5)]
    )
    return np.median(runs[..., 2] - runs[..., :2].max(axis=-1), axis=0)


@pytest.mark.parametrize("skill", [0.5, 0.7, 0.9])
def test_the_queue_keeps_up_with_the_better_reader_from_a_partial_read_on(skill):
    assert gaps(skill, skill).min() > -MARGIN


@pytest.mark.parametrize("skills", [(0.5, 0.95), (0.9, 0.5)])
def test_verdicts_put_right_what_the_quick_check_misjudged(skills):
    _, before_verdicts, *_, at_last = gaps(*skills)
    assert before_verdicts < -MARGIN < at_last


@pytest.mark.usefixtures("short_check")
@pytest.mark.parametrize(("on_logs", "in_check"), [(0.02, 0.999), (0.98, 0.001)])
def test_in_a_workspace_the_teams_verdicts_outrank_the_quick_check(database, on_logs, in_check):
    take(database, *(chat(f"o{n}", f"Where is order {n}?", "It ships today.") for n in range(30)))
    scan(database)
    labels = {conversations.find(database, f"o{n}").turns[0].digest: n % 2 for n in range(30)}
    script = of_skill(lambda user, _: user[-2:-1] in "13579", on_logs, in_check)
    with scripted_server(script) as url:
        assert Choice(url).read(database, Budget()).judge.trusted is (in_check > 0.5)
    review_the_top(database, labels, 30)
    scan(database)
    screener, judge, queue = aucs(database, labels)
    status = judgements.current(database)
    assert status.trusted is (on_logs > 0.5) and "team's 30 verdicts" in status.because
    assert queue >= judge - 0.05 if status.trusted else queue == screener
