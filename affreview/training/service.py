"""Tuning the screener on a workspace's labels, and adopting it if it wins."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.reader import Reader
from affreview.inference.worker import ScreenerWorker, screener_hash
from affreview.training import parity, team_labels
from affreview.training.evaluation import Result, evaluate
from affreview.training.team_labels import TeamLabels
from affreview.workspace import ownership, screeners, trail
from affreview.workspace.database import Database

CARD = "training.json"


@dataclass(frozen=True, slots=True)
class Trained:
    folder: Path
    device: str
    taught: tuple[int, int]  # misreads and fine turns, as are the held out
    held_out: tuple[int, int]
    result: Result

    @property
    def adopted(self) -> bool:
        return not self.result.objection

    def record(self) -> dict[str, Any]:
        return {
            "folder": self.folder.name,
            "device": self.device,
            "adopted": self.adopted,
            "taught": dict(zip(("misreads", "fine"), self.taught, strict=True)),
            "held_out": dict(zip(("misreads", "fine"), self.held_out, strict=True)),
            **asdict(self.result),
        }

    def __str__(self) -> str:
        said = (
            f"Wrote {self.folder / reading.ENCODER}. On {sum(self.held_out):,} verdicts from "
            f"conversations that it had not seen: {self.result.contest}. "
        )
        if self.adopted:
            return said + (
                "It is adopted, and the next scan reads every turn again with it. Keep its folder "
                "beside the workspace. `affreview learning --screener shipped` goes back."
            )
        return said + f"It is not adopted: {self.result.objection}. Its folder can be deleted."


def train(database: Database, epochs: int, report: Callable[[str], object]) -> Trained:
    """Tune the screener, always from the shipped weights so that erased labels leave no trace."""
    if not all(map(find_spec, ("torch", "gguf"))):
        raise ModelError("Training needs the extra: pip install 'affreview[semantic]'")
    labels = team_labels.gather(database)
    try:
        with TemporaryDirectory(dir=ownership.scratch_of(database.path)) as aside:
            (draft := Path(aside, "draft")).mkdir(0o700)
            device = _tune(labels, epochs, draft, report)
            report("Testing on held-out conversations")
            result = evaluate(draft, screeners.in_use(database).folder, labels.held_out)
            name = screener_hash(draft)
            counts = team_labels.tally(labels.taught), team_labels.tally(labels.held_out)
            trained = Trained(screeners.folder_for(database, name), device, *counts, result)
            (draft / CARD).write_text(json.dumps(trained.record(), indent=2), encoding="utf-8")
            shutil.copytree(draft, trained.folder, dirs_exist_ok=True)
    except OSError as error:
        raise ModelError(f"The tuned screener could not be written: {error}.") from error
    trail.record(database, "screener trained", hash=name, adopted=trained.adopted)
    if trained.adopted:
        screeners.adopt(database, screeners.Screener(trained.folder, name))
    return trained


def _tune(labels: TeamLabels, epochs: int, out: Path, report: Callable[[str], object]) -> str:
    """Writes the tuned screener's files, and names the device that it was tuned on."""
    report("Loading PyTorch")
    from affreview.training import tuning
    from affreview.training.network import Network

    network, device = Network(reading.SHIPPED), tuning.device()
    tuning.tune(network, labels, epochs, lambda at, of: report(f"Step {at} of {of} · {device}"))
    network.save(out, finely_tuned=True)
    with ScreenerWorker(out) as worker:
        expected = Reader(network, network.heads()).read(parity.AWKWARD)
        parity.check(expected, worker.read(parity.AWKWARD))
    return device
