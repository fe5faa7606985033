"""Conversations with a scripted bot, cut into overlapping daily exports, in any order."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

import pytest

from affreview.importing.logs.reader import read_log
from affreview.records import LoggedConversation
from tests.support import chat, take

START = datetime(2026, 3, 2, tzinfo=UTC)
DAY = timedelta(days=1)
DAYS = 3
SCRIPT = (
    "Hello, how are you today?",
    "Thanks for sharing.",
    "Anything else?",
    "Thanks for sharing.",
)
STOCK = ("yes", "no", "thanks", "I would like to do my check-in")
SEEDS = range(2)


@dataclass
class Person:
    name: str
    chat_id: str
    said: list  # role, text and time


def people(chance, count):
    """Each opens like the others, and sooner or later says something that nobody else does."""
    made = []
    for number in range(count):
        name, size = f"person{number}", chance.randint(2, len(SCRIPT))
        asked = [chance.choice(("hi", STOCK[-1])), *chance.choices(STOCK, k=size - 1)]
        for at in {chance.randrange(1, size), chance.randrange(1, size)}:
            asked[at] = f"Worry {at} of {name}, who is tired"
        # Many begin just before midnight, so that an export cuts them.
        time = START + chance.randint(1, DAYS) * DAY - timedelta(seconds=chance.uniform(1, 3000))
        said = []
        for question, reply in zip(asked, SCRIPT, strict=False):
            said += ("user", question, time), ("assistant", reply, time + timedelta(seconds=2))
            time += timedelta(seconds=chance.uniform(5, 1500))
        made.append(Person(name, str(chance.randint(1, 2)), said))
    return made


def periods(chance):
    """What each export covers, in the order of importing. Some reach into the day before."""
    back = [timedelta(minutes=chance.choice((0, 20, 40, 1500))) for _ in range(DAYS + 1)]
    covered = [(START + day * DAY - back[day], START + (day + 1) * DAY) for day in range(DAYS + 1)]
    return chance.sample(covered, len(covered))


def stored(database, source):
    found = defaultdict(list)
    for row, text in database.rows(
        """SELECT conversation, text FROM messages JOIN conversations USING (conversation)
           WHERE source = ? AND NOT superseded ORDER BY conversation, position""",
        [source],
    ):
        found[row].append(text)
    return sorted(found.values())


def check(found, everyone, *, has_notice, may_mix=False):
    """Returns whether they came back exactly."""
    expected = sorted([text for _, text, _ in person.said] for person in everyone)
    worries = {text for said in expected for text in said if text.startswith("Worry")}
    assert worries <= {text for said in found for text in said}
    owners = [{text.split()[3] for text in said if text in worries} for said in found]
    assert may_mix or max(map(len, owners)) == 1
    assert has_notice or found == expected
    return found == expected


def export(person, period, *, is_cut, ids, times, users):
    """A conversation is exported if it was active then: whole so far, or only that stretch."""
    start, end = period
    if not any(start <= time < end for *_, time in person.said):
        return None
    said = [
        (role, text, time if times else None, f"m{at}" if ids else None)
        for at, (role, text, time) in enumerate(person.said)
        if time < end and (start <= time or not is_cut)
    ]
    return chat(person.chat_id, *said, **({"user_id": person.name} if users else {}))


@pytest.mark.parametrize(("is_cut", "times", "users"), list(product((False, True), repeat=3)))
def test_exports_with_reused_ids_come_back_exactly_or_with_a_notice(database, is_cut, times, users):
    for seed, ids in product(SEEDS, (False, True)):
        source = f"{seed} {is_cut} {ids} {times} {users}"
        chance = Random(source)
        everyone, remarks = people(chance, 5), []
        for period in periods(chance):
            logged = (
                export(person, period, is_cut=is_cut, ids=ids, times=times, users=users)
                for person in chance.sample(everyone, len(everyone))
            )
            remarks += take(database, *filter(None, logged), source=source).remarks
        # That an id was reused is no excuse for a wrong result, where the export says enough.
        is_enough = (times and users) if is_cut else (times or users)
        is_guessed = any(doubt == "guessed" for doubt, _ in remarks)
        found, may_mix = stored(database, source), is_guessed and not (is_enough or users)
        check(found, everyone, has_notice=remarks and not is_enough, may_mix=may_mix)


def calls(person, style):
    for at in range(0, len(person.said), 2):
        first = {"trimmed": max(0, at - 2), "chained": at}.get(style, 0)
        sent = [{"role": role, "content": text} for role, text, _ in person.said[first : at + 1]]
        reply = {"role": "assistant", "content": person.said[at + 1][1]}
        record = {"request": {"model": "m", "messages": sent}}
        record["response"] = {"choices": [{"message": reply}]}
        if style != "ids only":
            record["timestamp"] = person.said[at][2].isoformat()
        if style != "times only":
            record["response"]["id"] = f"resp_{person.name}_{at}"
        if style == "chained" and at:
            record["request"]["previous_response_id"] = f"resp_{person.name}_{at - 2}"
        if style == "session":
            record["session_id"] = f"session-{person.name}-5f0c9a1e"
        yield person.said[at][2], record


@pytest.mark.parametrize(
    "style", ["whole", "ids only", "times only", "session", "chained", "trimmed"]
)
def test_overlapping_request_logs_give_each_call_once(database, tmp_path, style):
    for seed in SEEDS:
        source = f"{seed} {style}"
        chance = Random(source)
        everyone, notices = people(chance, 6), []
        made = sorted(
            (call for person in everyone for call in calls(person, style)), key=lambda c: c[0]
        )
        is_in_order = seed % 2
        for start, end in sorted(periods(chance), key=max) if is_in_order else periods(chance):
            if records := [record for time, record in made if start <= time < end]:
                (log := tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, records)))
                read = list(read_log(log))
                logged = [each for each in read if isinstance(each, LoggedConversation)]
                notices += [each for each in read if each not in logged]
                notices += take(database, *logged, source=source).remarks
        is_trimmed = style == "trimmed"
        has_notice = notices and style != "session" and (is_trimmed or not is_in_order)
        check(
            stored(database, source),
            everyone,
            has_notice=has_notice,
            may_mix=is_trimmed and notices,
        )
        kept = database.rows(
            """SELECT m.source_id, time FROM messages m JOIN conversations USING (conversation)
               WHERE source = ? AND role = 'assistant'
                 AND (m.source_id IS NOT NULL OR time IS NOT NULL)""",
            [source],
        )
        assert list(Counter(kept).values()) == [1] * len(made)
