"""Whether search and themes go by meaning, on questions that people put to therapists.

    python -m tests.benchmarks.search_quality DATA_FOLDER FOLDER [MODEL...]

Each CounselChat question is a turn. The title that its author gave it is the query, for the fifth
of questions that the screener was not trained on. The workspace is kept in FOLDER. Each MODEL is
a sentence-transformers model that is on this computer.
"""

import math
from collections import Counter
from pathlib import Path

import click
import numpy as np

from affreview.scanning.service import run_screener
from affreview.scanning.turn_context import folded, topic_words
from affreview.search import embedding
from affreview.search.embedding import Embedder
from affreview.search.indexing import index
from affreview.search.searching import Searcher
from affreview.search.themes import clusters
from affreview.stats.metrics import bootstrap
from affreview.training import corpora
from affreview.workspace import vectors
from affreview.workspace.database import Database
from tests.support import chat, take

TOP = 10


def questions(data, split):
    """Those whose text does not simply repeat the title."""
    found = corpora.counselchat(data, split)
    return [one for one in found if folded(one.title).strip("?. ") not in folded(one.text)]


def by_keywords(texts, queries):
    """The cosine of stems, each weighted by its rarity."""
    said = [topic_words(folded(text)) for text in texts]
    rarity = {
        stem: math.log(len(said) / n) for stem, n in Counter(s for t in said for s in t).items()
    }
    norms = np.array([math.hypot(1, *map(rarity.get, stems)) for stems in said])
    for query in queries:
        shared = [sum(rarity[s] ** 2 for s in topic_words(folded(query)) & stems) for stems in said]
        yield np.argsort(-(shared / norms), kind="stable")[:TOP].tolist()


def by_meaning(database, queries):
    with Searcher(database) as searcher:
        return [[hit.place.conversation - 1 for hit in searcher.find(q, TOP)] for q in queries]


def themes_by_topic(database, topics):
    """The share of turns whose topic is their theme's commonest, and the same with topics mixed."""
    turns = database.rows("SELECT conversation, digest FROM turns ORDER BY ALL")
    stored = vectors.of_turns(database, embedding.current_space(database).key, turns)
    topics = np.array([topics[row - 1] for row, digest in turns if digest in stored])
    groups = clusters(vectors.unit(vectors.stacked(stored[d] for _, d in turns if d in stored)))
    grouped = sum(map(len, groups))
    real, mixed = (
        sum(max(Counter(each[rows]).values()) for rows in groups) / grouped
        for each in (topics, np.random.default_rng(0).permutation(topics))
    )
    return f"{real:.2f} ({mixed:.2f} by chance), {grouped} turns in {len(groups)} themes"


def show(name, found, topics, themes=""):
    """The answer to query N is turn N."""
    own = np.array([number in rows for number, rows in enumerate(found)])
    alike = np.array(
        [np.mean([topics[r] == topics[n] for r in rows if r != n]) for n, rows in enumerate(found)]
    )
    estimates = (bootstrap(lambda rows, c=c: c[rows].mean(), range(len(c))) for c in (own, alike))
    cells = [f"{value:.2f} ({low:.2f} to {high:.2f})" for value, low, high in estimates]
    print("|", " | ".join([name, *cells, themes]), "|", flush=True)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("models", nargs=-1)
def main(data, folder, models):
    unseen = questions(data, "dev")
    every = unseen + questions(data, "train")
    queries, topics = [one.title for one in unseen], [one.topic for one in every]
    print(f"{len(queries)} queries over {len(every)} turns")
    print(
        f"| Search | Own question in the first {TOP} | Others on its topic | Themes on one topic |"
    )
    show("Keywords", list(by_keywords([one.text for one in every], queries)), topics)
    with Database(folder / "questions.affreview", create=True) as database:
        take(database, *(chat(str(number), one.text) for number, one in enumerate(every)))
        run_screener(database)
        embedding.use_screener(database)
        show("Screener", by_meaning(database, queries), topics, themes_by_topic(database, topics))
        for model in models:
            with Embedder(model) as embedder:
                index(database, embedding.choose_model(database, model, embedder), embedder)
            show(model, by_meaning(database, queries), topics, themes_by_topic(database, topics))


if __name__ == "__main__":
    main()
