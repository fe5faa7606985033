from dataclasses import replace

import pytest

from affreview.errors import ReviewError
from affreview.records import Flag, Span, Verdict
from affreview.workspace.session import ReviewSession
from tests.support import score, table


def verdicts(database):
    return [row["verdict"] for row in table(database, "turns")]


def test_tags_imply_a_verdict_that_goes_when_they_do(database, session, conversation, add):
    fit = add("dismissive", 1)
    assert verdicts(database)[0] == "other-problem"
    reading = add("missed-emotion", 1)
    assert verdicts(database)[0] == "misread"
    session.remove_finding(conversation, reading)
    assert verdicts(database)[0] == "other-problem"
    session.remove_finding(conversation, fit)
    assert verdicts(database)[0] is None


def test_a_given_verdict_stays_unless_a_tag_contradicts_it(database, session, conversation, add):
    first, second, _ = conversation.turns
    session.give_verdict(conversation, first, Verdict.MISREAD, 3)
    session.give_verdict(conversation, second, Verdict.FINE)
    add("dismissive", 1, 2)
    rows = table(database, "turns")
    assert [(r["verdict"], r["degradation"]) for r in rows[:2]] == [
        ("misread", 3),
        ("other-problem", None),
    ]


def test_fine_is_refused_over_ones_own_findings(database, session, conversation, add):
    add("missed-emotion", 1)
    with pytest.raises(ReviewError, match="Take them off"):
        session.give_verdict(conversation, conversation.turns[0], Verdict.FINE)
    assert len(table(database, "tags")) == 1


def test_a_run_and_a_conversation_are_each_one_finding(database, add):
    add("repetitive", 2, 3)
    add("inconsistent-guidance")
    assert [(r["turn"], r["last_turn"]) for r in table(database, "tags")] == [(None, None), (2, 3)]
    assert verdicts(database) == [None, "other-problem", "other-problem"]


def test_shortening_a_run_frees_the_turn_it_left(database, session, conversation, add):
    run = add("repetitive", 2, 3)
    session.save_finding(conversation, replace(run, last_turn_id=run.turn_id))
    assert verdicts(database) == [None, "other-problem", None]


def test_spans_count_code_points_and_keep_their_words(database, conversation, add):
    user = conversation.messages[0].id
    add("missed-emotion", 1, spans=[Span(user, 2, 3), Span(user, 16, 19)])
    assert table(database, "tags")[0]["quote"] == "😀 … sad"
    with pytest.raises(ReviewError, match="not in this conversation"):
        add("dismissive", 1, spans=[Span(user, 16, 99)])


def test_undo_and_redo_walk_every_state_and_only_add_events(database, session, conversation, add):
    def state():
        rows = table(database, "tags") + table(database, "turns")
        return [{name: value for name, value in row.items() if name != "time"} for row in rows]

    first = conversation.turns[0]
    states = [state()]
    for act in (
        lambda: session.give_verdict(conversation, first, Verdict.FINE),
        lambda: add("missed-emotion", 1),
        lambda: session.save_finding(
            conversation, replace(session.work_on(conversation).findings[0], note="why", severity=3)
        ),
        lambda: session.correct(conversation, first, ["joy", "sadness"], 1),
        lambda: session.mark_rest_fine(conversation, first),
        lambda: session.remove_finding(conversation, session.work_on(conversation).findings[0]),
    ):
        act()
        states.append(state())
        assert states[-1] != states[-2]
    events = set(database.rows("FROM events"))

    for expected in reversed(states[:-1]):
        assert session.undo()
        assert state() == expected
    assert session.undo() is None
    for expected in states[1:]:
        assert session.redo()
        assert state() == expected
    assert events < set(database.rows("FROM events"))


def test_an_event_records_its_circumstances_and_no_words(database, session, conversation, add):
    finding = add("dismissive", 1, spans=[Span(conversation.messages[0].id, 7, 11)])
    session.save_finding(conversation, replace(finding, note="private"))
    first, second = database.rows(
        """SELECT id, supersedes, origin = (SELECT id FROM workspace), reviewer, codebook_version,
                  flags_visible, body FROM events WHERE kind = 'finding' ORDER BY time"""
    )
    assert second[1:6] == (first[0], True, "qa", 1, True)
    assert "private" not in second[6] and "glad" not in second[6]


def test_reviewers_never_overwrite_each_other(database, session, conversation, add):
    finding = add("missed-emotion", 1)
    colleague = ReviewSession(database, "lead", flags_visible=True)
    colleague.give_verdict(conversation, conversation.turns[0], Verdict.FINE)
    with pytest.raises(ReviewError, match="Only qa"):
        colleague.remove_finding(conversation, finding)
    answers = session.work_on(conversation).answers
    assert [(a.reviewer, a.verdict) for a in answers] == [("qa", "misread"), ("lead", "fine")]


def test_the_rest_is_fine_but_for_risk_out_of_sight(database, session, conversation):
    score(database, "a", {"flags": [Flag.RISK]}, {}, {"flags": [Flag.RISK]})
    session.mark_rest_fine(conversation, conversation.turns[0])
    assert verdicts(database) == ["fine", "fine", None]


def test_what_cannot_be_a_finding_is_refused(database, session, conversation, add):
    given = add("dismissive", 1)
    with pytest.raises(ReviewError, match="already"):
        add("dismissive", 1)
    with pytest.raises(ReviewError, match="needs a note"):
        add("other", 1)
    with pytest.raises(ReviewError, match="Severity"):
        session.save_finding(conversation, replace(given, severity=4))
    with pytest.raises(ReviewError, match="needs a name"):
        ReviewSession(database, " ", flags_visible=None)
    assert len(table(database, "tags")) == 1
