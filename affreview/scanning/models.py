"""Resolves, downloads and removes models, and words the results for the user."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference.catalogue import GB, Entry, size_text
from affreview.inference.judge.judge import is_server
from affreview.jobs import JobContext, Progress
from affreview.user import expanded
from affreview.wording import duration

if TYPE_CHECKING:
    from affreview.inference.download import Transfer
    from affreview.inference.hardware import Machine

_SECONDS_TO_JUDGE_SPEED = 3


def resolve(model: str) -> str:
    """Resolve a catalogue name, a path or an address to a GGUF path or a server's address."""
    if is_server(model):
        return model
    if entry := catalogue.named(model):
        if not entry.installed:
            raise ModelError(
                f"{entry.title} is not installed. Get it with: "
                f"affreview models download {entry.name}"
            )
        return gguf_file(str(entry.path))
    return gguf_file(model)


def gguf_file(path: str) -> str:
    """Return a file's full path, after checking that it starts with the GGUF magic number."""
    file = expanded(path).absolute()
    if not os.path.isfile(file):  # noqa: PTH113 (Path's raises on a name that is too long)
        raise ModelError(
            f"There is no model file at {path}. Give a GGUF file, or a model from the catalogue."
        )
    try:
        with file.open("rb") as opened:
            magic = opened.read(4)
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}.") from error
    if magic != b"GGUF":
        raise ModelError(f"{file} is not a GGUF model file.")
    return str(file)


def server_host(address: str) -> str | None:
    """Return the host of a server's address, or None if the address is not usable."""
    if not is_server(address) or any(c in "#\\" or c.isspace() for c in address):
        return None
    try:
        parts = urlsplit(address)
        return parts.hostname if parts.port != 0 else None
    except ValueError:
        return None


def download(entry: Entry, job: JobContext) -> bool:
    """Install a model. False if it was stopped."""
    from affreview.inference import download as hub

    start: tuple[float, int] | None = None

    def tell(progress: Transfer) -> None:
        nonlocal start
        share = progress.done / progress.total
        if progress.verifying:
            job.report(Progress(f"Verifying · {share:.0%}", share))
            return
        start = start or (time.monotonic(), progress.done)
        seconds, gained = time.monotonic() - start[0], progress.done - start[1]
        status = f"Downloading {progress.done / GB:.2f} of {size_text(progress.total)}"
        if seconds >= _SECONDS_TO_JUDGE_SPEED and gained > 0:
            status += f" · {duration((progress.total - progress.done) * seconds / gained)} left"
        job.report(Progress(status, share))

    return hub.download(entry, tell, job.stop)


def remove(entry: Entry) -> str:
    from affreview.inference import download as hub

    if entry.shipped:
        raise ModelError(f"{entry.title} is part of this app, so it cannot be removed.")
    if not (entry.installed or entry.partial.exists() or entry.fetched):
        raise ModelError(f"{entry.title} is not installed, so there is nothing to remove.")
    return f"Removed {entry.title}, which freed {size_text(hub.remove(entry))}."


def state(entry: Entry) -> str:
    if entry.installed:
        return "Installed"
    if entry.fetched:
        return f"Paused at {min(entry.fetched / GB / entry.gigabytes, 1):.0%}"
    return "Not installed"


def describe(machine: Machine) -> str:
    from affreview.inference.hardware import memory_text

    gpus = " and ".join(map(str, machine.usable)) or "no GPU that affreview can use"
    said = f"This computer has {memory_text(machine.ram)} of RAM"
    said += ". Use of the GPU is switched off." if machine.switched_off else f" and {gpus}."
    if machine.unused:
        said += f" To put its {machine.unused.name} to use, run `affreview doctor`."
    return said
