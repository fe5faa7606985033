"""Chooses the judge to offer for a computer, and estimates the time that it would take."""

import os
from dataclasses import dataclass

from affreview.inference import catalogue
from affreview.inference.catalogue import Entry, Fit
from affreview.inference.hardware import Machine
from affreview.wording import counted, duration

USUAL_MINUTES = 10
"""How long a judge reads after each scan, until the user says otherwise."""

USEFUL_TURNS = 50
"""A judge that would read fewer in that time is not offered."""

# Seconds that a turn takes for each billion active parameters. Only the first has been measured.
_ON_ONE_CORE, _ON_APPLE_SILICON, _ON_A_GRAPHICS_CARD = 21.0, 0.5, 0.1
_TURNS_IN_THE_CHECK = 20  # its 96 cases are short
_MOST_CORES = 16  # more add little


@dataclass(frozen=True, slots=True)
class Offer:
    entry: Entry
    on_gpu: bool
    seconds_a_turn: float

    @property
    def turns_in_budget(self) -> int:
        return int(USUAL_MINUTES * 60 / self.seconds_a_turn)

    def sentence(self, turns: int) -> str:
        entry = self.entry
        size = "installed" if entry.installed else f"a {entry.gigabytes:.1f} GB download"
        checking = _TURNS_IN_THE_CHECK * self.seconds_a_turn
        return (
            f"A larger model can recheck these flags: {entry.title}, {size}. On this computer’s "
            f"{'GPU' if self.on_gpu else 'CPU'} it would take roughly {duration(checking)} to "
            f"check it, and {duration(turns * self.seconds_a_turn)} for {counted(turns, 'turn')}."
        )


def estimate(entry: Entry, machine: Machine) -> Offer | None:
    """Return where a judge would run and how fast, or None if it does not fit."""
    has_card = any(not gpu.integrated for gpu in machine.usable)
    # Other integrated GPUs report much of the RAM as theirs, and are little faster than the CPU.
    has_gpu = has_card or any(gpu.backend == "Metal" for gpu in machine.usable)
    fit = entry.fit(machine.gpu_memory if has_gpu else 0, machine.ram)
    if fit is Fit.NEITHER:
        return None
    if fit is Fit.GPU:
        pace = _ON_A_GRAPHICS_CARD if has_card else _ON_APPLE_SILICON
    else:
        pace = _ON_ONE_CORE / min(os.cpu_count() or 1, _MOST_CORES)
    return Offer(entry, fit is Fit.GPU, pace * entry.active_billions)


def best_for(machine: Machine) -> Offer | None:
    """Return the strongest judge that is quick enough here, preferring one that fits the GPU."""
    strongest_first = (estimate(entry, machine) for entry in reversed(catalogue.entries()))
    useful = [offer for offer in strongest_first if offer and offer.turns_in_budget >= USEFUL_TURNS]
    return max(useful, key=lambda offer: offer.on_gpu, default=None)
