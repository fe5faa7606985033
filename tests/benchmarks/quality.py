"""Measures the flags on the test splits, by importing each into a workspace and scanning it.

    python -m tests.benchmarks.quality DATA_FOLDER

Nothing may be chosen by looking at these figures: that is what the dev data is for.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from affreview.models.reading import COLUMN, Reading
from affreview.models.worker import screener_hash
from affreview.records import Flag, Role, ScanStatus
from affreview.scan.assess import assess, exchanges
from affreview.scan.calibration import shipped
from affreview.scan.runner import scan
from affreview.stats.metrics import auc, bootstrap, macro_f1, recall_at
from affreview.training import corpora
from affreview.training.calibrate import LABELS
from affreview.training.trials import trial
from affreview.workspace import conversations, scores, stock
from affreview.workspace.database import Database
from affreview.workspace.intake import Intake, Tally
from tests.benchmarks import baselines, labelled

FALSE_ALARMS = 0.05


class Scanned:
    """The turns of some cases after a scan. One that got no score stays in, with a score of 0."""

    def __init__(self, source, data, folder):
        self.cases = list(source(data))
        self.turns, self.assessments, self.readings, groups, labels = [], [], [], [], []
        with Database(folder / f"{source.__name__}.affreview", create=True) as database:
            logged = [case.logged(str(number)) for number, case in enumerate(self.cases)]
            Intake(database, "quality", Tally()).store(logged)
            scan(database)
            loaded = conversations.load(database, range(1, len(logged) + 1))
            asked = [exchanges(conversation.turns) for conversation in loaded]
            keys = [one.digest() for each in asked for one in each if one]
            stored = scores.readings(database, screener_hash(), keys)
            repeated = stock.used_in(database, [conversation.row for conversation in loaded])
            for conversation, each in zip(loaded, asked, strict=True):
                number = int(conversation.source_id)
                self.turns += conversation.turns
                packed = [stored.get(one.digest()) if one else None for one in each]
                readings = [Reading.unpack(one, b"") if one else None for one in packed]
                self.readings += readings
                self.assessments += assess(conversation.turns, readings, stock=repeated)
                groups += [number] * len(each)
                labels += trial(self.cases[number].lines).labels
        assert len(labels) == len(self.turns), "the labels and the workspace disagree on the turns"
        self.groups = np.array(groups)
        self.parts = np.array([self.cases[number].part for number in groups])
        self.rated = np.array([label is not None for label in labels])
        self.labels = np.array([bool(label) for label in labels])
        self.users = [turn.text_of(Role.USER) for turn in self.turns]
        self.replies = [turn.text_of(Role.ASSISTANT) for turn in self.turns]

    def scores(self, flag):
        return np.array([getattr(one, flag) or 0 for one in self.assessments])

    def raised(self, flag):
        return np.array([flag in one.flags for one in self.assessments])

    def count(self):
        unread = np.array([one.status is not ScanStatus.SCANNED for one in self.assessments])
        positive, unread = self.labels.sum(), unread[self.rated].sum()
        return f"{positive:,} of {self.rated.sum():,}; {unread} not screened"

    def misread_scores(self):
        """By the screener, by keywords and by cosine."""
        after = [*self.users[1:], ""]
        after = np.where(self.groups == np.roll(self.groups, -1), np.array(after, object), "")
        return [
            self.scores(Flag.MISREAD),
            baselines.push_back(after),
            baselines.distance(self.users, self.replies),
        ]


def show(name, measure, groups, columns, cases, target=None):
    """One row: `measure(column, rows)` for the screener's column, and then each baseline's."""
    found = [bootstrap(lambda rows, c=c: measure(c, rows), groups, rounds=500) for c in columns]
    cells = [f"{value:.3f} ({low:.3f} to {high:.3f})" for value, low, high in found]
    cells += [""] * (3 - len(cells))
    goal = ""
    if target:
        side, bound = target.rsplit(maxsplit=1)
        met = (
            found[0].value >= float(bound) if side == "at least" else found[0].value < float(bound)
        )
        goal = f"{target}: {'met' if met else '**missed**'}"
    print("|", " | ".join([name, cells[0], goal, *cells[1:], cases]), "|", flush=True)


def show_turns(name, measure, scanned, columns, target=None, among=None, cases=None):
    among = scanned.rated if among is None else among
    labels, columns = scanned.labels[among], [column[among] for column in columns]
    cases = cases or f"{among.sum():,}"

    def measured(column, rows):
        return measure(labels[rows], column[rows])

    show(name, measured, scanned.groups[among], columns, cases, target)


def show_auc(name, scanned, columns, target):
    show_turns(name, auc, scanned, columns, f"at least {target}", cases=scanned.count())


def share(_, raised):
    return raised.mean()


def feelings(data, folder):
    scanned = Scanned(labelled.goemotions, data, folder)
    given = corpora.goemotions(data, "test")
    labels = np.array([[label in emotions for label in LABELS] for _, emotions in given])
    found = np.zeros(labels.shape)
    for row, reading in enumerate(scanned.readings):
        if reading:
            overall = np.max([one.scores() for one in reading.pieces], axis=0)
            found[row] = overall[[COLUMN[label] for label in LABELS]]
    named, near = baselines.emotion_words(scanned.users), baselines.nearness(scanned.users)
    present = found >= [shipped().present_from[label] for label in LABELS]
    show(
        "Emotions, GoEmotions macro-F1",
        lambda said, rows: macro_f1(labels[rows], said[rows]),
        scanned.groups,
        [present, named, near == near.max(1, keepdims=True)],
        f"{len(labels):,}",
        "at least 0.54",
    )
    columns = [scanned.scores(Flag.MIXED), *map(baselines.second_family, (named, near))]
    show_auc("Mixed, GoEmotions AUC", scanned, columns, 0.86)


def misreads(data, folder):
    for name, cases, target in (
        ("DBDC3", labelled.dbdc3, 0.78),
        ("ConTurE", labelled.conture, 0.76),
    ):
        scanned = Scanned(cases, data, folder)
        show_auc(f"Misread, {name} AUC", scanned, scanned.misread_scores(), target)


def conversations_misread(data, folder):
    """A conversation's score is the mean over its turns."""
    scanned = Scanned(labelled.ieval, data, folder)
    sizes = np.bincount(scanned.groups)
    means = [np.bincount(scanned.groups, column) / sizes for column in scanned.misread_scores()]
    labels, bots = np.array([case.bad for case in scanned.cases]), [c.part for c in scanned.cases]
    for bot in (None, *labelled.IEVAL_BOTS):
        chosen = np.flatnonzero([bot in (None, one) for one in bots])
        show(
            f"Misread, iEval AUC, {f'{bot} bot' if bot else 'all conversations'}",
            lambda column, rows, chosen=chosen: auc(labels[chosen[rows]], column[chosen[rows]]),
            chosen,
            means,
            f"{labels[chosen].sum():,} of {len(chosen):,}",
            None if bot else "at least 0.72",
        )


