"""The user's say over which device the models run on. It holds for window, commands and API."""

import os
from pathlib import Path

from affreview.errors import ModelError
from affreview.user import config_folder

NO_GPU = "AFFREVIEW_NO_GPU"
GPU_INDEX = "AFFREVIEW_GPU_INDEX"

WITHOUT_GPUS = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "HIP_VISIBLE_DEVICES": "-1",
    "GGML_DISABLE_VULKAN": "1",  # where Vulkan is built in
    "VK_LOADER_DRIVERS_DISABLE": "*",  # where it is a module, as in the bundle
}
"""The environment of a process on the CPU. llama.cpp would still start a driver that crashes."""


def switched_off_by() -> str | None:
    """What keeps the models off the GPU, in words, or None if they may use one."""
    if os.environ.get(NO_GPU, "") not in ("", "0"):
        return f"the variable {NO_GPU}"
    return "your settings" if _switch().exists() else None


def switch_gpu(on: bool) -> None:
    """Remember the choice for this user. It applies from the next time that a model starts."""
    try:
        if on:
            _switch().unlink(missing_ok=True)
        else:
            _switch().parent.mkdir(parents=True, exist_ok=True)
            _switch().touch()
    except OSError as error:
        raise ModelError(f"Cannot change {_switch()}: {error.strerror}.") from error
    if on and (cause := switched_off_by()):
        raise ModelError(f"The GPU is still switched off by {cause}. Unset it.")


def chosen_gpu() -> int | None:
    """The one GPU to use, by its place in llama.cpp's list. None for all of them."""
    if not (chosen := os.environ.get(GPU_INDEX)):
        return None
    if not chosen.isdecimal():
        raise ModelError(f"{GPU_INDEX} is “{chosen}”, which is not a number such as 0 or 1.")
    return int(chosen)


def _switch() -> Path:
    return config_folder() / "no-gpu"
