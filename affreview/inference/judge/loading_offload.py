"""Parses llama.cpp's log for its GPUs, and works out how much of a model fits on them."""

import re

_MIB = 1 << 20
_HEADROOM = 512  # MiB on each device, for its driver and the desktop

_DEVICE = re.compile(r": using device (\S+) \((.+)\) \(.*\) - (\d+) MiB free")
_LAYERS = re.compile(r"offloaded (\d+)/(\d+) layers")
_CACHE = re.compile(r"llama_(?:kv_cache|memory_recurrent): size = +([\d.]+) MiB")
_SCRATCH = re.compile(r"(\S+) compute buffer size = +([\d.]+) MiB")


def layers_that_fit(log: str, weight_bytes: float) -> int:
    """Return how many layers fit, given the log of a dry run with every layer offloaded."""
    free = {name: int(size) for name, _, size in _DEVICE.findall(log)}
    if not (free and (layers := _LAYERS.search(log))):
        return 0
    scratch = {name: float(size) for name, size in _SCRATCH.findall(log)}
    room = sum(max(size - scratch.get(name, 0) - _HEADROOM, 0) for name, size in free.items())
    needed = weight_bytes / _MIB + sum(map(float, _CACHE.findall(log)))
    return int(int(layers[2]) * min(room / needed, 1))


def device(log: str) -> str:
    devices, layers = _DEVICE.findall(log), _LAYERS.search(log)
    if not (devices and layers and int(layers[1])):
        return "CPU"
    names = " and ".join(f"{name} ({maker.split(' (')[0]})" for name, maker, _ in devices)
    return f"{names}, {layers[1]} of {layers[2]} layers"
