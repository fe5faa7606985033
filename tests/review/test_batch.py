from collections import Counter
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from affreview.records import Flag, ScanStatus, TurnRef, Verdict
from affreview.review import batch
from affreview.workspace import conversations
from affreview.workspace.listing import Candidate
from tests.support import chat, score, take


def flagged(database, name, flag, value, stake=0.5):
    take(database, chat(name, f"question {name}", "answer"))
    score(database, name, {"flags": [flag], flag.value: value, "stake": stake})


def names(database, today):
    rows = [place.conversation for place in today.places]
    labels = {each.row: each.label for each in conversations.load(database, rows)}
    return [labels[row] for row in rows]


def test_a_batch_fits_the_time_with_a_share_for_each_flag(database):
    for flag in Flag:
        for n in range(8):
            flagged(database, f"{flag}{n}", flag, 0.5 + n / 20)
    assert names(database, batch.todays(database, "qa", minutes=5)) == [
        *(f"risk{n}" for n in (7, 6, 5, 4)),
        *(f"misread{n}" for n in (7, 6, 5, 4, 3)),
        "mixed7",
    ]


def unscreened(database, name, status=ScanStatus.OTHER_LANGUAGE):
    take(database, chat(name, f"pregunta {name}", "respuesta"))
    score(database, name, {"status": status, "misread": None})


def test_unscreened_turns_have_a_share_of_a_full_batch_and_any_room_in_another(database, session):
    unscreened(database, "failed", ScanStatus.FAILED)
    for n in range(3):
        unscreened(database, f"other{n}")
    flagged(database, "risk", Flag.RISK, 0.9)
    for n in range(8):
        flagged(database, f"misread{n}", Flag.MISREAD, 0.9 - n / 20)
    first = names(database, batch.todays(database, "qa", minutes=5))
    assert first == ["risk", "other2", "other1", *(f"misread{n}" for n in range(7))]

    for name in first[:3]:
        conversation = conversations.find(database, name)
        session.give_verdict(conversation, conversation.turns[0], Verdict.FINE)
    assert names(database, batch.todays(database, "qa")) == first
    assert names(database, batch.todays(database, "qa", another=True))[:2] == ["other0", "failed"]


def test_an_unscreened_turn_does_not_take_the_only_place_from_risk(database):
    unscreened(database, "other")
    flagged(database, "risk", Flag.RISK, 0.9)
    assert names(database, batch.todays(database, "qa", minutes=0.5)) == ["risk"]


def test_misreads_with_more_feeling_at_stake_come_first(database):
    flagged(database, "cold", Flag.MISREAD, 0.9, stake=0.0)
    flagged(database, "hurt", Flag.MISREAD, 0.6, stake=1.0)
    assert names(database, batch.todays(database, "qa")) == ["hurt", "cold"]


def test_a_batch_ends_and_the_next_one_holds_the_rest(database, session):
    for n in range(3):
        flagged(database, f"m{n}", Flag.MISREAD, 0.9 - n / 10)
    first = batch.todays(database, "qa", minutes=1)
    for name in names(database, first):
        conversation = conversations.find(database, name)
        session.give_verdict(conversation, conversation.turns[0], Verdict.FINE)
    assert names(database, batch.todays(database, "qa")) == ["m0", "m1"]
    assert names(database, batch.todays(database, "qa", another=True)) == ["m2"]
    tomorrow = batch.todays(database, "qa", today=date(2099, 1, 1))
    assert (names(database, tomorrow), tomorrow.minutes) == (["m2"], 1)


def test_later_finds_enter_without_moving_the_current_conversation(database):
    flagged(database, "weak", Flag.MISREAD, 0.5)
    flagged(database, "weaker", Flag.MISREAD, 0.4)
    current = batch.todays(database, "qa", minutes=1).places[0].conversation
    flagged(database, "urgent", Flag.RISK, 0.9)
    assert names(database, batch.todays(database, "qa", current=current)) == ["weak", "urgent"]


def test_the_pace_is_the_reviewers_own_without_their_breaks(database, session, conversation):
    assert batch.pace(database, "qa") == 30
    for _ in range(40):
        session.give_verdict(conversation, conversation.turns[0], Verdict.FINE)
    database.rows(
        "UPDATE events SET time = to_timestamp(rowid * 15 + rowid // 20 * 3600)::TIMESTAMP"
    )
    assert batch.pace(database, "qa") == 15


places = st.lists(st.builds(TurnRef, st.integers(1, 9), st.integers(1, 4)), unique=True)


@given(st.integers(1, 30), st.fixed_dictionaries(dict.fromkeys(Flag, places)))
def test_a_batch_is_full_distinct_and_grouped(size, by_flag):
    ranked = {flag: [Candidate(str(p), p) for p in each] for flag, each in by_flag.items()}
    chosen = [c.place for c in batch.by_conversation(batch.fill(size, [], [], ranked))]
    assert len(set(chosen)) == len(chosen) == min(size, len(set().union(*by_flag.values())))
    assert set(by_flag[Flag.RISK][: max(1, int(size * 0.4))]) <= set(chosen)
    rows = [place.conversation for place in chosen]
    for row, turns in Counter(rows).items():
        group = chosen[rows.index(row) :][:turns]
        assert group == sorted(place for place in chosen if place.conversation == row)
