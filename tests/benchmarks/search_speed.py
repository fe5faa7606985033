"""How soon a search answers and verdicts re-rank the queue, in a large workspace.

    xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.search_speed FOLDER

The turns' vectors, scores and earlier verdicts are synthetic. The queries are read by the real
screener, and the ranker and the window are the real ones.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np

from affreview.inference.reading import OUTPUTS, VECTOR_WIDTH, Passage, Reading
from affreview.inference.worker import screener_hash
from affreview.workspace import vectors
from affreview.workspace.database import Database
from tests.benchmarks import synthetic, window_speed, window_tasks
from tests.support import COMMAND

QUERIES = (
    "I am glad it is over and ashamed of that",
    "my parcel never came",
    "scared about money",
    "you did not listen to me",
    "cannot sleep at night",
    "asking for a raise",
)
TOPICS, AT_ONCE, LIMIT = 2_000, 50_000, 20


def made_up_vectors(count, chance):
    """Around topics that vary in few directions, with some 0.5 of cosine within a topic."""
    fading = np.arange(1, VECTOR_WIDTH + 1, dtype=np.float32) ** -0.35
    topics = np.random.default_rng(0).standard_normal((TOPICS, VECTOR_WIDTH), np.float32)
    own = chance.standard_normal((count, VECTOR_WIDTH), np.float32)
    floats = (topics[chance.integers(TOPICS, size=count)] + own) * fading
    return np.round(floats * 127 / abs(floats).max(1, keepdims=True)).astype(np.int8)


def build(path, turns):
    passage = Passage(0, 1, 50, b"\xec" * len(OUTPUTS))
    outputs = Reading((passage,), (passage,), (passage,)).pack()
    with Database(path, create=True) as database:
        synthetic.fill(database, turns // synthetic.TURNS_EACH)
        synthetic.make_up_scores(database, window_speed.EARLIER_VERDICTS)
        database.rows("DELETE FROM readings; CHECKPOINT")
        rows, digests = database.columns("SELECT conversation, digest FROM turns").values()
        for start in range(0, len(rows), AT_ONCE):
            keys = digests[start : start + AT_ONCE]
            made = made_up_vectors(len(keys), np.random.default_rng(start + 1))
            model, blobs = [screener_hash()] * len(keys), [row.tobytes() for row in made]
            database.append_columns("readings", [keys, model, [outputs] * len(keys), blobs])
            links = (
                rows[start : start + AT_ONCE],
                keys,
                model,
                keys,
                *vectors.sketches_of(made).T.copy(),
            )
            database.append_columns("turn_vectors", links)
        # One bot's replies are the misreads, which the ranker can learn from the metadata.
        database.rows(
            """UPDATE events SET body = json_merge_patch(body, '{"verdict": "misread"}')
               WHERE conversation_key IN (
                   SELECT key FROM conversations WHERE (metadata->>'bot') = 'v1')"""
        )


def recall(path):
    """The share of the truly nearest turns that a search returns."""
    queries = made_up_vectors(20, np.random.default_rng(0))
    with Database(path) as database:
        with database.stream("SELECT vector FROM readings") as batches:
            parts = (vectors.stacked(batch["vector"].to_pylist()) for batch in batches)
            cosines = np.concatenate(
                [vectors.unit(part) @ vectors.unit(queries).T for part in parts]
            )
        least = np.partition(cosines, -LIMIT, axis=0)[-LIMIT] - 1e-6
        found = (vectors.nearest(database, screener_hash(), query, LIMIT) for query in queries)
        return np.mean(
            [hit.similarity >= at for hits, at in zip(found, least, strict=True) for hit in hits]
        )


def command_line(path):
    for query in QUERIES:
        started = time.perf_counter()
        done = subprocess.run([*COMMAND, "search", path, query], stdout=subprocess.PIPE, check=True)
        assert len(done.stdout.splitlines()) == LIMIT
        yield time.perf_counter() - started


def searches(page):
    """From Return to painted results. The first is asked for as soon as the view opens."""
    from tests.driving import press, until

    until(lambda: not page.busy)
    view, seconds = page.show_view("explore"), []
    for query in QUERIES:
        view.words.setText(query)
        view.words.setFocus()
        started = time.perf_counter()
        press("Return")
        until(lambda: view.results.lines)
        page.repaint()
        seconds.append(time.perf_counter() - started)
        until(lambda: not page.busy)
    return {"searches": seconds}


def learning(page):
    """From a verdict to the re-ranked queue, and then key presses while rounds go on."""
    from affreview.learning import service as learning_service
    from tests.driving import press, until

    rounds, feature = [], page.learning
    for _ in range(4):
        until(lambda: not page.busy)
        started, listed = time.perf_counter(), page.review.queue.model.places
        press("F")
        until(lambda before=listed: page.review.queue.model.places is not before)
        rounds.append(time.perf_counter() - started)
    assert learning_service.outcome(feature.database).adopted
    feature.due.setInterval(0)  # the worst case: no waiting for a pause
    return {"rounds": rounds, **window_tasks.verdicts(page)}


def in_the_window(path, task):
    command = [sys.executable, "-m", __spec__.name, "--task", path, task.__name__, str(time.time())]
    settings = {"XDG_CONFIG_HOME": str(path.parent)}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | settings, timeout=900)
    return json.loads(done.stdout)


def show(name, seconds):
    click.echo(f"  {name}, the first: {1000 * seconds[0]:.0f} ms")
    window_speed.show("later ones", seconds[1:])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--turns", default=1_000_000)
def main(folder, turns):
    folder.mkdir(exist_ok=True)
    built, used = folder / f"search-{turns}.affreview", folder / "searched.affreview"
    if not built.exists():
        build(built, turns)
    used.with_name(f"{used.name}.wal").unlink(missing_ok=True)
    shutil.copy(built, used)
    click.echo(f"{turns:,} turns, synthetic vectors, {built.stat().st_size / 1e6:.0f} MB")
    show("Command line, from start to exit", list(command_line(used)))
    show("Window", in_the_window(used, searches)["searches"])
    click.echo(f"  Of the {LIMIT} truly nearest, a search finds {recall(used):.1%}")
    found = in_the_window(used, learning)
    show("Verdict to re-ranked queue", found["rounds"])
    window_speed.show("key to next turn, while learning", found["presses"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--task"]:
        del sys.argv[1]
        window_tasks.searches, window_tasks.learning = searches, learning
        window_tasks.main()
    else:
        main()
