from datetime import date

import pytest

from affreview.errors import ReviewError
from affreview.insights import rates
from affreview.insights.rates import Survey
from affreview.records import SIMULATED, TurnRef, Verdict
from affreview.review import sampling
from affreview.workspace import conversations, samples
from affreview.workspace.event_types import Answer, Finding
from affreview.workspace.filters import Filter
from affreview.workspace.session import Change, ReviewSession
from tests import surveying
from tests.support import chat, conversation_count, take


def misreads_in(database):
    return [
        TurnRef(each.row, turn.number)
        for each in conversations.load(database, range(1, conversation_count(database) + 1))
        for turn in each.turns
        if surveying.is_misread(turn)
    ]


def test_the_interval_holds_the_truth_and_the_misreads_left_unread(surveyed):
    whole, misreads = Survey(surveyed).whole, len(misreads_in(surveyed))
    assert whole.misread.low < misreads / 360 < whole.misread.high
    assert whole.misread.margin < 0.08
    _, low, high = whole.unread_misreads
    assert low <= misreads - whole.confirmed <= high
    assert whole.tagged(whole.survey.codebook.named("missed-emotion")) == whole.misread
    assert whole.degradation.value == pytest.approx(3 * whole.misread.value)
    assert "Reading them all would give about ±5" in rates.outlook(whole, 0.02)
    assert "All were reviewed blind" in rates.basis(whole)


def test_misreads_found_through_the_queue_do_not_raise_the_rate(database):
    surveying.logs(database, "v1", 0.15)
    sampling.draw(database, 150)
    surveying.answer(database, surveying.waiting(database)[:19])
    assert Survey(database).whole.misread is None
    assert "too few labels" in rates.headline(Survey(database).whole)

    surveying.answer(database, surveying.waiting(database)[:41])
    before = Survey(database).whole
    read = {turn.place for turn in before.reached}
    found = [place for place in misreads_in(database) if place not in read]
    surveying.answer(database, found, blind=False)
    after = Survey(database).whole
    assert after.confirmed > before.confirmed + 10
    assert (before.survey.ahead, after.survey.ahead > 5) == (0, True)
    assert after.misread.value == pytest.approx(before.misread.value, abs=0.02)
    assert after.unread_misreads[0] < before.unread_misreads[0]


def test_unsure_changed_and_unblinded_turns_are_owned_up_to(surveyed):
    before = Survey(surveyed).whole
    fine = [turn.place for turn in before.reached if turn.verdict is Verdict.FINE]
    surveying.answer(surveyed, fine[:6], verdict=Verdict.UNSURE)
    surveying.answer(surveyed, fine[6:9], blind=False)
    [grown] = conversations.load(surveyed, [next(row for row, n in fine[9:] if n == 3)])
    said = [message.text for message in grown.messages]
    take(surveyed, chat(grown.source_id, *said, ("assistant", "One more thing")))

    after = Survey(surveyed).whole
    assert after.labels == 143
    assert after.misread.low == pytest.approx(before.misread.low)
    assert after.misread.high > before.misread.high + 0.03
    assert "6 unsure and 1 skipped" in rates.basis(after)
    assert "3 of their verdicts may have been given with flags" in rates.basis(after)
    assert "settled first" in rates.outlook(after, 0.01)


def test_a_misread_without_a_tag_or_grade_widens_only_those(surveyed):
    before = Survey(surveyed).whole
    surveying.answer(surveyed, surveying.waiting(surveyed), verdict=Verdict.MISREAD)
    after, tag = Survey(surveyed).whole, before.survey.codebook.named
    assert after.misread.least == after.misread.most
    assert after.degradation.least < after.degradation.most
    assert after.tagged(tag("wrong-concern")).most > 0.04
    assert after.tagged(tag("repetitive")).most == 0


def test_bulk_tags_and_simulated_conversations_move_no_rate(surveyed):
    def figures():
        whole = Survey(surveyed).whole
        return whole.misread, whole.tagged(tag), whole.turns, whole.confirmed

    session = ReviewSession(surveyed, "lead", flags_visible=True)
    tag = session.codebook.named("missed-emotion")
    before, work = figures(), {}
    for each in conversations.load(surveyed, range(1, 41)):
        first, last = each.turns[0].id, each.turns[-1].id
        work[each.key] = [
            Finding(tag.id, 2, "lead", first, last, bulk=True).entry(),
            *(
                Answer(t.id, t.digest, "lead", Verdict.MISREAD, bulk=True).entry()
                for t in each.turns
            ),
        ]
    session.commit(Change(TurnRef(0, 0), ""), work)
    surveying.logs(surveyed, "lab", 1.0, count=3, source=f"{SIMULATED}ladder")
    surveying.answer(surveyed, [TurnRef(121, 1)])
    assert figures() == before


def test_new_logs_join_the_rate_once_their_own_sample_is_reviewed(surveyed):
    before = Survey(surveyed).whole.misread
    surveying.logs(surveyed, "v3", 1.0, count=120, day=20)
    whole = Survey(surveyed).whole
    assert (whole.misread, whole.unsampled) == (before, 360)
    assert "leaves out 360 replies" in rates.basis(whole)

    sampling.draw(surveyed, 30)
    surveying.answer(surveyed, surveying.waiting(surveyed)[:30])
    assert Survey(surveyed).whole.misread.value == pytest.approx((before.value + 1) / 2, abs=0.01)
    assert Survey(surveyed, Filter(since=date(2026, 11, 21))).whole.misread.value == 1


def test_turns_that_have_gone_leave_the_sample_and_its_population_alike(surveyed):
    before = Survey(surveyed, Filter(until=date(2026, 11, 10))).whole.misread
    surveyed.rows("DELETE FROM turns WHERE conversation > 60")
    whole = Survey(surveyed).whole
    assert whole.covered.turns == sum(samples.stratum_sizes(surveyed).values()) == 180
    assert whole.misread.value == pytest.approx(before.value, abs=0.03)


def test_a_rate_among_turns_picked_by_their_verdicts_is_refused(surveyed):
    with pytest.raises(ReviewError, match="would mislead"):
        Survey(surveyed, Filter(verdict=Verdict.MISREAD))
