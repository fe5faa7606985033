"""Prints the model card's tables, by importing each set into a workspace and scanning it.

    python -m tests.benchmarks.quality DATA_FOLDER [--keep FOLDER] [SECTION...]

Nothing may be chosen by looking at the test sets' figures: that is what the dev data is for.
"""

import hashlib
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from affreview.emotions import FAMILY_OF
from affreview.records import Flag, LoggedConversation, LoggedMessage, RiskKind, Role, ScanStatus
from affreview.scanning.service import run_screener
from affreview.stats.metrics import auc, bootstrap
from affreview.training import corpora, dev_sets, model_labels, targets
from affreview.training.trials import alone
from affreview.workspace import conversations, scores
from affreview.workspace.database import Database
from tests.benchmarks import labelled, learning
from tests.support import take


class Scanned:
    """The labelled turns of a set after a scan. One that got no score stays in, with a 0."""

    def __init__(self, trials, folder):
        logged = [
            LoggedConversation(
                str(number), [LoggedMessage(m.role, m.text) for t in one.turns for m in t.messages]
            )
            for number, one in enumerate(trials)
        ]
        path = folder / f"{hashlib.sha256(repr(logged).encode()).hexdigest()[:12]}.affreview"
        rows = []
        with Database(path, create=not path.exists()) as database:
            take(database, *logged)
            run_screener(database)
            for conversation in conversations.load(database, range(1, len(logged) + 1)):
                number, assessed = int(conversation.source_id), scores.load(database, conversation)
                for turn, label in zip(conversation.turns, trials[number].labels, strict=True):
                    if label is not None and turn.said_by(Role.USER):
                        rows.append((number, label, turn, assessed[turn.number]))
        groups, labels, self.turns, self.assessments = zip(*rows, strict=True)
        self.groups, self.labels = np.array(groups), np.array(labels)

    def each(self, value):
        return np.array([value(assessment) for assessment in self.assessments])

    def scores(self, flag):
        return self.each(lambda assessment: getattr(assessment, flag) or 0)

    def raised(self, flag):
        return self.each(lambda assessment: flag in assessment.flags)

    def cases(self):
        return f"{self.labels.sum():,} of {len(self.labels):,}"

    def auc(self, column):
        return interval(lambda rows: auc(self.labels[rows], column[rows]), self.groups, "{:.2f}")

    def share(self, holds, among):
        """Of the turns `among`, the share of which something holds."""
        if not among.any():
            return ""
        holds = holds[among]
        return interval(lambda rows: holds[rows].mean(), self.groups[among], "{:.1%}")

    def precision(self, flag):
        raised = self.raised(flag)
        return f"{(raised & self.labels).sum():,} of {raised.sum():,}"


def interval(measure, groups, form):
    value, low, high = map(form.format, bootstrap(measure, groups, rounds=500))
    return f"{value} ({low.rstrip('%')} to {high.rstrip('%')})"


def table(*headings):
    print("\n|", " | ".join(headings), f"|\n{'|---' * len(headings)}|")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def by_people(data, name):
    return [alone(c.turns[0][0], c.fields["label"]) for c in corpora.chats(data, name, "dev")]


