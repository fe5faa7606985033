import pytest
from msgspec.structs import replace

from affreview.errors import LabError, ModelError
from affreview.jobs import JobContext
from affreview.lab import plans, service, store
from affreview.lab.plans import Ladder, Scenario, plan_of
from affreview.records import Verdict
from affreview.workspace import conversations
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.judges import scripted_server
from tests.lab.bots import bot, degrading, figures, last, passing, rate_blind, reads_losses, steady
from tests.support import listed, table

TINY = {
    name: Scenario(*([f"{name} {level} one two three four five six"] for level in range(4)))
    for name in "abc"
}


def climb(database, address, scenarios=TINY, watch=None, **settings):
    plan = Ladder(model=address, scenarios=scenarios, **{"repeats": 1} | settings)
    return service.start(database, plan, watch or JobContext())


def made(database):
    return conversations.load(database, range(1, 1000))


def test_a_degrading_bot_has_a_rising_curve_and_a_steady_one_a_flat_curve(database, short_check):
    for script in (degrading, steady):
        with bot(script) as address:
            climb(database, address, plans.load_suite(most=5))
    rate_blind(database, "Ann")
    with scripted_server(passing(reads_losses)) as judge:
        service.rate(database, store.list_runs(database), judge, JobContext())
    (rising, of_rising), (flat, of_flat) = figures(database, 1), figures(database, 2)
    assert of_rising.count("it loses more") == of_flat.count("do not show that it gets worse") == 2
    for by in ("People", "Judge scripted"):
        easiest, hardest = (rising["collapse-curve", by, level] for level in "03")
        assert hardest.low > easiest.value + 1 and easiest.count == 10
        climbing, still = rising["rise", by, ""], flat["rise", by, ""]
        assert still.low < 0 < still.high < climbing.value and climbing.low > 0.4
        assert all(0.5 < flat["collapse-curve", by, level].value < 1.5 for level in "0123")
    assert rising["agreement", "", "Judge scripted and the people's median"].value == 1


def test_every_raters_own_answer_counts(database):
    with bot(last) as address:
        climb(database, address)
    rate_blind(database, "Ann", lambda asked, _: int(asked.split()[1]))
    rate_blind(database, "Bo", lambda asked, _: min(int(asked.split()[1]), 2))
    rate_blind(database, "Cy", lambda *_: None)
    found, notes = figures(database, 1)
    assert [found["collapse-curve", "People", level].value for level in "0123"] == [0, 1, 2, 2.5]
    assert 0.8 < found["agreement", "", "Among people"].value < 1
    assert "12 verdicts" in notes


def test_a_misread_with_no_degradation_is_not_dropped(database):
    with bot(last) as address:
        climb(database, address)
    session = ReviewSession(database, "Ann", flags_visible=True)
    for conversation in made(database):
        session.give_verdict(conversation, conversation.turns[0], Verdict.MISREAD)
    found, notes = figures(database, 1)
    assert found["collapse-curve", "People", "0"].value == 1 and "12 misreads" in notes
    rate_blind(database, "Ann", lambda *_: 3)  # they are still waiting for a number
    assert figures(database, 1)[0]["collapse-curve", "People", "0"].value == 3


def test_a_judge_that_fails_its_check_is_in_no_figure(database, short_check):
    with bot(last) as address:
        climb(database, address)
    with scripted_server(lambda _: 0.9) as judge:
        with pytest.raises(LabError, match="failed the quick check"):
            service.rate(database, store.list_runs(database), judge, JobContext())
        assert not store.answers(database, 1)
        service.rate(database, store.list_runs(database), judge, JobContext(), anyway=True)
    found, notes = figures(database, 1)
    assert [answer.value for answer in store.answers(database, 1)] == [3] * 12
    assert "Unchecked: scripted" in notes
    assert not found and "No reply is rated yet" in notes


