"""Find the turns where a chatbot misread the person it was talking to."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from affreview.errors import AffreviewError, WorkspaceInUseError

if TYPE_CHECKING:
    from affreview.app.api import Workspace, open_workspace

__all__ = ["AffreviewError", "Workspace", "WorkspaceInUseError", "open_workspace"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the window and the model's process start without it.
    if name in __all__:
        return getattr(import_module("affreview.app.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
