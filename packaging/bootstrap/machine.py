"""What this machine has to run llama.cpp on, and to compile it with."""

from __future__ import annotations

import ctypes.util
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from bootstrap.environment import is_set

# The CUDA versions that llama-cpp-python's makers publish wheels for, newest first.
_CUDA_WHEELS = {13: (2, 0), 12: (5, 4, 3, 2, 1), 11: (8,)}
_COMPILER_REMEDIES = {
    "apt-get": "sudo apt-get update && sudo apt-get install build-essential",
    "dnf": "sudo dnf install gcc-c++ make",
    "pacman": "sudo pacman -S --needed base-devel",
    "xcode-select": "xcode-select --install",
    "winget": (
        "winget install Microsoft.VisualStudio.2022.BuildTools --override "
        '"--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
    ),
}


@dataclass(frozen=True)
class Build:
    """One way to compile llama.cpp."""

    device: str
    cmake_args: str
    variables: dict[str, str] = field(default_factory=dict)


CPU_BUILD = Build("CPU", "-DGGML_METAL=OFF")


@dataclass(frozen=True)
class Machine:
    cuda: tuple[int, int] | None = None  # the newest version that the NVIDIA driver runs
    nvcc: str | None = None
    metal: bool = False
    vulkan: bool = False
    glslc: str | None = None

    @classmethod
    def detect(cls) -> Machine:
        if is_set("AFFREVIEW_NO_GPU"):
            return cls()
        cuda = re.search(r"CUDA (?:\w+ )?Version *: *(\d+)\.(\d+)", _output_of("nvidia-smi"))
        # Servers often have the Vulkan library and no graphics device.
        graphics = sys.platform == "win32" or any(Path("/dev/dri").glob("renderD*"))
        return cls(
            cuda=(int(cuda[1]), int(cuda[2])) if cuda else None,
            nvcc=shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"),
            metal=sys.platform == "darwin" and platform.machine() == "arm64",
            vulkan=graphics and any(map(ctypes.util.find_library, ("vulkan", "vulkan-1"))),
            glslc=shutil.which("glslc"),
        )

    @property
    def has_gpu(self) -> bool:
        return bool(self.cuda or self.metal or self.vulkan)

    def gpu_wheel_families(self) -> list[list[str]]:
        """The kinds of prebuilt GPU wheel to try, best first.

        Those of one family need the same libraries, so if one fails to load, all would.
        """
        families = [
            [f"cu{major}{minor}" for minor in minors if self.cuda and (major, minor) <= self.cuda]
            for major, minors in _CUDA_WHEELS.items()
        ]
        families += [["metal"] if self.metal else [], ["vulkan"] if self.vulkan else []]
        return [family for family in families if family]

    def gpu_builds(self) -> list[Build]:
        """The ways to compile for a GPU, best first. A toolkit is of use only beside its GPU."""
        builds = []
        if self.cuda and self.nvcc:
            builds.append(Build("CUDA", "-DGGML_CUDA=ON", {"CUDACXX": self.nvcc}))
        if self.metal:
            builds.append(Build("Metal", "-DGGML_METAL=ON"))
        if self.vulkan and self.glslc:
            builds.append(Build("Vulkan", "-DGGML_VULKAN=ON"))
        return builds


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_compiler() -> bool:
    if os.environ.get("CXX"):
        return True
    if sys.platform == "darwin":  # where c++ is always there, if only to offer an install
        return bool(_output_of("xcode-select", "--print-path"))
    if sys.platform == "win32":
        studio = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio")
        tools = "Microsoft.VisualStudio.Component.VC.Tools.*"
        query = ("-nologo", "-products", "*", "-requiresAny", "-requires", tools)
        if _output_of(str(studio / "Installer" / "vswhere.exe"), *query):
            return True
    return any(map(shutil.which, ("c++", "g++", "clang++", "cl")))


def compiler_remedy() -> str:
    for program, command in _COMPILER_REMEDIES.items():
        if shutil.which(program):
            return f"Install one with:\n\n    {command}\n\nThen run this command again."
    return "Install GCC, Clang or Visual Studio's C++ build tools, then run this command again."


def _output_of(*command: str) -> str:
    """What a program prints, or nothing if it is missing, fails or hangs."""
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
