"""From the data folder to a checked, calibrated screener."""

import logging
from pathlib import Path
from random import Random

import torch

from affreview.inference import reading
from affreview.inference.reader import Reader
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.training import base, corpora, curriculum, fit, model_labels, parity
from affreview.training.calibrate import calibrate
from affreview.training.network import Network

log = logging.getLogger(__name__)


def train(data: Path, checkpoints: Path) -> Network:
    """Runs the stages that have no checkpoint yet. Each is seeded by its number."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    if not (checkpoints / reading.ENCODER).exists():
        base.convert(
            checkpoints / reading.ENCODER, (one.text for one in model_labels.statements("train"))
        )
    torch.manual_seed(0)
    network = Network(checkpoints)
    for number, stage in enumerate(curriculum.STAGES, start=1):
        checkpoint = checkpoints / f"stage{number}.pt"
        if checkpoint.exists():
            log.info("Stage %d is taken from %s", number, checkpoint)
            network.load_state_dict(torch.load(checkpoint))
            continue
        examples = stage.examples(data, Random(number))
        texts = {part.english for example in examples for part in example.parts if part.english}
        texts |= {fit.opening(example.reply) for example in examples if example.reply}
        teacher = base.teacher_vectors(texts, checkpoints / "teacher.pt")
        if number == 1:
            fit.match_teacher(network, network.meaning, teacher)
        fit.fit(network, examples, teacher, number, stage.rates)
        if stage is curriculum.STAGES[-1]:
            fit.match_teacher(network, network.search, teacher)
        torch.save(network.state_dict(), checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
    return network


def publish(network: Network, data: Path, out: Path) -> None:
    """Writes the screener's files. Calibration uses the GGUF, since that is what will run."""
    network.save(out)
    model_labels.save_sample(out)
    held_out = [turn for chat in corpora.chats(data, "mibot", "dev")[:4] for turn in chat.turns]
    probes = [*parity.AWKWARD, *(Exchange(*turn) for turn in held_out if turn[0])]
    expected = Reader(network, network.heads()).read(probes)
    parity.save_reference(out, parity.AWKWARD, expected[: len(parity.AWKWARD)])
    with ScreenerWorker(out) as worker:
        gap = parity.check(expected, worker.read(probes))
        log.info("GGUF against the trained model on %d exchanges: %s", len(probes), gap)
        calibrate(worker.read, data).save(out)
