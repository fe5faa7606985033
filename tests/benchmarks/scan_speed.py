"""Times a scan of real logs: whole, beside sentence-transformers, and without the model's time.

python -m tests.benchmarks.scan_speed DATA_FOLDER
"""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
from threadpoolctl import threadpool_limits

from affreview.app.cli import tuned_for_a_command
from affreview.importing.service import import_logs
from affreview.inference.worker import ScreenerWorker
from affreview.scanning.service import run_screener
from affreview.workspace.database import Database

SETS = "mibot", "wildchat"
BASE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def scan(data):
    """The seconds from a cold start, the pace once the model has loaded, and the texts."""
    reports = []

    def note(progress):
        if progress.read:
            reports.append((time.perf_counter(), progress.done))

    with (
        patch.dict(os.environ),  # so that the peer inherits nothing
        tuned_for_a_command("scan"),
        threadpool_limits(1, "blas"),  # as the command has it, which imports NumPy later
        TemporaryDirectory() as folder,
        Database(Path(folder) / "speed.affreview", create=True) as database,
    ):
        import_logs(database, [data / name / f"{name}.jsonl" for name in SETS])
        started = time.perf_counter()
        run_screener(database, note)
        seconds = time.perf_counter() - started
        texts = database.rows("SELECT DISTINCT text FROM messages WHERE role != 'system'")
    (first, done_then), (last, done) = reports[0], reports[-1]
    return seconds, (done - done_then) / (last - first), [text for (text,) in texts]


def embed(texts):
    """The peer's seconds, once it is loaded and warm. It reads 128 tokens of each text."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(BASE_MODEL, device="cpu")
    model.encode(texts[:32])
    started = time.perf_counter()
    model.encode(texts)
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    seconds, pace, texts = scan(data)
    print(f"A scan of {len(texts):,} distinct messages: {seconds:.1f} s, {pace:.0f} turns a second")
    peer = embed(texts)
    print(f"The peer: {peer:.1f} s, {peer / seconds:.2f} times as long")
    with (
        TemporaryDirectory() as recording,
        patch.dict(os.environ, RECORDING=recording),
        patch.object(ScreenerWorker, "module", "tests.benchmarks.replayed_screener"),
    ):
        scan(data)
        Path(recording, "done").touch()
        paces = ", ".join(f"{scan(data)[1]:.0f}" for _ in range(3))
    print(f"Without the encoder's time, three runs: {paces} turns a second")


if __name__ == "__main__":
    main()
