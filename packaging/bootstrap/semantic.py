"""The `semantic` extra, without the gigabytes of CUDA that PyTorch brings on Linux by default."""

from __future__ import annotations

import os
import re
import sys

from bootstrap.environment import IMPATIENT, Environment, may_search_for_wheels

_MAKERS_INDEX = "https://download.pytorch.org/whl/cpu"
_CPU_VERSION = re.compile(r"^Available versions:.*?(\d[\d.]*\+cpu)", re.MULTILINE)


def install_semantic(environment: Environment) -> str | None:
    """Install the extra, or return why that could not be done."""
    torch = _choose_torch(environment)
    if torch is None:
        return "no CPU build of PyTorch could be found"
    requirement, variables = torch
    # In one command, so that pip cannot trade this PyTorch for another.
    outcome = environment.pip(
        *("install", "--editable", f"{environment.checkout}[semantic]", requirement),
        title=f"Installing sentence-transformers and {requirement}",
        variables=variables,
    )
    return None if outcome.ok else f"pip failed (see {environment.log})"


def _choose_torch(environment: Environment) -> tuple[str, dict[str, str]] | None:
    """The PyTorch to ask for, and the settings with which pip finds it."""
    installed = environment.run("-c", "from importlib.metadata import *; print(version('torch'))")
    if installed.ok:
        return f"torch=={installed.output.split()[-1]}", {}
    if sys.platform != "linux":
        return "torch", {}  # the usual build has no CUDA
    if found := _CPU_VERSION.search(environment.pip("index", "versions", "torch").output):
        return f"torch=={found[1]}", {}
    if may_search_for_wheels():
        index = (os.environ.get("AFFREVIEW_TORCH_INDEX") or _MAKERS_INDEX).rstrip("/")
        links = {"PIP_FIND_LINKS": f"{index}/torch/"}
        offered = environment.pip(
            *("index", "versions", "--no-index", *IMPATIENT, "torch"),
            title="Looking for a CPU build of PyTorch",
            variables=links,
        )
        if found := _CPU_VERSION.search(offered.output):
            return f"torch=={found[1]}", links
    return None
