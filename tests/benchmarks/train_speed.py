"""Runs `affreview train` on a small workspace and times it. It needs no data and no download.

    python -m tests.benchmarks.train_speed [--turns 600]

The turns are model-written examples, and the verdicts follow an invented rule that the shipped
screener does not know: a reply that asks nothing back is a misread. So a win shows that training
works, and says nothing of how well it learns a real team's verdicts.
"""

import json
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

from affreview.records import Verdict
from affreview.scanning.service import run_screener
from affreview.training import model_labels
from affreview.training import service as training
from affreview.workspace import conversations, screeners
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.support import chat, take


def reviewed_by_rule(database, count):
    said = Random(0).sample([*model_labels.tagged("feelings", "train")], count)
    replies = [*model_labels.tagged("reply_cues", "train")]
    kinds = ([reply for reply in replies if ("?" in reply) == asks] for asks in (True, False))
    drawn = zip(
        said, (r for kind in kinds for r in Random(0).choices(kind, k=count // 2)), strict=False
    )
    drawn = list(drawn)
    take(database, *(chat(str(number), *pair) for number, pair in enumerate(drawn)))
    run_screener(database)
    session = ReviewSession(database, "rule", flags_visible=True)
    for conversation in conversations.load(database, range(1, len(drawn) + 1)):
        asks = "?" in conversation.messages[-1].text
        verdict = Verdict.FINE if asks else Verdict.MISREAD
        session.give_verdict(conversation, conversation.turns[0], verdict)


@click.command()
@click.option("--turns", "count", default=600)
@click.option("--epochs", default=2)
def main(count, epochs):
    with TemporaryDirectory() as folder, Database(Path(folder, "t.affreview"), create=True) as db:
        reviewed_by_rule(db, count)
        began = {}  # when each stage was first and last heard of

        def report(status):
            began.setdefault(status.split()[0], []).append(time.perf_counter())

        start = time.perf_counter()
        trained = training.train(db, epochs, report)
        end, steps = time.perf_counter(), began["Step"]
        print(json.dumps(trained.record()))
        print(
            f"{end - start:.1f} s in all on {trained.device}: {steps[0] - start:.1f} s to load and "
            f"take the first step, {steps[-1] - steps[0]:.1f} s for the other {len(steps) - 1}, "
            f"and {end - steps[-1]:.1f} s to write the GGUF and test it."
        )
        print(f"The next scan reads {run_screener(db).read} turns. {screeners.describe(db)}")


if __name__ == "__main__":
    main()
