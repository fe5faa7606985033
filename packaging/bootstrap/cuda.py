"""NVIDIA's run-time libraries, which CUDA wheels of llama.cpp link to and the driver lacks."""

from __future__ import annotations

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap.environment import Environment

_LIBRARY = re.compile(r"(lib)?(cudart|cublas|nvrtc).*\.(so[.\d]*|dll)")


def add_runtime(environment: Environment, major: int) -> bool:
    """Put cudart and cuBLAS beside llama.cpp's own libraries, which is where those look first.

    They are not installed as packages, so a PyTorch that wants other versions cannot replace them.
    """
    # Any release of a major version runs on any driver for it. From 13 the names have no suffix.
    suffix = f"-cu{major}" if major < 13 else f"=={major}.*"
    with TemporaryDirectory(dir=environment.folder) as folder:
        fetched = environment.pip(
            *("install", "--only-binary", ":all:", "--target", folder),
            *(f"nvidia-cuda-runtime{suffix}", f"nvidia-cublas{suffix}"),
            title=f"Fetching NVIDIA's CUDA {major} libraries (about 0.7 GB)",
        )
        if fetched.ok:
            _destination(environment).mkdir(parents=True, exist_ok=True)
            for library in _libraries(Path(folder)):
                library.replace(_destination(environment) / library.name)
    return fetched.ok


def remove_runtime(environment: Environment) -> None:
    for library in _libraries(_destination(environment)):
        library.unlink()


def _destination(environment: Environment) -> Path:
    return environment.packages / "llama_cpp" / "lib"


def _libraries(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if _LIBRARY.fullmatch(file.name)]
