"""What a large workspace for benchmarks needs made up: scores, vectors and review work."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np

from affreview.bundled import SAMPLE_LOGS
from affreview.importing.logs.reader import read_log
from affreview.importing.service import log_files
from affreview.importing.writer import ImportWriter, Tally
from affreview.inference import sentences
from affreview.inference.reading import OUTPUTS, VECTOR_WIDTH, Passage, Reading
from affreview.inference.worker import screener_hash
from affreview.insights import problems
from affreview.records import LoggedConversation, LoggedMessage, Role, Side, TurnRef, Verdict
from affreview.review import sampling
from affreview.scanning.service import scanner
from affreview.workspace import codebook, scores, state, vectors
from affreview.workspace.event_types import Finding
from affreview.workspace.filters import Filter
from affreview.workspace.session import Change, ReviewSession
from tests import surveying

TURNS_EACH = 5
SENTENCES_EACH = {Side.USER: 1, Side.REPLY: 3}
SENTENCE_LENGTH = 160  # characters
TAGS = "missed-emotion", "wrong-concern", "dismissive", "repetitive"
TOPICS, VECTORS_AT_ONCE, PROBLEMS = 2_000, 50_000, 20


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


def make_up_scores(database):
    """Scores of a real one's size: a tenth of turns misread, a tenth mixed, 1 in 200 at risk."""
    codebook.load(database)
    settle_stock(database)
    database.rows(
        """INSERT INTO scores BY NAME
           SELECT conversation, digest, ? AS scanner, 'scanned' AS status, mixed, misread, risk,
                  1 AS stress, mixed AS distress, risk AS stake,
                  list_filter([if(risk > 0.995, 'risk', NULL), if(misread > 0.9, 'misread', NULL),
                               if(mixed > 0.9, 'mixed', NULL)], lambda flag: flag IS NOT NULL)
                      AS flags,
                  ['joy', 'fear'] AS feelings,
                  map(['joy', 'fear'] || range(25)::VARCHAR[],
                      list_transform(range(27), lambda n: hash(digest, n) % 1000 / 1000))
                      AS emotions,
                  to_json([{flag: 'misread', signal: 'made-up', text: 'A made-up reason',
                            spans: [{message_id: id, start: 0, "end": 2}]}]) AS reasons,
                  json_array(json_array(id, 0, 2, 'joy')) AS phrases,
                  false AS asked_about_safety, false AS gave_resource,
                  false AS hopelessness_unexplored,
                  if(risk > 0.995, ['self-harm'], []) AS risk_kinds, risk > 0.998 AS risk_likely
           FROM (SELECT *, hash(digest, 1) % 10000 / 1e4 AS mixed,
                        hash(digest, 2) % 10000 / 1e4 AS misread,
                        hash(digest, 3) % 10000 / 1e4 AS risk FROM turns)""",
        [scanner()],
    )


def settle_stock(database):
    """Find the stock sentences and keep the made-up scores, which a scan would otherwise redo."""
    before = None
    while before != (before := database.value("SELECT count(*) FROM stock_sentences")):
        scores.discover_stock(database)
    database.rows("UPDATE scores SET scanner = $1 WHERE scanner != $1", [scanner()])


def made_up_vectors(count, seed):
    """Around topics that vary in few directions, with some 0.5 of cosine within a topic."""
    chance = np.random.default_rng(seed + 1)
    fading = np.arange(1, VECTOR_WIDTH + 1, dtype=np.float32) ** -0.35
    topics = np.random.default_rng(0).standard_normal((TOPICS, VECTOR_WIDTH), np.float32)
    own = chance.standard_normal((count, VECTOR_WIDTH), np.float32)
    floats = (topics[chance.integers(TOPICS, size=count)] + own) * fading
    return np.round(floats * 127 / abs(floats).max(1, keepdims=True)).astype(np.int8)


def recall(database, limit):
    """The share of the truly nearest turns that a search of users' words returns."""
    queries = made_up_vectors(10, seed=1)
    with database.stream("SELECT vector FROM readings") as batches:
        parts = (vectors.stacked(batch["vector"].to_pylist()) for batch in batches)
        cosines = np.concatenate([vectors.unit(part) @ vectors.unit(queries).T for part in parts])
    least = np.partition(cosines, -limit, axis=0)[-limit] - 1e-6
    found = (vectors.nearest(database, screener_hash(), query, limit) for query in queries)
    return np.mean(
        [hit.similarity >= at for hits, at in zip(found, least, strict=True) for hit in hits]
    )


def make_up_vectors(database):
    passage = Passage(0, 1, 50, b"\xec" * len(OUTPUTS))
    outputs = Reading((passage,), (passage,), (passage,)).pack()
    rows, digests = database.columns("SELECT conversation, digest FROM turns").values()
    for start in range(0, len(rows), VECTORS_AT_ONCE):
        part = slice(start, start + VECTORS_AT_ONCE)
        keys, count = digests[part], len(digests[part])
        made = made_up_vectors(count, seed=start)
        model, blobs = [screener_hash()] * count, [row.tobytes() for row in made]
        database.append_columns("readings", [keys, model, [outputs] * count, blobs])
        sketches = vectors.sketches_of(made).T.copy()
        database.append_columns("turn_vectors", [rows[part], keys, model, keys, *sketches])
        extents = [
            (at % 3 * SENTENCE_LENGTH, (at % 3 + 1) * SENTENCE_LENGTH) for at in range(count)
        ]
        packed = sentences.pack(extents, vectors.unit(made))
        size = sentences.SENTENCE.itemsize
        for side, each in SENTENCES_EACH.items():
            of_turns = [packed[size * at : size * (at + each)] for at in range(count)]
            about = [side.value] * count, [True] * count
            database.append_columns("sentence_vectors", [keys, model, *about, of_turns])


def make_up_review_work(database, verdicts):
    """Verdicts, a finding on a tenth of them, problems, and a random sample that has been read.

    The last conversation, which is the very long one, gets no findings.
    """
    database.rows(
        f"""INSERT INTO events
            SELECT uuid(), NULL, (SELECT id FROM workspace), 'earlier', now(), 1, true, 'verdict',
                   t.id, c.key, json_object('verdict', 'fine', 'degradation', 0,
                                            'implied', false, 'turn_digest', digest), NULL
            FROM turns t JOIN conversations c USING (conversation)
            WHERE conversation < {database.last_row():d}
            ORDER BY hash(digest) LIMIT {verdicts:d}"""
    )
    read = database.rows("SELECT conversation_key, subject FROM events ORDER BY subject")
    with database.writing():
        state.rebuild(database, list({key for key, _ in read}))

    sampling.draw(database)
    surveying.answer(database, surveying.waiting(database)[::5], verdict=Verdict.MISREAD)
    surveying.answer(database, surveying.waiting(database), verdict=Verdict.FINE)

    work = {
        key: [Finding(TAGS[n % len(TAGS)], 1 + n % 3, "qa", turn, turn, needed="Care").entry()]
        for n, (key, turn) in enumerate(read[::10])
    }
    ReviewSession(database, "qa", flags_visible=True).commit(Change(TurnRef(0, 0), ""), work)
    findings = problems.load_findings(database, Filter())
    for n in range(PROBLEMS):
        problem = problems.save(database, problems.Problem(name=f"Problem {n}"))
        problems.group(database, findings[n :: 2 * PROBLEMS], problem)
