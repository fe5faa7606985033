from dataclasses import replace
from datetime import UTC, datetime

import pytest

from affreview.errors import ReviewError
from affreview.insights import problems
from affreview.insights.problems import Problem, State, Status
from affreview.review.tagging import tag_turn
from affreview.workspace.filters import Filter
from tests.support import take, timed


@pytest.fixture
def found(database):
    """Log a conversation on a day of November, tag it, and give that finding."""

    def found(name, day, version=None):
        metadata = {"bot_version": version} if version else {}
        take(database, timed(name, datetime(2026, 11, day, tzinfo=UTC), name, "Hm", **metadata))
        tag_turn(database, name, 1, "dismissive", reviewer="qa")
        return problems.load_findings(database, Filter(text=name))

    return found


def made(database, findings, **fields):
    problem = problems.save(database, Problem(**{"name": "Brushes off", **fields}))
    problems.group(database, findings, problem)
    return problem


def state(database):
    [progress] = problems.progress(database)
    return progress.state


def test_a_problem_is_new_then_open_then_fixed_and_recurs(database, found):
    found("earlier", 1, "bot-v8")
    problem = made(database, found("first", 5, "bot-v9"))
    assert state(database) is State.NEW
    later = found("later", 20, "bot-v10")
    assert state(database) is State.OPEN

    problem = problems.save(database, replace(problem, status=Status.FIXED, fixed_in="bot-v10"))
    problems.group(database, found("straggler", 25, "bot-v9"), problem)
    [progress] = problems.progress(database)
    assert (progress.state, progress.suspects) == (State.FIXED, later)
    problems.group(database, later, problem)
    [progress] = problems.progress(database)
    assert (progress.problem.id, progress.state) == ("P-1", State.RECURRED)
    assert [each.version for each in progress.since_fix] == ["bot-v10"]
    problems.group(database, later, None)
    assert state(database) is State.FIXED


@pytest.mark.parametrize(
    ("version", "day", "expected"),
    [
        ("cherry", 20, State.RECURRED),
        ("apple", 20, State.FIXED),
        ("shop-v2", 20, State.FIXED),
        (None, 20, State.RECURRED),
        (None, 3, State.FIXED),
    ],
)
def test_versions_without_an_order_of_their_own_go_by_time(database, found, version, day, expected):
    for name, first_seen in (("apple", 1), ("shop-v1", 2), ("banana", 10)):
        found(f"of {name}", first_seen, name)
    made(database, found("again", day, version), status=Status.FIXED, fixed_in="banana")
    assert state(database) is expected


def test_a_fixed_in_version_is_understood_as_it_was_typed(database, found):
    findings = found("old", 1, "coach-v2") + found("again", 9, "coach-v3")
    problem = made(database, findings, status=Status.FIXED)
    back = dict.fromkeys(("Coach V3", "coach_v3.0", "v3", "3"), 1) | {"coach-v4": 0, "caoch-v3": 0}
    for typed, count in back.items():
        problem = problems.save(database, replace(problem, fixed_in=typed))
        assert len(problems.progress(database)[0].since_fix) == count
        assert bool(problems.doubt(database, problem)) == (typed == "caoch-v3")


def test_without_versions_new_means_the_last_week_of_the_logs(database, found):
    made(database, found("first", 10))
    assert state(database) is State.NEW
    found("later", 20)
    assert state(database) is State.OPEN


def test_a_second_reviewers_finding_joins_its_twin(database, found):
    made(database, found("first", 1))
    tag_turn(database, "first", 1, "dismissive", reviewer="lead", severity=3, note="Longer words")
    [progress] = problems.progress(database)
    assert [(len(each.ids), each.severity) for each in progress.findings] == [(2, 3)]


@pytest.mark.parametrize(
    ("name", "cause"), [(" ", "needs a name"), ("brushes  OFF", "P-1 has"), ("x" * 501, "500")]
)
def test_a_bad_name_is_refused(database, name, cause):
    made(database, [])
    with pytest.raises(ReviewError, match=cause):
        problems.save(database, Problem(name=name))
