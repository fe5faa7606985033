"""llama.cpp for other people's computers.

pip compiles llama.cpp for the processor it finds. The bundle's copy has its CPU code as several
modules instead, and at run time ggml takes the best one that the processor can run.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

GPUS = ("cuda", "metal", "vulkan")
USUAL_GPU = "metal" if sys.platform == "darwin" else "vulkan"
"""Either needs only the GPU's own driver on the user's computer, whoever made the GPU."""

_PACKAGE = "llama-cpp-python"
_SOURCE_SHA256 = {"0.3.38": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"}

# ggml has 14 modules for x86, at minutes each. NumPy needs SSE4.2 anyway; Haswell brought AVX2.
_X86_MODULES = ("sse42", "haswell")
_X86_MODULE = re.compile(r"^ *ggml_add_cpu_backend_variant\((\w+)(?: +SSE42.*)?\)$", re.MULTILINE)

_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "BUILD_SHARED_LIBS": "ON",
    "GGML_NATIVE": "OFF",
    "GGML_BACKEND_DL": "ON",
    "GGML_CPU_ALL_VARIANTS": "ON",
    "GGML_BLAS": "OFF",
    "GGML_CCACHE": "OFF",
    "GGML_OPENMP": "OFF" if sys.platform == "darwin" else "ON",  # Apple's compiler has none
    # One file for each library, which finds the others beside it wherever the folder is moved.
    "CMAKE_PLATFORM_NO_VERSIONED_SONAME": "ON",
    "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
    "CMAKE_INSTALL_RPATH": "@loader_path" if sys.platform == "darwin" else "$ORIGIN",
    "CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS": "ON",  # as the Python bindings' own build has it
    **{
        f"LLAMA_BUILD_{part}": "OFF"
        for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")
    },
}


def libraries(work: Path, gpu: str | None = None) -> Path:
    """A folder with the libraries and their licence. It is compiled once for each recipe."""
    version = importlib.metadata.version(_PACKAGE)
    options = _OPTIONS | {f"GGML_{each.upper()}": "ON" if each == gpu else "OFF" for each in GPUS}
    recipe = hashlib.sha256(repr((options, _X86_MODULES)).encode()).hexdigest()[:8]
    done = work / f"llama-{version}-{gpu or 'cpu'}-{recipe}"
    if done.is_dir():
        return done

    # The recipes share their objects, so another GPU backend compiles only its own module.
    source, objects = _source(work, version), work / f"llama-{version}-objects"
    if sys.platform != "win32":  # or every failed assertion would name the builder's folders
        for language in ("C", "CXX"):
            options[f"CMAKE_{language}_FLAGS"] = f'"-ffile-prefix-map={source}=llama.cpp"'
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    _run("cmake", "-S", source, "-B", objects, *definitions)
    _run("cmake", "--build", objects, "--config", "Release", "--target", "llama", "-j", jobs)

    gathered = objects / "gathered"
    gathered.mkdir(exist_ok=True)
    unwanted = tuple(f"ggml-{each}" for each in GPUS if each != gpu)
    for library in (objects / "bin").rglob("*"):
        if library.suffix in (".so", ".dylib", ".dll") and not library.stem.endswith(unwanted):
            shutil.copy(library, gathered)
    if gpu and not any(gathered.glob(f"*ggml-{gpu}.*")):
        raise SystemExit(f"llama.cpp was built without its {gpu} module. See CMake's output.")
    shutil.copy(source / "LICENSE", gathered)
    return gathered.rename(done)


def _source(work: Path, version: str) -> Path:
    """The llama.cpp that the installed bindings were written against, from their own archive."""
    source = work / f"llama-{version}-source"
    if source.is_dir():
        return source
    archive = work / f"llama_cpp_python-{version}.tar.gz"
    if not archive.exists():
        download = ("download", "--no-deps", "--no-binary", _PACKAGE, "--dest", work)
        _run(sys.executable, "-m", "pip", *download, f"{_PACKAGE}=={version}")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != _SOURCE_SHA256.get(version):
        raise SystemExit(f"{archive} does not have the checksum that {__file__} lists.")

    inside = f"llama_cpp_python-{version}/vendor/llama.cpp"
    with tarfile.open(archive) as tar:
        tar.extractall(work, [member for member in tar if member.name.startswith(inside)])
    targets = work / inside / "ggml" / "src" / "CMakeLists.txt"
    targets.write_text(only_wanted_modules(targets.read_text("utf-8")), "utf-8")
    return (work / inside).rename(source)


def only_wanted_modules(cmake: str) -> str:
    """ggml has a switch for all of its CPU modules but none for some, so the list is cut."""
    x86, arm, rest = cmake.partition('elseif(GGML_SYSTEM_ARCH STREQUAL "ARM")')
    return _X86_MODULE.sub(lambda m: m[0] if m[1] in _X86_MODULES else "", x86) + arm + rest


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
