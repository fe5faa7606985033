"""Times masking, a backup and an erasure, and what an earlier erasure costs an import.

python -m tests.benchmarks.privacy_speed [--messages N]
"""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click

from affreview.privacy import backups
from affreview.privacy import service as privacy
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking import masker
from tests.benchmarks import synthetic

MASKED = 1_000  # conversations


@contextmanager
def timed(what):
    start = time.perf_counter()
    yield
    click.echo(f"{what:<60}{time.perf_counter() - start:8.2f} s")


@click.command()
@click.option("--messages", default=1_000_000)
def main(messages):
    count = messages // (2 * synthetic.TURNS_EACH)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.affreview"
        with Database(path, create=True) as database:
            synthetic.fill(database, count)
            synthetic.make_up_scores(database, verdicts=count // 10)
            some = conversations.load(database, range(1, MASKED + 1))
            with timed("Loading the lists of names and words"):
                masker(database).text("Mr Brown told Priya on +44 20 7946 0958")
            with timed(f"Masking {sum(len(each.messages) for each in some):,} messages"):
                for each in some:
                    masker(database).within(each)
            with timed("Importing them all again"):
                synthetic.fill(database, count)
            with timed("Counting what one erasure takes"):
                privacy.forecast(database, privacy.Selection("0"))
        with timed(f"Erasing one conversation of {count:,}"):
            privacy.erase(path, privacy.Selection("0"))
        with Database(path) as database:
            with timed("Importing them all again, after that"):
                synthetic.fill(database, count)
            with timed("Backing up"):
                backups.back_up(database)
        with timed("Erasing another, with that backup"):
            privacy.erase(path, privacy.Selection("1"))


if __name__ == "__main__":
    main()
