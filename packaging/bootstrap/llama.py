"""Getting a llama-cpp-python that works here: a prebuilt wheel if possible, or else compiled."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap import machine
from bootstrap.environment import (
    IMPATIENT,
    Environment,
    Outcome,
    SetupError,
    may_search_for_wheels,
)
from bootstrap.machine import Build, Machine
from bootstrap.progress import say

PACKAGE = "llama-cpp-python"
_MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_DOWNLOAD = ("download", "--no-deps", "--only-binary", PACKAGE)


def install_llama(environment: Environment, pin: str, host: Machine) -> None:
    """Install the version that `pin` names, in the best form that proves to work."""
    installer = _Installer(environment, pin)
    if not (
        installer.works()
        or installer.from_pips_own_sources()
        or (may_search_for_wheels() and installer.from_makers(host.wheel_families()))
    ):
        installer.compile(host.builds())


class _Installer:
    def __init__(self, environment: Environment, pin: str) -> None:
        self._environment = environment
        self._pin = pin
        self._last = Outcome(False, "")  # of the latest attempt, to quote if all of them fail

    def works(self, needs_gpu: bool = False) -> bool:
        """Whether the installed copy is the pinned one and runs the models that ship."""
        models = (self._environment.checkout / "resources").rglob("*.gguf")
        probe = Path(__file__).with_name("probe.py")
        self._last = self._environment.run("-I", str(probe), *map(str, models))
        version = re.escape(self._pin.partition("==")[2])
        found = re.search(rf"^works: {version} on (\w+)$", self._last.output, re.MULTILINE)
        if not self._last.ok or not found or (needs_gpu and found[1] != "GPU"):
            return False
        say(f"llama.cpp runs on the {found[1]}")
        return True

    def from_pips_own_sources(self) -> bool:
        """Take a wheel that pip is set up to find, as on a network with its own wheel store."""
        return bool(self._try(*_DOWNLOAD, title=f"Asking pip for a wheel of {self._pin}"))

    def from_makers(self, families: list[list[str]]) -> bool:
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
                    needs_gpu=kind != "cpu",
                )
                if works:
                    return True
                if works is not None:
                    break
                if self._last.unreachable:
                    say(f"  {index} cannot be reached")
                    return False
        return False

    def compile(self, builds: list[Build]) -> None:
        if not machine.has_compiler():
            raise SetupError(
                f"No prebuilt {PACKAGE} could be had for this machine, and there is no C++ "
                f"compiler to build it with. {machine.compiler_remedy()}"
            )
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
                    return
                if works is None:
                    say("  The build failed")
                    break
        raise self._environment.failure(f"{PACKAGE} could not be built.", self._last)

    def _try(
        self,
        *command: str,
        title: str,
        variables: dict[str, str] | None = None,
        needs_gpu: bool = False,
    ) -> bool | None:
        """Get a wheel with a pip command and install it. None if there was no wheel to be had."""
        pip = self._environment.pip
        with TemporaryDirectory(dir=self._environment.folder) as folder:
            into = "--dest" if command[0] == "download" else "--wheel-dir"
            self._last = pip(*command, into, folder, self._pin, title=title, variables=variables)
            wheel = next(Path(folder).glob("*.whl"), None)
            if not self._last.ok or wheel is None:
                return None
            pip("uninstall", "--yes", PACKAGE)  # or pip would keep a copy of the same version
            installed = pip("install", str(wheel), title=f"Installing {wheel.name}")
        if not installed.ok:
            raise self._environment.failure(f"{wheel.name} could not be installed.", installed)
        if self.works(needs_gpu):
            return True
        say("  It does not work on this machine")
        pip("uninstall", "--yes", PACKAGE)
        return False
