"""Replays public labels as a reviewer who reads the queue from the top.

    python -m tests.benchmarks.learning DATA_FOLDER FOLDER [--figure FILE] [--dev]

The labelled conversations are imported and scanned in FOLDER, where they are kept. The order comes
from the product's own ranker and adoption rule. Choose settings only by looking at --dev.
"""

import math
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy.stats import t as student

from affreview.learning.adoption import FEWEST
from affreview.learning.ranker import Ranker
from affreview.learning.rounds import Round
from affreview.records import Flag
from affreview.scan import screeners
from affreview.scan.runner import scan
from affreview.training import corpora
from affreview.training.trials import trial
from affreview.workspace import conversations, learning, scores
from affreview.workspace.database import Database
from affreview.workspace.intake import Intake, Tally
from tests.benchmarks import labelled

VERDICTS_A_ROUND = 20
SHARES = np.arange(51) / 100  # of the turns, that have been read
REPORTED = (10, 20, 50)
KEPT = 0.8  # of the conversations, in each run that measures the noise
THINNED = 0.05
ORDERS = ("Fixed", "Learning", "Score alone")


def dbdc3_held_out(data):
    return [labelled.Case(chat) for chat in corpora.dbdc3(data, "dev")]


class Turn(NamedTuple):
    conversation: int
    misread: bool
    flagged: bool
    case: learning.Case | None  # None where the screener gave no score


def rated_turns(source, data, folder):
    chats = list(source(data))
    with Database(folder / f"{source.__name__}.affreview", create=True) as database:
        Intake(database, "quality", Tally()).store([c.logged(str(n)) for n, c in enumerate(chats)])
        scan(database)
        rated = {}
        for talk in conversations.load(database, range(1, len(chats) + 1)):
            assessed, labels = scores.load(database, talk), trial(chats[int(talk.source_id)].lines)
            for turn, label in zip(talk.turns, labels.labels, strict=True):
                if label is not None:
                    flagged = Flag.MISREAD in assessed[turn.number].flags
                    rated[learning.Scored(talk.row, turn.digest, 0)] = label, flagged
        found = learning.cases(database, screeners.in_use(database).hash, list(rated))
    cases = {case.digest: case for case in found}
    return [Turn(at.conversation, *known, cases.get(at.digest)) for at, known in rated.items()]


def in_order(turns, rank):
    """Flagged turns come first, as the queue holds no others. Those with no score come last."""
    return sorted(turns, key=lambda t: (not t.case, not t.flagged, -rank(t.case) if t.case else 0))


def as_learnt(fixed):
    """The turns in the order read, and the share of rounds in which the learnt order was used.

    As in the product, only flagged turns change places.
    """
    unread = {turn.case.digest: turn for turn in fixed if turn.flagged}
    ranker, new = Ranker(), [turn.case for turn in unread.values()]
    read, adopted = [], []
    while unread and len(read) < SHARES[-1] * len(fixed):
        verdicts = {turn.case.digest: turn.misread for turn in read}
        misreads, order = sum(verdicts.values()), []
        if min(misreads, len(verdicts) - misreads) >= FEWEST:
            order, new = ranker.rank(Round(new, verdicts, list(unread))).order, []
        read += [unread.pop(digest) for digest in (order or list(unread))[:VERDICTS_A_ROUND]]
        adopted.append(bool(order))
    return read + [turn for turn in fixed if not turn.flagged], np.mean(adopted)


def replay(turns):
    """For each of ORDERS the share of misreads found at each of SHARES, and how often it learnt."""
    fixed = in_order(turns, lambda case: case.score * case.weight)
    learnt, adopted = as_learnt(fixed)
    marks, total = np.round(SHARES * len(turns)).astype(int), sum(turn.misread for turn in turns)
    orders = fixed, learnt, in_order(turns, lambda case: case.score)
    found = [np.cumsum([0, *(turn.misread for turn in order)])[marks] for order in orders]
    return np.array(found) / total, adopted


def some_conversations(turns, chance):
    rows = np.unique([turn.conversation for turn in turns])
    kept = set(chance.choice(rows, round(KEPT * len(rows)), replace=False))
    return [turn for turn in turns if turn.conversation in kept]


def thinned(turns, chance):
    misreads = [at for at, turn in enumerate(turns) if turn.misread]
    count = round(THINNED / (1 - THINNED) * (len(turns) - len(misreads)))
    kept = set(chance.choice(misreads, count, replace=False))
    return [turn for at, turn in enumerate(turns) if not turn.misread or at in kept]


