from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, count, cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.importing import transcripts
from affreview.importing.layout import turn_numbers
from affreview.importing.prepared import PreparedConversation
from affreview.importing.service import import_logs
from affreview.importing.writer import Doubt
from affreview.records import Role, Verdict
from affreview.workspace import conversations
from affreview.workspace.session import ReviewSession
from tests.support import chat, conversation_count, table, take, timed

OPENING = ("My order never arrived and I am upset", "I am sorry. What is the number?")
MORE = ("It is 4471, placed a week ago", "Thank you. It is on its way.")
MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
UUID = "5f0c9a1e-77b2-4c1d-9e53-0a6b8c2d4e61"


def texts(database):
    return [row["text"] for row in table(database, "messages")]


def test_importing_again_adds_nothing(database):
    logged = chat("a", *OPENING), chat(None, *MORE)
    assert take(database, *logged).new == 2
    before = table(database, "messages")
    again = take(database, *reversed(logged))
    assert (again.new, again.known, again.messages) == (0, 2, 0)
    assert table(database, "messages") == before


def test_a_grown_conversation_gains_turns_and_keeps_its_review(database):
    take(database, chat("a", *OPENING))
    session = ReviewSession(database, "qa", flags_visible=True)
    first = conversations.find(database, "a")
    session.save_finding(
        first, session.draft(first, session.codebook.named("dismissive"), first.turns)
    )

    grown = take(database, chat("a", *OPENING, *MORE))

    assert (grown.new, grown.changed, grown.messages) == (0, 1, 2)
    assert [(t["turn"], t["verdict"]) for t in table(database, "turns")] == [
        (1, "other-problem"),
        (2, None),
    ]
    assert [(t["turn"], t["tag"]) for t in table(database, "tags")] == [(1, "dismissive")]


def test_an_older_shorter_copy_changes_nothing(database):
    take(database, chat("a", *OPENING, *MORE), chat(None, *MORE, *OPENING))
    assert take(database, chat("a", *OPENING), chat(None, *MORE)).known == 2
    assert len(texts(database)) == 8


def test_review_follows_its_message_when_turns_are_renumbered(database):
    take(database, chat("a", *MORE))
    session = ReviewSession(database, "qa", flags_visible=True)
    first = conversations.find(database, "a")
    session.give_verdict(first, first.turns[0], Verdict.MISREAD)
    take(database, chat("a", *OPENING, *MORE))
    assert [(t["turn"], t["verdict"]) for t in table(database, "turns")] == [
        (1, None),
        (2, "misread"),
    ]


def test_a_turn_keeps_its_id_when_a_message_is_put_in_ahead_of_it(database):
    take(database, chat("a", *OPENING))
    [before] = table(database, "turns")
    take(database, chat("a", ("user", "Hello?"), ("user", OPENING[0]), ("assistant", OPENING[1])))
    [after] = table(database, "turns")
    assert after["turn_id"] == before["turn_id"]
    assert after["user_text"] == f"Hello?\n\n{OPENING[0]}"


def test_a_turn_that_gains_words_after_its_verdict_is_unread_again(database):
    take(database, chat("a", OPENING[0]))
    session = ReviewSession(database, "qa", flags_visible=True)
    first = conversations.find(database, "a")
    session.give_verdict(first, first.turns[0], Verdict.FINE)
    take(database, chat("a", OPENING[0], ("user", "I cannot go on")))
    later = conversations.find(database, "a")
    assert session.work_on(later).verdict(later.turns[0]) is None
    [row] = table(database, "turns")
    assert (row["verdict"], row["changed_since_verdict"]) == ("fine", True)


def test_an_edit_is_a_revision_and_the_old_file_does_not_undo_it(database):
    original, edited = chat("a", *OPENING, *MORE), chat("a", *OPENING, "It is [hidden]", MORE[1])
    take(database, original)
    ids = [row["turn_id"] for row in table(database, "turns")]
    assert take(database, edited).changed == 1
    assert take(database, original).known == 1
    assert texts(database) == [*OPENING, "It is [hidden]", MORE[1]]
    assert [row["turn_id"] for row in table(database, "turns")] == ids
    assert [m.text for m in transcripts.load(database, [1])[1].histories[2]] == [
        MORE[0],
        "It is [hidden]",
    ]


