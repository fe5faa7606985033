"""The models on offer, where their files are kept, and whether they fit a machine."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.user import data_folder

SHIPPED = RESOURCES / "models"
"""Only the desktop bundle has this folder."""

GB = 10**9
# Allowances, not measurements.
_FOR_SCRATCH_AND_DRIVER = 1.2 * GB
_FOR_OTHER_PROGRAMS = 3 * GB


class Fit(StrEnum):
    GPU = "Fits the GPU"
    RAM = "Fits in RAM"
    NEITHER = "Likely too large"


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    meant_for: str
    repo: str
    file: str
    gigabytes: float
    licence: str
    measured: str
    sha256: str | None = None
    cache_gigabytes: float = 0
    active_billions: float = 0
    revision: str = "main"
    subfolder: str = ""
    sources: tuple[Entry, ...] = ()  # the files that it is converted from, if it is not fetched

    @property
    def path(self) -> Path:
        """A download takes this name only once it has been verified."""
        return (SHIPPED if self.shipped else folder() / self.subfolder) / self.file

    @property
    def shipped(self) -> bool:
        return (SHIPPED / self.file).is_file()

    @property
    def partial(self) -> Path:
        return folder() / self.subfolder / f"{self.file}.part"

    @property
    def installed(self) -> bool:
        return self.path.is_file()

    @property
    def fetched(self) -> int:
        """The bytes of an unfinished download."""
        if self.sources:
            return sum(_size(source.path) + source.fetched for source in self.sources)
        return _size(self.partial)

    @property
    def checked_against(self) -> str:
        pinned = self.sha256 or self.sources
        return f"the SHA-256 that {'affreview pins' if pinned else 'the hub reports'}"

    def fit(self, gpu_memory: int, ram: int) -> Fit:
        needed = (self.gigabytes + self.cache_gigabytes) * GB + _FOR_SCRATCH_AND_DRIVER
        if needed <= gpu_memory:
            return Fit.GPU
        return Fit.RAM if needed + _FOR_OTHER_PROGRAMS <= ram else Fit.NEITHER


def folder() -> Path:
    return data_folder() / "models"


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _listed() -> dict[str, Any]:
    return tomllib.loads((RESOURCES / "catalogue.toml").read_text("utf-8"))


@cache
def entries() -> tuple[Entry, ...]:
    """The judges, weakest first."""
    return tuple(Entry(**fields) for fields in _listed()["model"])


@cache
def exchange() -> Entry:
    """The model that gives exchange vectors."""
    fields = _listed()["exchange"]
    pins = fields.pop("sources")
    model = Entry(**fields)
    sources = (
        replace(model, file=file, sha256=sha256, subfolder=f"{model.name}-sources")
        for file, sha256 in pins.items()
    )
    return replace(model, sources=tuple(sources))


def named(name: str) -> Entry | None:
    return next((entry for entry in entries() if entry.name == name.lower()), None)


def find(name: str) -> Entry:
    offered = {entry.name: entry for entry in (*entries(), exchange())}
    if entry := offered.get(name.lower()):
        return entry
    names = ", ".join(offered)
    raise ModelError(f"The catalogue has no model named {name}. It has {names}.")


def size_text(size: float) -> str:
    return f"{size / GB:,.2f} GB"