class Study(NamedTuple):
    name: str
    turns: list[Turn]  # of one run
    curves: np.ndarray  # by order and share
    margins: np.ndarray  # the half-widths of 95% intervals; the last row is learning less fixed
    adopted: float


def study(name, turns, seeds, *, thin):
    """The runs overlap, so their spread is scaled up to that of a new data set (a jackknife)."""
    draw = thinned if thin else some_conversations
    drawn = [draw(turns, np.random.default_rng(seed)) for seed in range(seeds)]
    runs, adopted = map(np.array, zip(*map(replay, drawn), strict=True))
    if thin:
        kept = sum(t.misread for t in drawn[0]) / sum(t.misread for t in turns)
        centre, scale = (runs.mean(0), adopted.mean()), kept / (1 - kept) + 1 / seeds
    else:
        centre, scale = replay(turns), KEPT / (1 - KEPT)
    spread = np.concatenate([runs, runs[:, 1:2] - runs[:, :1]], 1).std(0, ddof=1)
    margins = student.ppf(0.975, seeds - 1) * math.sqrt(scale) * spread
    return Study(name, drawn[0] if thin else turns, centre[0], margins, centre[1])


def base_rate(turns):
    return np.mean([turn.misread for turn in turns])


def show(found):
    rows = 100 * np.vstack([found.curves, found.curves[1] - found.curves[0]])
    for at in REPORTED:
        fixed, learnt, alone, gain = zip(rows[:, at], 100 * found.margins[:, at], strict=True)
        cells = [f"{value:.1f} ± {margin:.1f}" for value, margin in (fixed, learnt)]
        cells += [f"{gain[0]:+.1f} ± {gain[1]:.1f}", f"{alone[0]:.1f}"]
        ceiling = min(100, at / base_rate(found.turns))
        name = found.name * (at == REPORTED[0])
        print("|", " | ".join([name, f"{at}%", str(at), *cells, f"{ceiling:.1f}"]), "|", flush=True)


def remark(found):
    upper = found.curves[1] - found.curves[0] + found.margins[-1]
    worse = [f"{share:.0%}" for share in SHARES[upper < 0]]
    print(
        f"{found.name}: {len(found.turns):,} turns, {base_rate(found.turns):.1%} misread, "
        f"{np.mean([turn.flagged for turn in found.turns]):.0%} flagged. The learnt order was used "
        f"in {found.adopted:.0%} of rounds, and was worse beyond noise at: {worse or 'no point'}."
    )


def draw(studies, path):
    from matplotlib.figure import Figure

    figure = Figure((9, 3.1 * len(studies) / 2), dpi=110, layout="constrained")
    panels = figure.subplots(len(studies) // 2, 2, sharex=True, sharey=True)
    read = 100 * SHARES
    for found, axes in zip(studies, panels.flat, strict=True):
        axes.plot(read, read / base_rate(found.turns), ":", color="#59606f", label="Ceiling")
        for row, colour, line in ((1, "#3556c9", "-"), (0, "#c46a00", "--")):
            curve, margin = 100 * found.curves[row], 100 * found.margins[row]
            axes.plot(read, curve, line, color=colour, label=ORDERS[row])
            axes.fill_between(read, curve - margin, curve + margin, color=colour, alpha=0.13, lw=0)
        axes.plot(read, read, "-.", color="#59606f", label="Random")
        axes.set(title=found.name, xlim=(0, read[-1]), ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Turns read (%)")
    figure.supylabel("Misreads found (%)")
    panels.flat[0].legend(frameon=False, loc="upper left")
    figure.savefig(path)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--figure", type=click.Path(path_type=Path))
@click.option("--dev", is_flag=True, help="Use DBDC3's dev data and not the test sets.")
@click.option("--seeds", default=20, type=click.IntRange(2))
def main(data, folder, figure, dev, seeds):
    tests = {"ConTurE": labelled.conture, "DBDC3 eval": labelled.dbdc3}
    print("| Data | Read | Random | Fixed | Learning | Gain | Score alone | Ceiling |")
    studies = []
    for name, source in ({"DBDC3 dev": dbdc3_held_out} if dev else tests).items():
        turns = rated_turns(source, data, folder)
        for title, thin in ((name, False), (f"{name}, thinned to 5%", True)):
            studies.append(study(title, turns, seeds, thin=thin))
            show(studies[-1])
    for found in studies:
        remark(found)
    if figure:
        draw(studies, figure)


if __name__ == "__main__":
    main()
