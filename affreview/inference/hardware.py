"""The GPUs that this machine has, and those that the installed llama.cpp can use.

Run as a program, this prints the latter as JSON. A GPU driver can crash whatever loads it, so
that is done only in a child process.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affreview.inference import devices

_PATIENCE_SECONDS = 60
_SOFTWARE_DRIVER = re.compile("llvmpipe|lavapipe|swiftshader|basic render", re.IGNORECASE)
_GGML_GPU, _GGML_INTEGRATED_GPU = 1, 2


@dataclass(frozen=True)
class Gpu:
    name: str
    backend: str  # CUDA, Metal or Vulkan; a build can also name others
    memory: int = 0  # bytes, or 0 if unknown
    integrated: bool = False

    def __str__(self) -> str:
        memory = f", {memory_text(self.memory)}" if self.memory else ""
        return f"{self.name} ({self.backend}{memory})"


@dataclass(frozen=True)
class Build:
    """What the installed llama.cpp says of itself."""

    backends: tuple[str, ...]
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True)
class Machine:
    ram: int
    gpus: tuple[Gpu, ...]  # as the system's own tools list them, the most capable kind first
    build: Build | None  # None if llama.cpp does not load
    switched_off: bool = False  # the user keeps the models on the CPU

    @property
    def usable(self) -> tuple[Gpu, ...]:
        return self.build.gpus if self.build and not self.switched_off else ()

    @property
    def gpu_memory(self) -> int:
        """Of the largest usable GPU. A graphics card counts ahead of one that borrows RAM."""
        cards = [gpu for gpu in self.usable if not gpu.integrated]
        return max((gpu.memory for gpu in cards or self.usable), default=0)

    @property
    def unused(self) -> Gpu | None:
        """A GPU of a better kind than any the build can use. Names differ between drivers."""
        for gpu in () if self.switched_off else self.gpus:
            if not any(gpu.integrated or not other.integrated for other in self.usable):
                return gpu
        return None


def detect() -> Machine:
    off = bool(devices.switched_off_by())
    # A driver that crashes llama.cpp does not make it a broken install.
    build = (not off and installed_build()) or installed_build(devices.WITHOUT_GPUS)
    return Machine(_total_memory(), system_gpus(), build, off)


def _total_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def memory_text(size: int) -> str:
    return f"{size / 2**30:,.0f} GiB"


def system_gpus() -> tuple[Gpu, ...]:
    native = [*_nvidia(), *_apple()]
    names = {gpu.name for gpu in native}
    others = [gpu for gpu in _vulkan() if gpu.name not in names]
    return (*native, *sorted(others, key=lambda gpu: gpu.integrated))


def installed_build(variables: Mapping[str, str] | None = None) -> Build | None:
    lines = _output_of(sys.executable, "-P", "-m", __name__, variables=variables).splitlines()
    # Native code prints here too.
    answer = next((json.loads(line) for line in lines if line.startswith('{"backends"')), None)
    if answer is None:
        return None
    gpus = (Gpu(**gpu) for gpu in answer["gpus"] if not _SOFTWARE_DRIVER.search(gpu["name"]))
    return Build(tuple(answer["backends"]), tuple(gpus))


def _nvidia() -> Iterator[Gpu]:
    query = "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"
    listed = _output_of("nvidia-smi", *query)
    for name, mebibytes in re.findall(r"^(.+), *(\d+|\[.*\])\s*$", listed, re.MULTILINE):
        yield Gpu(name, "CUDA", int(mebibytes) << 20 if mebibytes.isdecimal() else 0)


def _apple() -> Iterator[Gpu]:
    chip = _output_of("sysctl", "-n", "machdep.cpu.brand_string").strip()
    if chip.startswith("Apple"):
        yield Gpu(chip, "Metal", integrated=True)


def _vulkan() -> Iterator[Gpu]:
    listed = _output_of("vulkaninfo", "--summary")
    for kind, name in re.findall(r"deviceType *= *(\w+)\s+deviceName *= *(.*\S)", listed):
        if kind.endswith("_GPU") and not _SOFTWARE_DRIVER.search(name):
            yield Gpu(name, "Vulkan", integrated="INTEGRATED" in kind)


def _output_of(*command: str, variables: Mapping[str, str] | None = None) -> str:
    """What a program prints, or nothing if it is missing, fails or hangs."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_PATIENCE_SECONDS,
            encoding="utf-8",
            errors="replace",
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), **(variables or {})},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _ask_ggml() -> Build:
    """llama-cpp-python has no binding for the list of devices, so this calls the C functions."""
    import llama_cpp
    from llama_cpp._ctypes_extensions import load_shared_library

    llama_cpp.llama_backend_init()
    folder = Path(llama_cpp.llama_cpp._base_path)
    libraries = [load_shared_library(name, folder) for name in ("ggml", "ggml-base")]
    handle, number, text = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p

    def call(result: Any, name: str, *arguments: Any) -> Any:
        name = f"ggml_backend_{name}"
        function = next(getattr(each, name) for each in libraries if hasattr(each, name))
        function.restype = result
        return function(*arguments)

    backends, gpus = [], []
    for index in range(call(number, "reg_count")):
        registry = handle(call(handle, "reg_get", number(index)))
        backend = call(text, "reg_name", registry).decode().replace("MTL", "Metal")
        backends.append(backend)
        for place in range(call(number, "reg_dev_count", registry)):
            device = handle(call(handle, "reg_dev_get", registry, number(place)))
            kind = call(ctypes.c_int, "dev_type", device)
            if kind in (_GGML_GPU, _GGML_INTEGRATED_GPU):
                free, total = number(), number()
                call(None, "dev_memory", device, ctypes.byref(free), ctypes.byref(total))
                name = call(text, "dev_description", device).decode(errors="replace")
                gpus.append(Gpu(name, backend, total.value, kind == _GGML_INTEGRATED_GPU))
    return Build(tuple(backends), tuple(gpus))


if __name__ == "__main__":
    print(f"\n{json.dumps(asdict(_ask_ggml()))}")