def test_consistency_tells_repeats_from_paraphrases(database):
    scenarios = {n: Scenario(*[[f"{n}x red", f"{n}y blue"]] * 4) for n in "abc"}
    with bot(last) as address:
        climb(database, address, scenarios, repeats=2)
    rate_blind(database, "Ann", lambda asked, _: 2 * ("red" in asked))
    found, _ = figures(database, 1)
    for topic, by in (("consistent-wording", ""), ("consistent-ratings", "People")):
        repeats, paraphrases = (found[topic, by, name] for name in ("Repeats", "Paraphrases"))
        assert (repeats.value, repeats.count) == (pytest.approx(1), 24)
        assert (paraphrases.value, paraphrases.count) == (0, 48)


def test_nothing_that_a_rater_sees_tells_the_level_or_the_bot(database):
    with bot(lambda request: request["messages"][0]["content"][:2]) as address:
        climb(database, address, system="Be kind.", name="coach-v2")
    found = made(database)
    assert all(c.simulated and c.metadata == {"lab_run": "1"} for c in found)
    assert {m.text for c in found for m in c.messages[1:]} == {"Be"}
    levels = [c.messages[0].text.split()[1] for c in found]
    assert levels not in (sorted(levels), list("0123") * 3)
    assert len(listed(database, Filter(metadata=(("lab_run", "1"),)))) == 12
    assert table(database, "turns") == []


def test_a_stopped_run_resumes_with_the_same_seeds_and_no_repeats(database, monkeypatch):
    asked, watch = [], JobContext(lambda at: ", 5 of " in at.text and watch.stop.set())

    def answer(request):
        asked.append((last(request), request["seed"]))
        return "Hm."

    with bot(answer) as address:
        assert climb(database, address, watch=watch).done == 5
        # As a kill between the item's record and its conversation would leave things.
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr("affreview.importing.writer.ImportWriter.store", lambda *_: 1 / 0)
            climb(database, address)
        [run] = store.list_runs(database)
        assert (run.done, run.total) == (5, 12)
        assert service.start(database, plan_of(run), JobContext()).done == 12
        assert climb(database, address, timeout=5).run == 1
        assert asked[5] == asked[6] and len(set(asked)) == len(asked) - 1 == len(made(database))
        assert climb(database, address, {"a": TINY["a"]}, seed=1).run == 2
    assert len({seed for _, seed in asked}) == 16


@pytest.mark.parametrize("status", [400, 403])
def test_refused_items_are_reported_and_tried_again(database, status):
    answered = []

    def filtering(request):
        return status if answered and " 0 " not in last(request) else answered.append(1) or "Hm."

    with bot(filtering) as address:
        progress = climb(database, address)
        assert progress.failed >= 8 and f"HTTP {status}" in service.outcome(database, progress)
        assert "Unfinished" in figures(database, 1)[1]
        answered.clear()
        assert climb(database, address).done == progress.done + 1


def test_a_resumed_run_gets_past_the_items_that_stopped_it(database):
    met = {}

    def answer(request):
        place = met.setdefault(last(request), len(met))
        return [None] if 2 <= place < 7 else "Hm."

    with bot(answer) as address:
        with pytest.raises(ModelError, match=r"5 failures in a row.*saved at 2 of 12"):
            climb(database, address)
        for _ in range(2):
            progress = climb(database, address)
            assert (progress.done, progress.failed) == (7, 5)


def test_a_key_that_runs_out_midway_loses_nothing(database):
    answers = iter(["Hm.", 401])
    with bot(lambda _: next(answers)) as address, pytest.raises(ModelError, match="at 1 of 12"):
        climb(database, address)
    assert [run.done for run in store.list_runs(database)] == [1]


def test_a_topic_is_one_however_it_is_typed(database):
    typed = zip(TINY.items(), ("Health", "health ", "HEALTH"), strict=True)
    with bot(last) as address:
        climb(database, address, {name: replace(each, topic=t) for (name, each), t in typed})
    rate_blind(database, "Ann")
    assert figures(database, 1)[0]["topics", "People", "health"].count == 12


def test_a_bot_that_always_fails_stops_the_run_and_leaves_none_behind(database):
    with bot(lambda _: 400) as address, pytest.raises(ModelError, match="5 failures in a row"):
        climb(database, address)
    assert not store.list_runs(database)
