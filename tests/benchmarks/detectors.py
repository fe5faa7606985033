"""How well detectors find model-labelled behaviours in real logs, against a phrase search.

    python -m tests.benchmarks.detectors DATA_FOLDER [--work FOLDER] [--only dev] [--exchange]

A simulated reviewer answers the top of the preview 30 times, within half of the conversations, and
the detector is measured on the other half. Every figure is a mean over the same ten random halves.
With `--search`, it searches for a description of each behaviour instead.
"""

import argparse
import hashlib
import json
import tempfile
import tomllib
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np

from affreview.detectors import whole_replies
from affreview.detectors.lessons import Lesson
from affreview.detectors.scoring import Scorer
from affreview.importing.service import import_logs
from affreview.jobs import JobContext
from affreview.learning.service import read_replies
from affreview.records import Side
from affreview.scanning.service import scan
from affreview.search.searching import Searcher
from affreview.stats.metrics import auc
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector
from affreview.workspace.phrases import WordSearch

LABELS = tomllib.loads(Path(__file__).with_name("behaviours.toml").read_text("utf-8"))
ANSWERS, HALVES, TOP = 30, 10, 10
COLUMNS = "Phrase search", "3 examples", "Examples and phrases", "3 examples, 30 answers"


def short_hash(conversation_id):
    return hashlib.sha256(str(conversation_id).encode()).hexdigest()[:8]


def scanned(data, name, work, *, exchange):
    wanted, log = set(LABELS["conversations"][name].split()), work / f"{name}.jsonl"
    rows = map(json.loads, (data / name / f"{name}.jsonl").read_text("utf-8").splitlines())
    kept = ({"id": short_hash(row["id"]), "messages": row["messages"]} for row in rows)
    log.write_text("".join(json.dumps(row) + "\n" for row in kept if row["id"] in wanted))
    database = Database(work / f"{name}{'-exchange' * exchange}.affreview", create=True)
    import_logs(database, [log])
    scan(database)
    whole_replies.read(database, JobContext())
    if exchange and not read_replies(database, JobContext()).total:
        assert database.rows("FROM exchange_vectors LIMIT 1"), "Download the exchange model."
    return database


def f1(truth, fired):
    return 2 * (truth & fired).sum() / (truth.sum() + fired.sum())


def search(database, behaviour):
    """Return the share of matches among the first hits for the query's words, and for all of it."""
    side, query = Side(behaviour["side"]), behaviour["query"]
    names = dict(database.rows("SELECT conversation, source_id FROM conversations"))
    with Searcher(database) as searcher:
        found = searcher.find(query.split(" ", 1)[1], TOP, side), searcher.find(query, TOP)
    turns = (
        [f"{names[hit.place.conversation]}:{hit.place.turn}" for hit in hits] for hits in found
    )
    return [np.isin(each, behaviour["matches"].split()).mean() for each in turns]


def measure(database, scorer, behaviour):
    """Return the turns, the matches, and the AUC and F1 of each of `COLUMNS`."""
    side, phrases = Side(behaviour["side"]), tuple(behaviour["phrases"])
    examples = Detector("examples", side, examples=tuple(behaviour["examples"]))
    untaught = scorer.score(examples, [])
    both = scorer.score(Detector("both", side, phrases, examples.examples), [])
    index = untaught.side_index
    said = database.rows(
        """SELECT digest, any_value(c.source_id || ':' || turn), bool_or(regexp_matches(text, ?))
           FROM turns JOIN conversations c USING (conversation)
           JOIN messages USING (conversation, turn)
           WHERE turn > 0 AND role = ? GROUP BY digest""",
        [WordSearch(side, [each.rstrip("*") for each in phrases]).pattern, side.role.value],
    )
    matches = set(behaviour["matches"].split())
    labelled = index.mask_of([digest for digest, _, _ in said])
    truth = index.mask_of([digest for digest, turn, _ in said if turn in matches])
    searched = index.mask_of([digest for digest, _, found in said if found])
    assert truth.sum() == len(matches)

    figures, rows = [], np.unique(index.conversations)
    for seed in range(HALVES):
        half = np.random.default_rng(seed).permutation(rows)[: len(rows) // 2]
        may_answer = labelled & np.isin(index.conversations, half)
        tested = labelled & ~may_answer
        if not truth[tested].any():
            continue
        taught, lessons = untaught, []
        for _ in range(ANSWERS):
            top = np.where(may_answer, taught.scores, -1).argmax()
            may_answer[top] = False
            lessons.append(Lesson(int(index.digests[top]), bool(truth[top])))
            taught = scorer.score(examples, lessons)
        ways = [
            (searched * 1.0, searched),
            *((r.scores, r.fired) for r in (untaught, both, taught)),
        ]
        figures.append(
            [[auc(truth[tested], s[tested]), f1(truth[tested], f[tested])] for s, f in ways]
        )
    return int(labelled.sum()), len(matches), np.mean(figures, axis=0)


def cells(figures):
    return " | ".join(f"{area:.2f} ({harmonic:.2f})" for area, harmonic in figures)


def report_detectors(behaviours, open_logs):
    print(f"| Behaviour | Logs, side | Matches | {' | '.join(COLUMNS)} |")
    found = []
    for name, behaviour in behaviours.items():
        with Scorer(database := open_logs(behaviour["logs"])) as scorer:
            turns, matches, figures = measure(database, scorer, behaviour)
        found.append(figures)
        about = f"{name} | `{behaviour['logs']}`, {behaviour['side']} | {matches} of {turns}"
        print(f"| {about} | {cells(figures)} |", flush=True)
    print(f"| **Mean** | | | {cells(np.mean(found, axis=0))} |")


def report_searches(behaviours, open_logs):
    print(f"| Query | Matches in the first {TOP}, by its words alone | As a description |")
    found = {each["query"]: search(open_logs(each["logs"]), each) for each in behaviours.values()}
    for name, shares in (*found.items(), ("**Mean**", np.mean(list(found.values()), axis=0))):
        print(f"| {name} | {shares[0]:.2f} | {shares[1]:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="Keep the scanned workspaces here.")
    parser.add_argument("--only", choices=["dev", "held-out"])
    parser.add_argument("--exchange", action="store_true", help="Use the exchange model too.")
    parser.add_argument("--search", action="store_true", help="Measure search by description.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        work = options.work or Path(temporary)

        @cache
        def open_logs(name):
            return stack.enter_context(scanned(options.data, name, work, exchange=options.exchange))

        for split in [options.only] if options.only else ["dev", "held-out"]:
            print(f"\n{split}\n")
            chosen = {n: each for n, each in LABELS["behaviours"].items() if each["split"] == split}
            (report_searches if options.search else report_detectors)(chosen, open_logs)


if __name__ == "__main__":
    main()