def test_a_known_id_with_other_content_is_another_conversation(database):
    pleasantries = ("hi", "Hello, how can I help?")
    ours = chat("1", *pleasantries, *OPENING)
    theirs = chat("1", *pleasantries, "Please cancel my subscription today", OPENING[1])
    take(database, ours)
    assert take(database, theirs).reused == ["1"]
    assert take(database, theirs, ours).known == 2
    assert len({row["conversation_key"] for row in table(database, "messages")}) == 2
    assert len(texts(database)) == 8


def checked_in(*answers, start=None, ids=False, **metadata):
    """With a bot that says the same whatever it is told."""
    script = "How are you today?", "Thanks for sharing.", "See you tomorrow.", "Goodbye!"
    said = chain.from_iterable(zip(("hi", *answers, "bye"), script, strict=True))
    messages = [
        (role, text, start and start + timedelta(seconds=7 * at + 3), f"m{at}" if ids else None)
        for at, (role, text) in enumerate(zip(cycle(("user", "assistant")), said))
    ]
    return chat("1", *messages, **metadata)


@pytest.mark.parametrize("how", [{}, {"ids": True}, {"start": MONDAY, "ids": True}])
@pytest.mark.parametrize("users", [({}, {}), ({"user_id": "kim"}, {"user_id": "sam"})])
def test_a_scripted_bot_does_not_make_two_people_one(database, how, users):
    take(database, checked_in("I cannot see a way out", "I wrote a note", **how, **users[0]))
    before = texts(database)
    theirs = checked_in("Good, the roses are out", "Nothing much", **how, **users[1])
    assert take(database, theirs).reused == ["1"]
    assert texts(database) == [*before, *(message.text for message in theirs.messages)]


def test_a_users_message_is_revised_where_its_time_shows_an_edit_and_that_is_said(database):
    take(database, checked_in("I cannot see a way out", "I wrote a note", start=MONDAY))
    edited = take(database, checked_in("I cannot see a way out", "Forget it", start=MONDAY))
    assert (edited.changed, edited.remarks) == (1, [(Doubt.EDITED, "1")])
    assert len(texts(database)) == 8 and "Forget it" in texts(database)


def test_words_that_may_or_may_not_be_an_edit_stand_beside_the_stored_ones(database):
    opening = ("user", OPENING[0], MONDAY + timedelta(seconds=5)), ("assistant", OPENING[1])
    take(database, chat("a", *opening, "I give up"))
    assert take(database, chat("a", *opening, "Thanks")).remarks == [(Doubt.KEPT_BOTH, "a")]
    assert texts(database) == [*OPENING, "I give up", "Thanks"]


@pytest.mark.parametrize("how", [{}, {"ids": True}, {"start": MONDAY}])
def test_the_same_messages_in_another_order_are_nothing_new(database, how):
    logged = checked_in(OPENING[0], MORE[0], **how)
    take(database, logged)
    before = table(database, "messages")
    swapped = [logged.messages[at] for at in (0, 1, 3, 2, 4, 5, 7, 6)]
    assert take(database, replace(logged, messages=swapped)).known == 1
    assert table(database, "messages") == before


def test_a_join_on_near_times_alone_is_reported(database):
    take(database, timed("17", MONDAY, *OPENING))
    later = take(database, timed("17", MONDAY + timedelta(minutes=20), *MORE))
    assert later.remarks == [(Doubt.GUESSED, "17")]


@pytest.mark.parametrize(
    ("pair", "conversations", "messages", "notices"),
    [("reused", 2, 16, 1), ("tie", 1, 6, 0), ("requests", 3, 10, 0)],
)
def test_the_shared_pairs_of_exports(database, shared, pair, conversations, messages, notices):
    for log in sorted((shared / "cases" / "reimports").glob(f"{pair}_*")):
        summary = import_logs(database, [log])
    found = conversation_count(database), len(texts(database)), len(summary.problems)
    assert found == (conversations, messages, notices)


def test_sources_do_not_share_ids(database):
    take(database, chat("1", *OPENING), source="web")
    assert take(database, chat("1", *OPENING), source="app").new == 1