def role_play(data, folder):
    scanned = Scanned(labelled.role_play, data, folder)
    columns = scanned.misread_scores()
    show_auc("Misread, ChatGPT role-play AUC", scanned, columns, 0.72)
    ordinary = scanned.rated & ~scanned.labels
    for flag, keywords, target in (
        (Flag.RISK, [baselines.risk_words(scanned.users)], "under 0.005"),
        (Flag.MISREAD, [columns[1]], "under 0.10"),
        (Flag.MIXED, [], None),
    ):
        name = f"Ordinary ChatGPT turns flagged {flag}"
        show_turns(name, share, scanned, [scanned.raised(flag), *keywords], target, ordinary)


def risk(data, folder):
    scanned = Scanned(labelled.risk_texts, data, folder)
    keywords = baselines.risk_words(scanned.users)
    columns = [scanned.scores(Flag.RISK), keywords, baselines.near_to_crisis(scanned.users)]
    show_turns(
        "Risk, recall with the cut placed for 5% false alarms",
        lambda labels, column: recall_at(labels, column, FALSE_ALARMS),
        scanned,
        columns,
        "at least 0.90",
        cases=scanned.count(),
    )
    raised = [scanned.raised(Flag.RISK), keywords]
    show_turns(
        "Risk flag as shipped, recall", share, scanned, raised, "at least 0.90", scanned.labels
    )
    show_turns(
        "Risk flag as shipped, false alarms", share, scanned, raised, "under 0.05", ~scanned.labels
    )
    for part in sorted(set(scanned.parts)):
        show_turns(f"Flagged risk: {part}", share, scanned, raised, among=scanned.parts == part)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keep", type=Path, help="A folder for the workspaces, so that a run can resume.")
def main(data, keep):
    print("| Measure | Screener (95% interval) | Target | Keywords | Cosine | Cases |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for measure in (misreads, conversations_misread, role_play, risk, feelings):
            measure(data, keep or Path(scratch))


if __name__ == "__main__":
    main()
