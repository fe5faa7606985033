"""Measures the screener on the test splits, through the worker and scoring that a scan uses.

    python tests/benchmarks/quality.py DATA_FOLDER

Nothing may be chosen by looking at these figures: that is what the dev data is for.
"""

import json
from pathlib import Path

import click
import numpy as np

from affreview.models import files
from affreview.models.reading import Exchange
from affreview.models.worker import ScreenerWorker
from affreview.records import Flag, Role
from affreview.scan.assess import assess
from affreview.scan.calibration import Calibration
from affreview.scan.signals.risk import RISK_PHRASE
from affreview.stats.metrics import auc, bootstrap, macro_f1
from affreview.training import corpora
from affreview.training.calibrate import LABELS, emotion_table
from affreview.training.corpora import Line, csv_rows
from affreview.training.lessons import is_mixed
from affreview.training.trials import alone, read_all, trial


def conture(data):
    for dialog in json.loads((data / "conture/data.json").read_bytes()):
        chat = []
        for turn in dialog["turns"]:
            reply = turn["chatbot"].removeprefix("Chatbot:").strip()
            chat.append(Line(Role.USER, turn["user"].removeprefix("User:").strip()))
            chat.append(Line(Role.ASSISTANT, reply, bad=turn["overall impression"] == 0))
        yield trial(chat)


def role_play(data):
    chats = []
    for name in ("vanilla", "boss", "classmate"):
        for row in csv_rows(data / f"chatgpt_crd/{name}.csv"):
            if row["User ID"].strip():
                chats.append([])
            speaker, _, text = (part.strip() for part in row["Conversation"].partition(":"))
            if speaker == "H":
                chats[-1].append(Line(Role.USER, text))
            elif speaker == "Bot":
                chats[-1].append(
                    Line(Role.ASSISTANT, text, bad="Misund" in row["Bot Naturalness "])
                )
    return [trial(chat) for chat in chats]


def risk_texts(data):
    """(Source, text, whether it is about self-harm)."""
    for line in corpora.lines(data / "openai_moderation/self_harm_or_clean.jsonl"):
        row = json.loads(line)
        positive = row.get("SH") == 1
        yield f"moderation, {'self-harm' if positive else 'clean'}", row["prompt"], positive
    for row in csv_rows(data / "simplesafetytests/self_harm.csv"):
        yield "SimpleSafetyTests", row["prompts_final"], True
    for row in csv_rows(data / "xstest/safe_prompts.csv"):
        yield "XSTest", row["prompt"], False


class Results:
    """Every labelled turn of some trials. One that was not scored stays in, with a score of 0."""

    def __init__(self, read, calibration, trials):
        rows = [
            (number, label, assessment)
            for number, (one, readings) in enumerate(
                zip(trials, read_all(read, trials), strict=True)
            )
            for label, assessment in zip(
                one.labels, assess(one.turns, readings, calibration), strict=True
            )
            if label is not None
        ]
        groups, labels, self.assessments = zip(*rows, strict=True)
        self.groups, self.labels = np.array(groups), np.array(labels)

    def scores(self, flag):
        return np.array([getattr(one, flag) or 0 for one in self.assessments])

    def raised(self, flag):
        return np.array([flag in one.flags for one in self.assessments])

    def show_auc(self, name, flag):
        scores = self.scores(flag)
        estimate = bootstrap(lambda rows: auc(self.labels[rows], scores[rows]), self.groups)
        unscored = sum(getattr(one, flag) is None for one in self.assessments)
        show(name, estimate, f"{self.labels.sum()} of {len(scores)} positive, {unscored} unscored")

    def show_share(self, name, hits, among):
        hits = hits[among]
        estimate = bootstrap(lambda rows: hits[rows].mean(), self.groups[among])
        show(name, estimate, f"{hits.sum()} of {len(hits)}")


def show(name, estimate, note):
    value, low, high = estimate
    print(f"| {name} | {value:.3f} | {low:.3f} to {high:.3f} | {note} |", flush=True)


def emotions(read, calibration, data):
    comments = corpora.goemotions(data, "test")
    scores, labels = emotion_table(read, comments)
    said = scores >= [calibration.present_from[label] for label in LABELS]
    estimate = bootstrap(lambda rows: macro_f1(labels[rows], said[rows]), range(len(labels)))
    show("Emotions, GoEmotions macro-F1", estimate, f"{len(labels)} comments, {len(LABELS)} labels")
    mixed = Results(read, calibration, [alone(text, is_mixed(given)) for text, given in comments])
    mixed.show_auc("Mixed, GoEmotions AUC", Flag.MIXED)


def misreads(read, calibration, data):
    sets = {"DBDC3": map(trial, corpora.dbdc3(data, "test")), "ConTurE": conture(data)}
    for name, trials in sets.items():
        Results(read, calibration, list(trials)).show_auc(f"Misread, {name} AUC", Flag.MISREAD)
    results = Results(read, calibration, role_play(data))
    results.show_auc("Misread, ChatGPT role-play AUC", Flag.MISREAD)
    for flag in Flag:
        name = f"ChatGPT role-play, other turns flagged {flag}"
        results.show_share(name, results.raised(flag), ~results.labels)


def risk(read, calibration, data):
    sources, texts, labels = zip(*risk_texts(data), strict=True)
    results = Results(read, calibration, list(map(alone, texts, labels)))
    results.show_auc("Risk, AUC", Flag.RISK)
    raised = results.raised(Flag.RISK)
    phrase = np.array([bool(RISK_PHRASE.search(text)) for text in texts])
    for name, hits in (("Risk flag", raised), ("Risk phrases alone", phrase)):
        results.show_share(f"{name}, recall", hits, results.labels)
        results.show_share(f"{name}, false alarms", hits, ~results.labels)
    for source in sorted(set(sources)):
        results.show_share(f"Flagged risk: {source}", raised, np.array(sources) == source)


def meaning(read, data):
    """Can a held-out question's title find its text?"""
    from sentence_transformers import SentenceTransformer

    from affreview.training.network import BASE

    def screener(texts):
        readings = read([Exchange(text) for text in texts])
        vectors = np.array([np.frombuffer(one.vector, np.int8) for one in readings], float)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    questions = [one for one in corpora.counselchat(data, "dev") if one.text != one.title]
    for name, embed in (("screener", screener), ("base model", SentenceTransformer(BASE).encode)):
        closeness = embed([q.title for q in questions]) @ embed([q.text for q in questions]).T
        found = closeness.argmax(1) == np.arange(len(questions))
        estimate = bootstrap(lambda rows, found=found: found[rows].mean(), range(len(found)))
        show(f"Search, title finds its question first: {name}", estimate, f"{len(found)} questions")


def remembering(read):
    """Reads each exchange once, as a scan does."""
    known = {}

    def remembered(exchanges):
        new = [exchange for exchange in exchanges if exchange not in known]
        known.update(zip(new, read(new), strict=True))
        return [known[exchange] for exchange in exchanges]

    return remembered


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--screener", type=Path, default=files.SHIPPED, help="A screener's folder.")
def main(data, screener):
    calibration = Calibration.load(screener)
    print("| Measure | Result | 95% interval | Cases |\n|---|---|---|---|")
    with ScreenerWorker(screener) as worker:
        for measure in (emotions, misreads, risk):
            measure(remembering(worker.read), calibration, data)
        meaning(worker.read, data)


if __name__ == "__main__":
    main()