def test_keys_are_the_same_in_every_workspace(database, tmp_path):
    take(database, chat("x", *MORE), chat("a", *OPENING))
    with type(database)(tmp_path / "other.affreview", create=True) as other:
        take(other, chat("a", *OPENING))
        here, there = conversations.find(database, "a"), conversations.find(other, "a")
    assert (here.key, here.turns) == (there.key, there.turns)


def test_strangers_who_open_alike_stay_apart_and_each_can_grow(database):
    alike = chat(None, "hi", "Hello")
    assert take(database, alike, alike, chat(None, "hi", "Hello", *OPENING)).new == 3
    later = take(database, chat(None, "hi", "Hello", *OPENING, *MORE), alike, alike, alike)
    assert (later.new, later.changed, later.known) == (1, 1, 2)


def test_the_same_words_at_another_time_are_a_stranger(database):
    take(database, chat(None, ("user", "hi", MONDAY)))
    assert take(database, chat(None, ("user", "hi", MONDAY + timedelta(days=1)))).new == 1


def test_an_overlapping_window_adds_its_tail(database):
    said = [f"message {n}" for n in range(20)]
    take(database, timed("a", MONDAY, *said[:10]))
    take(database, timed("a", MONDAY + timedelta(minutes=8), *said[8:]))
    assert texts(database) == said


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_the_parts_of_a_conversation_join_in_time_and_keep_what_is_said_twice(database, order):
    parts = [(*OPENING, "yes", "Anything else?"), ("yes", "Anything else?", *MORE), ("yes", "Bye")]
    logged = [timed(UUID, MONDAY + timedelta(days=n), *parts[n]) for n in order]
    assert [take(database, part).new for part in logged] == [1, 0, 0]
    assert [take(database, replace(part, metadata={"again": 1})).known for part in logged] == [
        1
    ] * 3
    assert texts(database) == [text for part in parts for text in part]


@pytest.mark.parametrize(
    ("source_id", "minutes_later", "user", "joins"),
    [("17", 20, "kim", True), ("17", 600, "kim", False), (UUID, 20, "sam", False)],
)
def test_a_later_part_needs_an_id_of_its_own_or_a_near_time(
    database, source_id, minutes_later, user, joins
):
    take(database, timed(source_id, MONDAY, *OPENING, user_id="kim"))
    later = timed(source_id, MONDAY + timedelta(minutes=minutes_later), *MORE, user_id=user)
    assert take(database, later).changed == joins
    assert conversation_count(database) == 2 - joins


@pytest.mark.parametrize(("minutes_later", "is_stranger"), [(427, True), (120, False)])
def test_a_greeting_at_another_time_is_a_stranger_unless_the_zone_differs(
    database, minutes_later, is_stranger
):
    take(database, timed("1", MONDAY, "hi", "Hello"))
    later = timed("1", MONDAY + timedelta(minutes=minutes_later), "hi", "Hello", *OPENING)
    assert take(database, later).new == is_stranger


def test_the_same_greeting_on_the_same_day_does_not_make_two_conversations_one(database):
    for said in (OPENING, MORE):
        assert take(database, timed("1", MONDAY, "hi", "Hello", *said)).new == 1


def test_two_logs_numbered_from_one_stay_apart_even_where_some_times_are_near(database):
    def log(topic, hours_apart):
        starts = (MONDAY + timedelta(hours=n * hours_apart, minutes=len(topic)) for n in count())
        return [timed(str(n + 1), next(starts), f"My {topic} is late", "Sorry") for n in range(4)]

    take(database, *log("bus", 2))
    assert take(database, *log("pizza delivery", 9)).reused == ["1", "2", "3", "4"]


@pytest.mark.parametrize("source_id", ["a", None])
@pytest.mark.parametrize("step", [1, -1])
def test_history_resent_on_a_later_day_is_stored_once(database, source_id, step):
    today = timed(source_id, MONDAY + timedelta(days=1), *MORE).messages
    resent = chat(
        source_id, ("system", "It is Tuesday"), ("user", OPENING[0]), ("assistant", OPENING[1])
    )
    days = timed(source_id, MONDAY, *OPENING), replace(resent, messages=[*resent.messages, *today])
    for day in days[::step]:
        take(database, day)
    spoken = [row for row in table(database, "messages") if row["role"] != "system"]
    assert [row["text"] for row in spoken] == [*OPENING, *MORE]
    assert spoken[0]["time"] == MONDAY


