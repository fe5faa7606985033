from datetime import date

import pytest

from affreview.insights import trust as insights_trust
from affreview.insights.charts import Charts
from affreview.insights.comparison import Comparison
from affreview.insights.rates import Survey
from affreview.insights.trust import Trust
from affreview.masking.masker import UNMASKED
from affreview.records import Flag, Phrase, Span, Verdict
from affreview.stats.chart import shortened
from affreview.workspace import conversations, judgements, samples
from affreview.workspace.filters import Filter
from affreview.workspace.judgements import Judgement, JudgeStatus, PickReason
from affreview.workspace.masking import masker
from tests import surveying
from tests.support import chat, score, take


def values(chart, series=0):
    return {mark.label: mark.value for mark in chart.series[series].marks}


def test_the_collapse_curve_rises_and_pools_its_thin_steps(surveyed):
    by_stress, by_feelings, degradation, _ = Charts(Survey(surveyed), as_rates=True).collapse()
    assert list(values(by_stress)) == ["0–1", "2–3"]
    assert list(values(by_feelings)) == ["0", "1", "2+"]  # fear and nervousness are one feeling
    calm, torn = by_stress.series[0].marks
    assert calm.high < torn.low
    assert values(degradation)["2–3"] == pytest.approx(3 * torn.value)
    stressed = "SELECT id FROM turns JOIN scores USING (digest) WHERE stress = 2"
    answered = {turn.turn_id for turn in samples.drawn(surveyed) if turn.verdict}
    assert set(torn.opens.turn_ids()) == answered & {id_ for (id_,) in surveyed.rows(stressed)}


def test_counts_keep_flags_apart_and_open_exactly_their_turns(surveyed):
    charts = Charts(Survey(surveyed), as_rates=False)
    whole = charts.survey.whole
    for chart in (charts.positions(), charts.trend(), charts.normal_and_stress()[0]):
        assert [series.machine for series in chart.series] == [False, True]
        assert not chart.percent and "not rates" in chart.note
        assert sum(values(chart).values()) == whole.confirmed
        assert sum(values(chart, 1).values()) == whole.flagged
        for mark in (series.marks[0] for series in chart.series):
            assert len(mark.opens.turn_ids()) == mark.value
    assert values(charts.tag_counts(), 1) == {"missed-emotion": whole.confirmed}
    assert values(charts.feelings())["Positive"] == whole.confirmed


def test_a_quote_says_which_feeling_was_missed(database, session):
    take(database, chat("a", "Glad and scared", "Yay"), chat("b", "Glad and scared!", "Yay"))
    for name in "ab":
        conversation = conversations.find(database, name)
        glad, scared = (Span(conversation.messages[0].id, *at) for at in ((0, 4), (9, 15)))
        phrases = [Phrase(glad, "joy"), Phrase(scared, "fear")]
        score(database, name, {"feelings": ["joy", "fear"], "phrases": phrases})
        tag, quoted = session.codebook.named("missed-emotion"), [scared] * (name == "a")
        session.save_finding(
            conversation, session.draft(conversation, tag, conversation.turns, quoted)
        )
    assert values(Charts(Survey(database), as_rates=False).missed_feelings()) == {
        "fear": 2,
        "joy": 1,
    }


def test_a_field_is_compared_with_an_interval_on_the_gap(surveyed):
    surveying.logs(surveyed, "tiny", 1.0, count=8)  # from four users
    comparison = Comparison.of(Charts(Survey(surveyed), as_rates=True), "bot_version", UNMASKED)
    assert ([part.name for part in comparison.parts], comparison.hidden) == (["v1", "v2"], 1)
    assert "1 group not shown" in comparison.chart().note
    [gap] = comparison.gaps(comparison.parts[0]).series[0].marks
    assert 0 < gap.low < 40 < gap.high and "clearly higher" in gap.words