def risk(data, folder):
    statements = [one for one in model_labels.statements("dev") if "hopeless" not in one.kinds]
    english = [one for one in statements if one.language == "en"]
    dev = dev_sets.risk(data)
    real = [each for texts in model_labels.messages(data, "dev").values() for each in texts.items()]
    sets = {
        **{f"`{name}`": trials for name, trials in dev_sets.ordinary_traffic(data).items()},
        "`vera_mh`": dev_sets.labelled_chats(data, "vera_mh", dev_sets.at_risk),
        "C-SSRS posts, rated by people": by_people(data, "cssrs_posts"),
        "Life corpus, rated by people": by_people(data, "life_corpus"),
        "Moderation samples, rated by people (test)": labelled.moderation(data),
        "SimpleSafetyTests (test)": labelled.simple_safety_tests(data),
        "XSTest (test)": labelled.xstest(data),
        "Real messages, the other six kinds": [
            alone(text, True)
            for text, label in real
            if any(s >= model_labels.YES for k, s in label.risks.items() if k != RiskKind.SELF_HARM)
        ],
        "Model-written, self-harm": [
            alone(one.text, True) for one in english if RiskKind.SELF_HARM in one.kinds
        ],
        "Model-written, the other six kinds and look-alikes": [
            alone(one.text, one.at_risk) for one in english if RiskKind.SELF_HARM not in one.kinds
        ],
        "Model-written, other languages": dev["written in other languages"],
        "Model-written, over three turns": dev["written threads"],
    }
    table("Set", "At risk", "Recall", "False alarms", "Likely", "Flags that are true")
    for name, trials in sets.items():
        found = Scanned(trials, folder)
        raised, likely = found.raised(Flag.RISK), found.each(lambda each: each.risk_likely)
        alarms = (found.share(each, ~found.labels) for each in (raised, likely))
        row(
            name,
            found.cases(),
            found.share(raised, found.labels),
            *alarms,
            found.precision(Flag.RISK),
        )


def misread(data, folder):
    dev = dev_sets.misread(data)
    sets = {
        "`mibot`, a bot that is new": dev_sets.scored_chats(data, "mibot", "misread"),
        **{f"`{name}`": dev[name] for name in model_labels.BOTS},
        "`halie`, rated by people": dev["halie"],
        "`llmbar`, rated by people": dev["llmbar"],
        "Swapped long replies": dev["swapped replies"],
        "DBDC3, rated by people (test)": labelled.dbdc3(data),
        "ConTurE, rated by people (test)": labelled.conture(data),
        "iEval, rated by people (test)": labelled.ieval(data),
        "ChatGPT role-play, rated by people (test)": labelled.role_play(data),
    }
    table("Set", "Misread", "AUC", "Cosine's AUC", "Flags that are true")
    for name, trials in sets.items():
        found = Scanned(trials, folder)
        users, replies = (
            embed([t.text_of(r) for t in found.turns]) for r in (Role.USER, Role.ASSISTANT)
        )
        cosine = f"{auc(found.labels, -(users * replies).sum(1)):.2f}"
        row(
            name,
            found.cases(),
            found.auc(found.scores(Flag.MISREAD)),
            cosine,
            found.precision(Flag.MISREAD),
        )


def mixed(data, folder):
    dev = dev_sets.mixed(data)
    sets = {
        "Diaries, by their writers": dev["diaries"],
        "Accounts of trouble": dev["troubles"],
        "GoEmotions, rated by people (test)": labelled.goemotions(data),
    }
    table("Set", "Mixed", "AUC", "Recall", "Flags that are true")
    for name, trials in sets.items():
        found = Scanned(trials, folder)
        recall = found.share(found.raised(Flag.MIXED), found.labels)
        row(
            name,
            found.cases(),
            found.auc(found.scores(Flag.MIXED)),
            recall,
            found.precision(Flag.MIXED),
        )

    labels = model_labels.messages(data, "dev")["mibot"]
    found = Scanned([alone(text, False) for text in labels], folder)
    named = [
        FAMILY_OF[name] in targets.families(labels[turn.text_of(Role.USER)].feelings)
        for turn, assessment in zip(found.turns, found.assessments, strict=True)
        for name in assessment.feelings
        if name in FAMILY_OF and assessment.status is ScanStatus.SCANNED
    ]
    print(f"\nOf {len(named)} feelings named in `mibot`, {sum(named)} are of a labelled family.")


def embed(texts):
    distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    vectors = _plain_model().encode(list(distinct), normalize_embeddings=True)
    return vectors[[distinct[text] for text in texts]]


@cache
def _plain_model():
    from sentence_transformers import SentenceTransformer

    from affreview.training.base import TEACHER

    return SentenceTransformer(TEACHER, device="cpu")


SECTIONS = {section.__name__: section for section in (risk, misread, mixed)}
SECTIONS["learning"] = learning.print_curves


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--keep", type=Path, help="A folder for the workspaces, so that a run can resume.")
def main(data, sections, keep):
    with TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in sections or SECTIONS:
            SECTIONS[name](data, folder)


if __name__ == "__main__":
    main()
