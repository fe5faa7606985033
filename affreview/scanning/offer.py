"""Chooses the judge to offer for a computer, and estimates the time that it would take."""

import os
from dataclasses import dataclass

from affreview.inference import catalogue
from affreview.inference.catalogue import Entry, Fit
from affreview.inference.hardware import Machine
from affreview.inference.judge.checking import check_trials
from affreview.wording import counted, duration

_MOST_BILLIONS_ON_A_CPU = 5
# Seconds that a turn takes for each billion active parameters. Only the first has been measured.
_ON_ONE_CORE, _ON_APPLE_SILICON, _ON_A_GRAPHICS_CARD = 21.0, 0.5, 0.1
_TURNS_IN_A_TRIAL = 0.2  # the cases of the quick check are short
_MOST_CORES = 16  # more add little


@dataclass(frozen=True, slots=True)
class Offer:
    entry: Entry
    on_gpu: bool
    seconds_a_turn: float

    def sentence(self, turns: int) -> str:
        entry = self.entry
        size = "installed" if entry.installed else f"a {entry.gigabytes:.1f} GB download"
        checking = len(check_trials()) * _TURNS_IN_A_TRIAL * self.seconds_a_turn
        return (
            f"A larger model can recheck these flags: {entry.title}, {size}. On this computer’s "
            f"{'GPU' if self.on_gpu else 'CPU'} it would take roughly {duration(checking)} to "
            f"check it, and {duration(turns * self.seconds_a_turn)} for {counted(turns, 'turn')}."
        )


def best_for(machine: Machine) -> Offer | None:
    """Return the strongest judge that fits the GPU, or else in RAM while being quick enough."""
    has_card = any(not gpu.integrated for gpu in machine.usable)
    # Other integrated GPUs report much of the RAM as theirs, and are little faster than the CPU.
    has_gpu = has_card or any(gpu.backend == "Metal" for gpu in machine.usable)
    strongest_first = catalogue.entries()[::-1]
    fits = {e: e.fit(machine.gpu_memory if has_gpu else 0, machine.ram) for e in strongest_first}
    for entry, fit in fits.items():
        if fit is Fit.GPU:
            pace = _ON_A_GRAPHICS_CARD if has_card else _ON_APPLE_SILICON
            return Offer(entry, True, pace * entry.active_billions)
    for entry, fit in fits.items():
        if fit is Fit.RAM and entry.active_billions <= _MOST_BILLIONS_ON_A_CPU:
            pace = _ON_ONE_CORE / min(os.cpu_count() or 1, _MOST_CORES)
            return Offer(entry, False, pace * entry.active_billions)
    return None
