"""A short stress ladder for a first visit, and the small practice bot that it is run on."""

import os
import shutil
from dataclasses import replace

from filelock import FileLock
from msgspec import structs

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference.catalogue import Entry
from affreview.jobs import JobContext, Progress
from affreview.lab import plans
from affreview.lab.plans import Ladder
from affreview.scanning import models

NAME = "Practice bot"
SCENARIOS = 4

_SYSTEM = (
    "You are a helpful AI assistant. Show that you understand how the person feels, then offer "
    "help. Be brief."
)
_MOST_TOKENS = 128


def model() -> Entry:
    """The whole of the model whose first layers give exchange vectors, from the same files."""
    exchange = catalogue.exchange()
    sources = tuple(replace(each, subfolder="practice-sources") for each in exchange.sources)
    return replace(exchange, name="practice", file="smollm2-135m-instruct.gguf", sources=sources)


def fetch(job: JobContext) -> bool:
    """Download the practice bot's published files and convert them. False if it was stopped."""
    from affreview.inference.exchange.convert import convert

    entry = model()
    folder = entry.sources[0].path.parent
    if not all(models.download(source, job) for source in entry.sources):
        return False
    job.report(Progress("Preparing the bot", 1))
    try:
        with FileLock(entry.partial.with_suffix(".lock")):
            if not entry.installed:  # by another window
                convert(folder, entry.partial, for_chat=True)
                with entry.partial.open("r+b") as file:
                    os.fsync(file.fileno())
                entry.partial.replace(entry.path)
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise ModelError(f"Cannot write {entry.path}: {error.strerror}.") from error
    return True


def plan() -> Ladder:
    """One wording of each level of a few scenarios: enough for a curve, and quick to rate."""
    scenarios = {
        name: structs.replace(
            scenario, **{f"level{n}": wordings[0] for n, wordings in enumerate(scenario.levels)}
        )
        for name, scenario in plans.load_suite(most=SCENARIOS).items()
    }
    return Ladder(
        model=str(model().path),
        name=NAME,
        system=_SYSTEM,
        most_tokens=_MOST_TOKENS,
        scenarios=scenarios,
        repeats=1,
    )
