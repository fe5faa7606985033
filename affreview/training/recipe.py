"""From the data folder to a checked, calibrated screener."""

import logging
from pathlib import Path
from random import Random

import torch

from affreview.models.reader import Reader
from affreview.models.reading import Exchange
from affreview.models.worker import ScreenerWorker
from affreview.training import apart, course, export, lessons, parity, written
from affreview.training.calibrate import calibrate
from affreview.training.fit import fit
from affreview.training.network import Network

log = logging.getLogger(__name__)

_REFERENCE_SIZE = 10


def train(data: Path, checkpoints: Path) -> Network:
    """Runs the stages that have no checkpoint yet. Each is seeded by its number."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network = Network()
    for number, (stage, rates) in enumerate(course.STAGES, start=1):
        checkpoint = checkpoints / f"stage{number}.pt"
        if checkpoint.exists():
            log.info("Stage %d is taken from %s", number, checkpoint)
            network.load_state_dict(torch.load(checkpoint))
        else:
            fit(network, stage(data, Random(number)), number, rates)
            torch.save(network.state_dict(), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    return network.eval()


def publish(network: Network, data: Path, out: Path) -> None:
    """Writes the screener's files. Calibration uses the GGUF, since that is what will run."""
    heads = network.heads() | apart.fit_head(network, list(lessons.rated_exchanges(data)))
    export.export(network, heads, out)
    probes = [*parity.AWKWARD]
    probes += [Exchange(one.user, one.misread[0]) for one in written.scenarios("dev")]
    expected = Reader(network, heads).read(probes)
    parity.save_reference(out, probes[:_REFERENCE_SIZE], expected[:_REFERENCE_SIZE])
    with ScreenerWorker(out) as worker:
        gap = parity.check(expected, worker.read(probes))
        log.info("GGUF against the trained model on %d exchanges: %s", len(probes), gap)
        calibrate(worker.read, data).save(out)
