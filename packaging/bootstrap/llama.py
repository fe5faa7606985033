"""Getting a llama-cpp-python that works here, on the GPU if at all possible."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap import cuda, machine
from bootstrap.environment import (
    IMPATIENT,
    Environment,
    Outcome,
    SetupError,
    may_search_for_wheels,
)
from bootstrap.machine import CPU_BUILD, Build, Machine
from bootstrap.progress import say

PACKAGE = "llama-cpp-python"
_MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_DOWNLOAD = ("download", "--no-deps", "--only-binary", PACKAGE)


def install_llama(environment: Environment, pin: str, host: Machine) -> None:
    """Install the version that `pin` names, in the best form that proves to work.

    Every way to the GPU, even a long compile, comes before any way to the CPU.
    """
    installer = _Installer(environment, pin)
    if host.has_gpu:
        if installer.get(host.gpu_wheel_families(), host.gpu_builds(), needs_gpu=True):
            return
        say("No llama.cpp for this GPU could be had, so the CPU will do the work")
    if installer.get([["cpu"]], [CPU_BUILD], needs_gpu=False):
        return
    if not machine.has_compiler():
        raise SetupError(
            f"No prebuilt {PACKAGE} could be had for this machine, and there is no C++ "
            f"compiler to build it with. {machine.compiler_remedy()}"
        )
    raise environment.failure(f"{PACKAGE} could not be built.", installer.last)


class _Installer:
    def __init__(self, environment: Environment, pin: str) -> None:
        self.last = Outcome(False, "")  # of the latest attempt, to quote if all of them fail
        self._environment = environment
        self._pin = pin
        self._needs_gpu = False
        self._may_ask_makers = may_search_for_wheels()

    def get(self, families: list[list[str]], builds: list[Build], *, needs_gpu: bool) -> bool:
        """Try the installed copy, pip's own sources, the makers' wheels and then compiling."""
        self._needs_gpu = needs_gpu
        return (
            self._works()
            # As on a network with its own store of wheels.
            or bool(self._try(*_DOWNLOAD, title=f"Asking pip for a wheel of {self._pin}"))
            or (self._may_ask_makers and self._from_makers(families))
            or (machine.has_compiler() and self._compile(builds))
        )

    def _works(self) -> bool:
        """Whether the installed copy is the pinned one and runs the models that ship."""
        models = (self._environment.checkout / "resources").rglob("*.gguf")
        probe = Path(__file__).with_name("probe.py")
        self.last = self._environment.run("-I", str(probe), *map(str, models))
        version = re.escape(self._pin.partition("==")[2])
        found = re.search(rf"^works: {version} on (\w+)$", self.last.output, re.MULTILINE)
        if not self.last.ok or not found or (self._needs_gpu and found[1] != "GPU"):
            return False
        say(f"llama.cpp runs on the {found[1]}")
        return True

    def _from_makers(self, families: list[list[str]]) -> bool:
        index = (os.environ.get("AFFREVIEW_WHEEL_INDEX") or _MAKERS_INDEX).rstrip("/")
        for family in families:
            for kind in family:
                works = self._try(
                    *_DOWNLOAD,
                    "--no-index",
                    *IMPATIENT,
                    title=f"Looking for a prebuilt {kind} wheel",
                    # The variable replaces pip's own list of links, where the option adds to it.
                    variables={"PIP_FIND_LINKS": f"{index}/{kind}/{PACKAGE}/"},
                    cuda_major=int(kind[2:4]) if kind.startswith("cu") else None,
                )
                if works:
                    return True
                if works is not None:
                    break
                if self.last.unreachable:
                    say(f"  {index} cannot be reached")
                    self._may_ask_makers = False
                    return False
        return False

    def _compile(self, builds: list[Build]) -> bool:
        extra = os.environ.get("CMAKE_ARGS", "")
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(machine.cores())
        for build in builds:
            # pip's cache ignores CMAKE_ARGS, so it serves only the plain build. What it holds may
            # come from another processor, which is worth one more try without it.
            plain = build.device == "CPU" and not extra
            for cache in [(), ("--no-cache-dir",)] if plain else [("--no-cache-dir",)]:
                works = self._try(
                    *("wheel", "--verbose", "--no-deps", "--no-binary", PACKAGE, *cache),
                    title=(
                        f"Compiling llama.cpp for {build.device}, {jobs} files at a time. "
                        "This is done once, and can take ten minutes or more"
                    ),
                    variables={
                        "CMAKE_ARGS": f"-DLLAVA_BUILD=OFF {build.cmake_args} {extra}".strip(),
                        "CMAKE_BUILD_PARALLEL_LEVEL": jobs,
                        **build.variables,
                    },
                )
                if works:
                    return True
                if works is None:
                    say("  The build failed")
                    break
        return False

    def _try(
        self,
        *command: str,
        title: str,
        variables: dict[str, str] | None = None,
        cuda_major: int | None = None,
    ) -> bool | None:
        """Get a wheel with a pip command and install it. None if there was no wheel to be had."""
        pip = self._environment.pip
        with TemporaryDirectory(dir=self._environment.folder) as folder:
            into = "--dest" if command[0] == "download" else "--wheel-dir"
            self.last = pip(*command, into, folder, self._pin, title=title, variables=variables)
            wheel = next(Path(folder).glob("*.whl"), None)
            if not self.last.ok or wheel is None:
                return None
            self._uninstall()  # or pip would keep a copy of the same version
            installed = pip("install", str(wheel), title=f"Installing {wheel.name}")
        if not installed.ok:
            raise self._environment.failure(f"{wheel.name} could not be installed.", installed)
        if self._works() or (self._add_cuda_runtime(cuda_major) and self._works()):
            return True
        say(f"  It does not work on this {'GPU' if self._needs_gpu else 'machine'}")
        self._uninstall()
        return False

    def _add_cuda_runtime(self, major: int | None) -> bool:
        """For a wheel that did not load. One from pip's own sources says only then what it is."""
        if missing := re.search(r"lib(?:cudart|cublas)\.so\.(\d+)", self.last.output):
            major = int(missing[1])
        loaded = "works: " in self.last.output
        if not (major and self._needs_gpu) or loaded:
            return False
        return cuda.add_runtime(self._environment, major)

    def _uninstall(self) -> None:
        cuda.remove_runtime(self._environment)
        if any(self._environment.packages.glob("llama_cpp_python-*")):
            self._environment.pip("uninstall", "--yes", PACKAGE)
