"""Learning curves: how well the learnt score ranks a bot's other conversations, by verdicts given.

    python -m tests.benchmarks.learning DATA_FOLDER FOLDER [BOT]...

Each bot's conversations are imported, scanned and read by the exchange model in FOLDER, where they
are kept. A simulated reviewer follows the queue through half of them and answers with the set's
labels. Choose no setting by `conture`, which is a test set.
"""

import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from affreview.importing.writer import ImportWriter, Tally
from affreview.inference import catalogue
from affreview.jobs import JobContext
from affreview.learning import service
from affreview.learning.service import learn
from affreview.records import Flag, LoggedConversation, LoggedMessage, TurnRef, Verdict
from affreview.scanning.service import run_screener
from affreview.stats.metrics import auc
from affreview.training import corpora, model_labels
from affreview.training.trials import trial
from affreview.workspace import conversations, listing
from affreview.workspace.database import Database
from tests.benchmarks import labelled
from tests.surveying import answer

VERDICTS = (25, 50, 100, 175)
SPLITS = 4  # each is run twice, with the halves changing places


def _chats(data, name):
    return [*corpora.chats(data, name, "train"), *corpora.chats(data, name, "dev")]


def _trial(chat, labels):
    """`labels` go by turn number, in which a greeting that opens the chat is turn 0."""
    numbers = range(1 if chat.turns[0][0] else 0, len(chat.turns) + 1)
    return trial(corpora.as_lines(chat.turns, map(labels.get, numbers)))


def with_own_labels(name, data):
    for chat in _chats(data, name):
        given = chat.fields["model_labels"]
        yield _trial(chat, {row["turn"]: row["misread"] >= model_labels.YES for row in given})


def tau_airline(data):
    for chat in _chats(data, "tau_airline"):
        labels = (model_labels.of_exchange(*turn) for turn in chat.turns)
        misread = (label and label.misread >= model_labels.YES for label in labels)
        yield trial(corpora.as_lines(chat.turns, misread))


def halie(model, data):
    """The set has a row for each reply, which holds the chat up to there."""
    rows = {}
    for chat in _chats(data, "halie"):
        if chat.fields["model"] == model:
            rows.setdefault(chat.fields["group"], []).append(chat)
    for prefixes in rows.values():
        labels = {chat.fields["turn"]: chat.fields["label"] for chat in prefixes}
        yield _trial(max(prefixes, key=lambda chat: chat.fields["turn"]), labels)


UNSEEN = {"mibot": partial(with_own_labels, "mibot"), "conture": labelled.conture}
"""The screener was trained on none of these, and on four fifths of each of the others."""

BOTS = {
    **UNSEEN,
    "tau_airline": tau_airline,
    "wildchat": partial(with_own_labels, "wildchat"),
    **{
        f"halie-{model}": partial(halie, model)
        for model in ("Davinci", "InstructBabbage", "InstructDavinci", "Jumbo")
    },
}


class Turn(NamedTuple):
    place: TurnRef
    misread: bool
    score: float | None  # the scan's


def rated_turns(path, trials):
    """Import and scan labelled conversations, as far as the workspace at `path` has not yet."""
    trials = list(trials)
    logged = [
        LoggedConversation(
            str(n), [LoggedMessage(m.role, m.text) for turn in each.turns for m in turn.messages]
        )
        for n, each in enumerate(trials)
    ]
    with Database(path, create=True) as database:
        ImportWriter(database, "labelled", Tally()).store(logged)
        run_screener(database)
        scores, found = _scores(database), []
        for stored in conversations.load(database, range(database.last_row() + 1)):
            labels = trials[int(stored.source_id)].labels
            for turn, label in zip(stored.turns, labels, strict=True):
                if label is not None:
                    place = TurnRef(stored.row, turn.number)
                    found.append(Turn(place, label, scores.get(place)))
    return found


def _scores(database):
    rows = database.rows(
        """SELECT conversation, turn, coalesce(learnt, misread) FROM turns
           JOIN scores USING (conversation, digest)
           LEFT JOIN learnt_scores USING (conversation, digest) WHERE misread IS NOT NULL"""
    )
    return {TurnRef(row, turn): score for row, turn, score in rows}


def _in_reading_order(database, turns):
    """The queue of misreads, and after it the other replies by their scores."""
    queue = listing.best_unread(database, Flag.MISREAD, 10**6)
    ranks, scores = {each.place: at for at, each in enumerate(queue)}, _scores(database)
    return sorted(turns, key=lambda t: (ranks.get(t.place, len(ranks)), -scores[t.place]))


def _review(path, unread, others):
    """One run's cells of the table, from "Scan" on."""

    def on_the_others():
        scores = _scores(database)
        return auc([turn.misread for turn in others], [scores[turn.place] for turn in others])

    with Database(copy := shutil.copy(path, path.with_stem("run"))) as database:
        aucs, read = [on_the_others()], []
        in_fixed_order = _in_reading_order(database, unread)[: VERDICTS[-1]]
        for count in VERDICTS:
            unread, more = _in_reading_order(database, unread), count - len(read)
            for misread, verdict in ((True, Verdict.MISREAD), (False, Verdict.FINE)):
                places = [turn.place for turn in unread[:more] if turn.misread == misread]
                answer(database, places, verdict=verdict, blind=False)
            read, unread = read + unread[:more], unread[more:]
            learn(database, most_read=0)
            aucs.append(on_the_others())
        database.rows("DELETE FROM exchange_vectors")
        learn(database, most_read=0)
        aucs.append(on_the_others())
    Path(copy).unlink()
    return [*aucs, *(sum(turn.misread for turn in turns) for turns in (in_fixed_order, read))]


def _halves(turns):
    rows = np.unique([turn.place.conversation for turn in turns])
    for seed in range(SPLITS):
        first = set(np.random.default_rng(seed).permutation(rows)[: len(rows) // 2])
        one, other = (
            [t for t in turns if (t.place.conversation in first) is x] for x in (True, False)
        )
        yield from ((one, other), (other, one))


def print_curves(data, folder, bots=BOTS):
    """A Markdown table with a row for each bot. It needs the exchange model."""
    if not catalogue.exchange().installed:
        raise click.ClickException("Run `affreview models download exchange` first.")
    folder.mkdir(parents=True, exist_ok=True)
    steps = " | ".join(map(str, VERDICTS))
    print(f"| Bot | Misreads | Scan | {steps} | Gain, least to most | No model | Found |")
    print("|---|" + "--:|" * (5 + len(VERDICTS)))
    for bot in bots:
        path = folder / f"learning-{bot}.affreview"
        turns = [turn for turn in rated_turns(path, BOTS[bot](data)) if turn.score is not None]
        with Database(path) as database:
            service.read_replies(database, JobContext())
        runs = np.array([_review(path, *halves) for halves in _halves(turns)])
        *curve, without, fixed, learnt = np.nanmean(runs, 0)
        gains = runs[:, len(VERDICTS)] - runs[:, 0]
        cells = [
            f"`{bot}`" + "*" * (bot not in UNSEEN),
            f"{sum(turn.misread for turn in turns)} of {len(turns):,}",
            *(f"{each:.2f}" for each in curve),
            f"{np.nanmin(gains):+.2f} to {np.nanmax(gains):+.2f}",
            f"{without:.2f}",
            f"{learnt:.0f} against {fixed:.0f}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("bots", type=click.Choice(list(BOTS)), nargs=-1)
def main(data, folder, bots):
    print_curves(data, folder, bots or BOTS)


if __name__ == "__main__":
    main()
