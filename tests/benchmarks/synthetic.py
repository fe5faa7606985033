"""Large workspaces for benchmarks: seeded draws from the sample logs, with made-up scores."""

import random
from datetime import UTC, datetime, timedelta

from affreview.bundled import SAMPLE_LOGS
from affreview.importing.logs.reader import read_log
from affreview.importing.service import log_files
from affreview.importing.writer import ImportWriter, Tally
from affreview.inference.worker import screener_hash
from affreview.records import LoggedConversation, LoggedMessage, Role
from affreview.scanning.service import scanner
from affreview.workspace import codebook, state

TURNS_EACH = 5


def sample_texts():
    """What is said in the sample logs, by role."""
    samples = [r for path in log_files([SAMPLE_LOGS]) for r in read_log(path)]
    said = [m for r in samples if isinstance(r, LoggedConversation) for m in r.messages]
    return {role: [m.text for m in said if m.role is role] for role in (Role.USER, Role.ASSISTANT)}


def conversations(count, seed=0):
    """Each user message has a number in it, so that the screener has to read every turn."""
    users, replies = sample_texts().values()
    chance = random.Random(seed)
    for number in range(count):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        messages = []
        for _ in range(TURNS_EACH):
            messages.append(LoggedMessage(Role.USER, f"{chance.choice(users)} {number}", time))
            messages.append(LoggedMessage(Role.ASSISTANT, chance.choice(replies), time))
        yield LoggedConversation(str(number), messages, {"bot": f"v{number % 3}", "user": number})


def fill(database, count):
    intake = ImportWriter(database, "synthetic", Tally())
    source = conversations(count)
    while batch := [conversation for _, conversation in zip(range(2_000), source, strict=False)]:
        intake.store(batch)


def make_up_scores(database, verdicts):
    """Scores and readings of a real one's size for every turn, and some earlier verdicts."""
    codebook.load(database)
    database.rows(
        """INSERT INTO scores
           SELECT conversation, digest, ?, 'scanned', mixed, misread, risk, 1, mixed, risk,
                  list_filter([if(risk > 0.995, 'risk', NULL), if(misread > 0.9, 'misread', NULL),
                               if(mixed > 0.9, 'mixed', NULL)], lambda flag: flag IS NOT NULL),
                  ['joy', 'fear'],
                  map(['joy', 'fear'] || range(25)::VARCHAR[],
                      list_transform(range(27), lambda n: hash(digest, n) % 1000 / 1000)),
                  to_json([{flag: 'misread', signal: 'made-up', text: 'A made-up reason',
                            spans: [{message_id: id, start: 0, "end": 2}]}]),
                  json_array(json_array(id, 0, 2, 'joy')), false, false, false, [], false
           FROM (SELECT *, hash(digest, 1) % 10000 / 1e4 AS mixed,
                        hash(digest, 2) % 10000 / 1e4 AS misread,
                        hash(digest, 3) % 10000 / 1e4 AS risk FROM turns)""",
        [scanner()],
    )
    database.rows(
        """INSERT INTO readings
           SELECT digest, ?, unhex(repeat(sha256(id), 6)), unhex(repeat(sha256(id), 12))
           FROM turns""",
        [screener_hash()],
    )
    database.rows(
        f"""INSERT INTO events
            SELECT uuid(), NULL, (SELECT id FROM workspace), 'earlier', now(), 1, true, 'verdict',
                   t.id, c.key, json_object('verdict', 'fine', 'degradation', 0,
                                            'implied', false, 'turn_digest', digest), NULL
            FROM turns t JOIN conversations c USING (conversation)
            ORDER BY hash(digest) LIMIT {verdicts:d}"""
    )
    with database.writing():
        state.rebuild(
            database,
            [key for (key,) in database.rows("SELECT DISTINCT conversation_key FROM events")],
        )
