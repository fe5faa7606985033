"""Trains the screener from the command line."""

import logging
from importlib.util import find_spec
from pathlib import Path

import click

from affreview.errors import AffreviewError
from affreview.inference.worker import ScreenerWorker


@click.command()
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--calibrate-only",
    is_flag=True,
    help="Keep the weights in OUT and choose only the blend and thresholds, as for a new signal.",
)
def main(data_folder: Path, out: Path, calibrate_only: bool) -> None:
    """Train the screener on the data sets in DATA_FOLDER and write it to OUT.

    A run that was stopped carries on from OUT/checkpoints. Delete that folder to start afresh.
    """
    if not all(map(find_spec, ("sentence_transformers", "gguf", "wordfreq"))):
        raise click.ClickException("Training needs the extra: pip install 'affreview[retraining]'")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("affreview").setLevel(logging.INFO)
    try:
        if calibrate_only:
            from affreview.training.calibrate import calibrate

            with ScreenerWorker(out) as worker:
                calibrate(worker.read, data_folder).save(out)
        else:
            from affreview.training.recipe import publish, train

            publish(train(data_folder, out / "checkpoints"), data_folder, out)
    except (AffreviewError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
