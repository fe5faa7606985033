"""What `affreview doctor` looks at."""

import os
import platform
import shutil
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from affreview.app.preflight import check_desktop
from affreview.bundled import IN_BUNDLE, RESOURCES
from affreview.errors import AffreviewError
from affreview.inference import catalogue, devices, hardware
from affreview.inference.hardware import Gpu, Machine
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker, screener_hash

_PACKAGES = ("affreview", "llama-cpp-python", "duckdb", "PySide6-Essentials")
_TOOLKITS = {
    "CUDA": "NVIDIA's CUDA Toolkit, so that `nvcc` runs",
    "Metal": "Apple's command line tools (`xcode-select --install`) and a Python for arm64",
    "Vulkan": "the Vulkan SDK, so that `glslc` runs",
}
_CAN_HIDE = {"CUDA": "CUDA_VISIBLE_DEVICES", "Vulkan": "GGML_VK_VISIBLE_DEVICES"}

Check = tuple[str, str, bool]


def checks() -> Iterator[Check]:
    """Each check's name, what it found, and whether the commands can work as things are."""
    whose = ", the bundle's own," if IN_BUNDLE else ""
    yield "Python", f"{platform.python_version()}{whose} on {platform.platform()}", True
    for package in _PACKAGES:
        try:
            yield package, metadata.version(package), True
        except metadata.PackageNotFoundError:
            yield package, "is not installed. Run the set-up again.", False
    try:
        with ScreenerWorker() as worker:
            [reading] = worker.read([Exchange("Hello")])
        state = f"runs on {worker.device}" if reading else "crashes. Reinstall affreview."
        yield "Screener", f"{screener_hash()} {state}", reading is not None
    except AffreviewError as error:
        yield "Screener", str(error), False
    machine = hardware.detect()
    yield "Memory", hardware.memory_text(machine.ram), True
    yield from _listed("GPU", map(str, machine.gpus or machine.usable), otherwise=_no_gpu())
    yield _build(machine)
    if cause := devices.switched_off_by():
        how = (
            f"unset {devices.NO_GPU}"
            if devices.NO_GPU in cause
            else "run `affreview models gpu on`"
        )
        yield "To use the GPU", f"It is switched off by {cause}. To undo that, {how}.", True
    elif machine.build and machine.unused:
        yield from _listed("To use the GPU", remedy(machine.unused, machine.build.backends))
    installed = (f"{each.name} at {each.path}" for each in catalogue.entries() if each.installed)
    yield from _listed("Judge models", installed, otherwise="none. See `affreview models`.")
    exchange = catalogue.exchange()
    missing = "not installed. Get it with: affreview models download exchange"
    yield "Exchange model", str(exchange.path) if exchange.installed else missing, True
    try:
        check_desktop()
        yield "Window", "can open", True
    except AffreviewError as error:
        yield "Window", str(error), True  # a server needs none


def remedy(gpu: Gpu, backends: Iterable[str]) -> list[str]:
    """The steps that get llama.cpp running on a GPU that it does not use."""
    if gpu.backend in backends:
        if (setting := _CAN_HIDE.get(gpu.backend)) and setting in os.environ:
            return [f"Unset {setting}, which can hide it."]
        return [f"The build has {gpu.backend}. Update the GPU's driver and restart."]
    if IN_BUNDLE:
        # A module that finds no driver to load is missing from `backends`.
        if any(RESOURCES.parents[1].glob("llama_cpp/lib/*ggml-vulkan.*")):
            return ["This bundle uses Vulkan. Install or update the GPU's driver, and restart."]
        return ["This bundle was built with `--gpu none`. Use one that was built without it."]
    toolkit = f"1. Install {_TOOLKITS[gpu.backend]}."
    environment = Path(sys.prefix)
    script = environment.parent / "packaging" / "run.py"
    if environment.name == ".venv" and script.is_file():
        python = "py" if os.name == "nt" else "python3"
        return [
            f'Run: {python} "{script}" setup',
            f"If that finds no prebuilt wheel, install {_TOOLKITS[gpu.backend]}, and repeat it.",
        ]
    options = f"-DLLAVA_BUILD=OFF -DGGML_{gpu.backend.upper()}=ON"
    setting = f'set "CMAKE_ARGS={options}" &&' if os.name == "nt" else f'CMAKE_ARGS="{options}"'
    package = "llama-cpp-python"
    return [
        toolkit,
        f'2. Run: {setting} "{sys.executable}" -m pip install --force-reinstall --no-deps '
        f"--no-cache-dir --no-binary {package} {package}=={metadata.version(package)}",
    ]


def _build(machine: Machine) -> Check:
    if not machine.build:
        return "llama.cpp", "does not load. Reinstall affreview.", False
    said = f"built for {', '.join(machine.build.backends)}"
    if machine.usable:
        said += f"; can use {' and '.join(map(str, machine.usable))}"
    if machine.unused:
        said += f"; cannot use {machine.unused.name}"
    return "llama.cpp", said, True  # the CPU does the same work, more slowly


def _no_gpu() -> str:
    if sys.platform == "darwin" or shutil.which("vulkaninfo"):
        return "none found"
    return "none found. Finding AMD and Intel GPUs takes `vulkaninfo`, from vulkan-tools."


def _listed(name: str, lines: Iterable[str], otherwise: str = "") -> Iterator[Check]:
    for number, line in enumerate(list(lines) or [otherwise]):
        yield "" if number else name, line, True