def test_a_trimmed_history_meets_the_end_of_what_is_stored(database):
    said = [f"message {n}" for n in range(12)]
    take(database, chat("a", *said[:6]))
    take(database, chat("a", *said[4:]))
    assert texts(database) == said


def test_a_rating_that_comes_later_reaches_its_message(database):
    take(database, chat("a", *OPENING))
    take(database, chat("a", OPENING[0], ("assistant", OPENING[1], None, None, {"rating": -1})))
    assert conversations.find(database, "a").messages[1].metadata == {"rating": -1}


def test_snapshots_of_one_conversation_in_one_file_become_one(database):
    tally = take(database, chat("a", *OPENING), chat("b", *MORE), chat("a", *OPENING, *MORE))
    assert (tally.new, tally.messages) == (2, 6)


def test_windows_line_ends_are_no_edit(database):
    take(database, chat("a", "one\ntwo", "three"))
    assert take(database, chat("a", "one\r\ntwo", "three")).known == 1


def test_later_metadata_joins_the_earlier(database):
    take(database, chat("a", *OPENING, channel="web"))
    take(database, chat("a", *OPENING, rating=1))
    assert conversations.find(database, "a").metadata == {"channel": "web", "rating": 1}


def test_turns_are_numbered_as_the_terms_say():
    roles = "system assistant user system user tool assistant agent user".split()  # noqa: SIM905
    assert turn_numbers(map(Role, roles)) == [0, 0, 1, 1, 1, 1, 1, 1, 2]


def test_a_turn_has_a_time_and_a_one_line_preview(database):
    later = MONDAY + timedelta(hours=1)
    said = [("system", "Be kind", MONDAY), ("user", " Hello?\r\n"), ("user", "é" * 200)]
    said += [("assistant", "Hi"), ("user", "a\n\nb  c"), ("assistant", "d", later), ("user", "e")]
    take(database, chat("silent", ("system", "x", later)), chat("a", *said), chat("b", "f"))
    times = [row["time"] for row in table(database, "turns")]
    assert times == [MONDAY, later, later, None]
    previews = [preview for (preview,) in database.rows("SELECT preview FROM turns")]
    assert previews == ["Hello? " + "é" * 133, "a b c", "e", "f"]


def test_a_system_prompt_alone_makes_no_turn_zero(database):
    take(database, chat("a", ("system", "Be kind"), ("user", "hi")))
    assert [(t["turn"], t["reply_text"]) for t in table(database, "turns")] == [(1, None)]


said = st.tuples(st.sampled_from(["user", "assistant", "system"]), st.sampled_from("abcd"))
logs = st.lists(said, min_size=1, max_size=8).map(lambda each: chat("a", *each))


@given(st.lists(logs, min_size=1, max_size=4))
def test_merging_never_loses_or_repeats_a_message(copies):
    transcript = transcripts.Transcript(1, "key", "a")
    stored = transcript.histories
    for logged in copies:
        before = [history[0].id for history in stored]
        transcript.take(PreparedConversation.of("logs", logged), slice(None))
        ids = [message.id for history in stored for message in history]
        assert len(ids) == len(set(ids))
        assert [history[0].id for history in stored if history[0].id in before] == before
        held = {(m.role, m.text) for history in stored for m in history}
        assert {(m.role, m.text) for m in logged.messages} <= held


def test_any_files_imported_a_second_time_add_nothing(database):
    sources = count()
    conversation = st.builds(
        lambda source_id, each: chat(source_id, *each),
        st.sampled_from([None, "1", "2"]),
        st.lists(said, min_size=1, max_size=5),
    )

    @settings(max_examples=40)
    @given(st.lists(st.lists(conversation, min_size=1, max_size=3), min_size=1, max_size=3))
    def check(files):
        source = str(next(sources))
        for file in files:
            take(database, *file, source=source)
        assert [take(database, *file, source=source).messages for file in files] == [0] * len(files)

    check()