def test_no_group_is_one_person_and_names_of_groups_are_masked(database):
    people = [
        chat(f"c{n}", f"Hi {n}", "Hi", user_id="u1", team="kim@example.org") for n in range(9)
    ]
    others = [chat(f"d{n}", f"Ho {n}", "Ho", team="lee@example.org") for n in range(5)]
    take(database, *people, *others)
    charts = Charts(Survey(database), as_rates=False)
    assert not Comparison.of(charts, "user_id", UNMASKED).parts
    assert Comparison.of(charts, "team", UNMASKED).chart().labels == ["lee@example.org"]
    assert "lee" not in Comparison.of(charts, "team", masker(database)).chart().labels[0]


def test_the_screener_is_measured_on_blind_labels_and_weighted_to_all_turns(surveyed):
    flagged = f"list_contains(flags, '{Flag.MISREAD}')"
    [(precision, recall)] = surveyed.rows(
        f"""SELECT avg(wrong::INTEGER) FILTER ({flagged}), avg({flagged}::INTEGER) FILTER (wrong)
            FROM (SELECT *, text = ? AS wrong FROM messages WHERE role = 'assistant')
            JOIN turns USING (conversation, turn) JOIN scores USING (conversation, digest)""",
        [surveying.MISS],
    )
    trust = Trust(Survey(surveyed), insights_trust.SCREENER)
    for found, truth in ((trust.precision, precision), (trust.recall, recall)):
        assert found(trust.flagged).low < truth < found(trust.flagged).high
    calibrated = [value for value in values(trust.calibration()).values() if value is not None]
    assert calibrated[0] < 0.1 < 0.6 < calibrated[-1]

    surveying.answer(surveyed, [t.place for t in samples.drawn(surveyed)[:30]], blind=False)
    assert Trust(Survey(surveyed), insights_trust.SCREENER).labels == trust.labels - 30


def test_more_time_lowers_the_threshold_and_spares_the_sample(surveyed):
    trust = Trust(Survey(surveyed), insights_trust.SCREENER)
    short, long = trust.plan(5, 30), trust.plan(50, 30)
    assert (len(short.behind.turn_ids()), len(long.behind.turn_ids())) == (10, 100)
    assert short.behind.title > long.behind.title and "of all misreads" in long.words
    late = Trust(Survey(surveyed, Filter(since=date(2026, 11, 20))), insights_trust.SCREENER)
    assert 0 < len(late.plan(50, 30).behind.turn_ids()) < 18  # the replies of that day
    assert not set(long.behind.turn_ids()) & {turn.turn_id for turn in samples.drawn(surveyed)}


def test_a_judge_is_measured_apart_on_the_turns_that_it_has_read(surveyed):
    judgements.appoint(surveyed, JudgeStatus("j", "Contrary", True, "", False, ""))
    digests = dict(surveyed.rows("SELECT id, digest FROM turns"))
    for turn in samples.drawn(surveyed)[:70]:
        said = 0.1 if turn.verdict is Verdict.MISREAD else 0.9
        judgement = Judgement(PickReason.RANDOM, False, False, turn.score, 0, said, 0, {})
        judgements.store(surveyed, "j", turn.place.conversation, digests[turn.turn_id], judgement)
    screener, judge = (Trust(Survey(surveyed), model) for model in insights_trust.models(surveyed))
    assert (judge.labels, judge.precision(judge.flagged).value) == (70, 0)
    assert screener.precision(screener.flagged).value > 0.6


def test_a_groups_name_cannot_turn_its_sentence_round():
    assert shortened("v2\u202e\n beta") == "v2 beta"
    assert (len(shortened("a" * 40)), len(shortened("日" * 40))) == (28, 14)


def test_long_names_that_differ_in_the_middle_are_told_apart(database):
    names = [f"ft:base-model-2026-07-18:{team}:support-assistant" for team in ("blue", "gold")]
    for name in names:
        surveying.logs(database, name, 0.2, count=10)
    parts = Comparison.of(Charts(Survey(database), as_rates=False), "bot_version", UNMASKED).parts
    assert [part.name for part in parts] == names
    assert len({shortened(part.label) for part in parts}) == 2
