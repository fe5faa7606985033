"""Compares the misread queue with the better of screener and judge, for judges of known skill.

    python -m tests.benchmarks.judge_blend DATA_FOLDER [--draws 100] [--keep FOLDER]

Each set is scanned. Scripted judges then read it from behind a loopback server, and a reviewer
gives true verdicts down the queue. One judge's luck says little, so `--draws` repeats the weighing
in memory, with fresh noise each time, and also for judges that the quick check misjudges.
"""

import shutil
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path

import click
import numpy as np

from affreview.records import Role
from affreview.scanning.judging import Budget, Choice
from affreview.scanning.service import scan
from affreview.stats.metrics import auc
from affreview.training import corpora
from affreview.workspace import codebook, conversations
from affreview.workspace.database import Database
from tests.judges import scripted_server
from tests.scripted_judges import PART, VERDICTS, aucs, in_memory, of_skill, review_the_top
from tests.support import chat, take

SETS = ("halie", "mibot")
# Each judge's AUC on the logs and in the quick check.
FAIRLY_CHECKED = ((0.5, 0.5), (0.7, 0.7), (0.9, 0.9))
MISJUDGED = ((0.5, 0.95), (0.7, 0.95), (0.9, 0.5))

MARGIN = 0.02
STAGES = ("read a quarter", "read all", *(f"{given} verdicts" for given in VERDICTS))


def labelled_chats(data, name):
    """Conversations that the screener was not trained on, as lines whose replies have labels."""
    if name == "halie":
        return corpora.halie(data, "dev")
    found = []
    for row in corpora.chats(data, name, "dev"):
        bad = {each["turn"]: each["misread"] >= 5 for each in row.fields["model_labels"]}
        found.append(corpora.as_lines(row.turns, map(bad.get, count(1 if row.turns[0][0] else 0))))
    return found


def scanned(data, name, folder):
    """A scanned workspace, and its labels by turn digest and by the words of the exchange."""
    path, labels, by_words = folder / f"{name}.affreview", {}, {}
    with Database(path, create=not path.exists()) as database:
        for number, lines in enumerate(labelled_chats(data, name)):
            take(database, chat(str(number), *((line.role, line.text) for line in lines)))
            found = conversations.find(database, str(number))
            bad = {m.id: line.bad for m, line in zip(found.messages, lines, strict=True)}
            for turn in found.turns:
                if (label := bad[turn.messages[-1].id]) is not None:
                    said = (turn.text_of(role).split() for role in (Role.USER, Role.ASSISTANT))
                    labels[turn.digest] = by_words[tuple(map(" ".join, said))] = label
        scan(database)
    return path, labels, by_words


def end_to_end(path, labels, by_words, skills):
    """Yield the three AUCs at each stage."""
    script = of_skill(lambda *exchange: by_words.get(exchange, False), *skills)
    with (
        tempfile.TemporaryDirectory() as folder,
        Database(Path(shutil.copy(path, folder))) as database,
        scripted_server(script) as url,
    ):
        # The questions about tags would be two thirds of the requests, and move no score.
        untested = [replace(tag, test="") for tag in codebook.load(database).tags]
        codebook.store_version(database, untested, "qa")
        for turns in (round(PART * len(labels)), None):
            Choice(url).read(database, Budget(turns))
            yield aucs(database, labels)
        for more in np.diff([0, *VERDICTS]):
            review_the_top(database, labels, more)
            scan(database)
            yield aucs(database, labels)


def table(title, judges, cells):
    click.echo(f"\n{title}\n{'logs, check':14}" + "".join(f"{stage:>20}" for stage in STAGES))
    for skills in judges:
        click.echo(f"{skills!s:14}" + "".join(f"{cell:>20}" for cell in cells(skills)))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=100)
@click.option("--keep", type=click.Path(exists=True), help="A folder for the scanned workspaces.")
@click.option("--server/--no-server", default=True, help="Whether to run end to end too.")
@click.option("--set", "sets", type=click.Choice(SETS), multiple=True, default=SETS)
def main(data, draws, keep, server, sets):
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder:
        for name in sets:
            report(name, *scanned(data, name, Path(folder)), draws, server)


def report(name, path, labels, by_words, draws, server):
    with Database(path) as database:
        rows = database.rows(
            "SELECT digest, misread, stake FROM scores WHERE misread > 0 ORDER BY 1"
        )
    digests, own, stake = map(
        np.array, zip(*(row for row in rows if row[0] in labels), strict=True)
    )
    truth = np.array([labels[digest] for digest in digests])
    click.echo(f"\n{name}: {truth.sum()} misreads in {len(own)}, screener {auc(truth, own):.3f}")

    def drawn(skills):
        rng = np.random.default_rng(0)
        runs = np.array([list(in_memory(truth, own, stake, skills, rng)) for _ in range(draws)])
        gaps = runs[..., 2] - runs[..., :2].max(axis=-1)
        return (f"{gap.mean():+.3f} ({np.mean(gap >= -MARGIN):.0%})" for gap in gaps.T)

    def served(skills):
        for screener, judge, queue in end_to_end(path, labels, by_words, skills):
            yield f"{queue:.3f} ({queue - max(screener, judge):+.3f})"

    title = f"Queue minus the better reader: mean of {draws} draws (share within {MARGIN})"
    table(title, FAIRLY_CHECKED + MISJUDGED, drawn)
    if server:
        title = "One draw through the server: the queue's AUC (minus the better reader's)"
        table(title, FAIRLY_CHECKED, served)


if __name__ == "__main__":
    main()
