"""The judge models on offer, where their files are kept, and whether they fit a machine."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.user import data_folder

GB = 10**9
# Allowances, not measurements.
_FOR_THE_CONVERSATION = 2 * GB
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

    @property
    def path(self) -> Path:
        """A download takes this name only once it has been verified."""
        return folder() / self.file

    @property
    def partial(self) -> Path:
        return folder() / f"{self.file}.part"

    @property
    def installed(self) -> bool:
        return self.path.is_file()

    @property
    def fetched(self) -> int:
        """The bytes of an unfinished download."""
        try:
            return self.partial.stat().st_size
        except OSError:
            return 0

    @property
    def checked_against(self) -> str:
        return f"the SHA-256 that {'affreview pins' if self.sha256 else 'the hub reports'}"

    def fit(self, gpu_memory: int, ram: int) -> Fit:
        needed = self.gigabytes * GB + _FOR_THE_CONVERSATION
        if needed <= gpu_memory:
            return Fit.GPU
        return Fit.RAM if needed + _FOR_OTHER_PROGRAMS <= ram else Fit.NEITHER


def folder() -> Path:
    return data_folder() / "models"


@cache
def entries() -> tuple[Entry, ...]:
    with (RESOURCES / "catalogue.toml").open("rb") as file:
        return tuple(Entry(**fields) for fields in tomllib.load(file)["model"])


def named(name: str) -> Entry | None:
    return next((entry for entry in entries() if entry.name == name.lower()), None)


def find(name: str) -> Entry:
    if entry := named(name):
        return entry
    names = ", ".join(entry.name for entry in entries())
    raise ModelError(f"The catalogue has no model named {name}. It has {names}.")


def size_text(size: float) -> str:
    return f"{size / GB:,.2f} GB"
