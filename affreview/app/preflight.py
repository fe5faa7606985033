"""Whether a window can open, asked before Qt starts: Qt answers by aborting the process."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import shutil
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from affreview.errors import AffreviewError


class _Packages(NamedTuple):
    apt: str
    dnf: str
    pacman: str


# The system libraries that PySide6's wheels link to, and the packages that hold them.
_GUI = {
    "libEGL.so.1": _Packages("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": _Packages("libgl1", "libglvnd-glx", "libglvnd"),
    "libX11.so.6": _Packages("libx11-6", "libX11", "libx11"),
    "libdbus-1.so.3": _Packages("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": _Packages("libfontconfig1", "fontconfig", "fontconfig"),
    "libfreetype.so.6": _Packages("libfreetype6", "freetype", "freetype2"),
    "libglib-2.0.so.0": _Packages("libglib2.0-0", "glib2", "glib2"),
    "libgthread-2.0.so.0": _Packages("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": _Packages("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libzstd.so.1": _Packages("libzstd1", "libzstd", "zstd"),
}
_XCB = {
    "libX11-xcb.so.1": _Packages("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb.so.1": _Packages("libxcb1", "libxcb", "libxcb"),
    "libxcb-cursor.so.0": _Packages("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": _Packages("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": _Packages("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": _Packages("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": _Packages("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-render.so.0": _Packages("libxcb-render0", "libxcb", "libxcb"),
    "libxcb-render-util.so.0": _Packages(
        "libxcb-render-util0", "xcb-util-renderutil", "xcb-util-renderutil"
    ),
    "libxcb-shape.so.0": _Packages("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-shm.so.0": _Packages("libxcb-shm0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": _Packages("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-util.so.1": _Packages("libxcb-util1", "xcb-util", "xcb-util"),
    "libxcb-xfixes.so.0": _Packages("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": _Packages("libxcb-xkb1", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": _Packages(
        "libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"
    ),
}
_WAYLAND = {
    "libwayland-client.so.0": _Packages("libwayland-client0", "libwayland-client", "wayland"),
    "libwayland-cursor.so.0": _Packages("libwayland-cursor0", "libwayland-cursor", "wayland"),
}
_INSTALL_COMMANDS = {
    "apt": "{sudo}apt-get update && {sudo}apt-get install {packages}",
    "dnf": "{sudo}dnf install {packages}",
    "pacman": "{sudo}pacman -S --needed {packages}",
}
_WITHOUT_A_WINDOW = "The import, scan, tag and export commands need no display."


def check_desktop() -> None:
    """Raise an error that gives the remedy if Qt lacks a display or a system library."""
    if sys.platform != "linux":
        return  # elsewhere the wheels carry what they need, and there is always a desktop
    # Qt takes the first platform that works, so one is enough.
    problems = []
    for platform in _platforms():
        problem = _problem_with(platform)
        if problem is None:
            return
        problems.append(problem)
    if problems:
        raise AffreviewError(problems[0])
    raise AffreviewError(
        "There is no display to open the window on: neither DISPLAY nor WAYLAND_DISPLAY is set. "
        f"Start affreview from a desktop session, or log in with `ssh -X`. {_WITHOUT_A_WINDOW}"
    )


def _platforms() -> list[str]:
    """The platform plugins that Qt would try, in its order."""
    if chosen := os.environ.get("QT_QPA_PLATFORM", "").strip(";"):
        return [entry.partition(":")[0].lower() for entry in chosen.split(";") if entry]
    wayland = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland"
    return (["wayland"] if wayland else []) + (["xcb"] if os.environ.get("DISPLAY") else [])


def _problem_with(platform: str) -> str | None:
    if platform == "xcb":
        return _library_problem("libQt6XcbQpa.so.6", _GUI | _XCB) or _x11_problem()
    if platform.startswith("wayland"):
        return _library_problem("libQt6WaylandClient.so.6", _GUI | _WAYLAND) or _wayland_problem()
    return _library_problem("libQt6Gui.so.6", _GUI)


def _library_problem(qt_library: str, needs: Mapping[str, _Packages]) -> str | None:
    pyside = importlib.util.find_spec("PySide6")
    if pyside is None or pyside.origin is None:
        return "Qt is not installed. Install it with: pip install PySide6-Essentials"
    path = Path(pyside.origin).parent / "Qt" / "lib" / qt_library
    # A distribution's own PySide6 keeps Qt elsewhere, and its package brings the libraries.
    error = _load_error(str(path)) if path.exists() else None
    if error is None:
        return None
    # The loader names only the first library that it misses, and one command should fix them all.
    missing = {name: packages for name, packages in needs.items() if _is_missing(name)}
    if not missing:
        return f"Qt cannot be loaded ({error}). Install or update the library that this names."
    return f"Qt needs system libraries that are missing: {', '.join(missing)}. {_remedy(missing)}"


def _load_error(library: str) -> str | None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return None


def _is_missing(library: str) -> bool:
    """Whether the library itself is at fault, rather than another that it needs."""
    return f"{library}:" in (_load_error(library) or "")


def _remedy(missing: Mapping[str, _Packages]) -> str:
    sudo = "" if os.geteuid() == 0 else "sudo "
    commands = {
        manager: command.format(
            sudo=sudo,
            packages=" ".join(dict.fromkeys(getattr(names, manager) for names in missing.values())),
        )
        for manager, command in _INSTALL_COMMANDS.items()
    }
    for manager, command in commands.items():
        if shutil.which(manager):
            return f"Install them with:\n\n    {command}"
    examples = "\n    ".join(commands.values())
    return f"Install them with your package manager. On Debian, Fedora and Arch:\n\n    {examples}"


def _x11_problem() -> str | None:
    display = os.environ.get("DISPLAY")
    if not display:
        return (
            "QT_QPA_PLATFORM asks for X11, but DISPLAY is not set. Unset QT_QPA_PLATFORM, or "
            f"start affreview from an X11 desktop session. {_WITHOUT_A_WINDOW}"
        )
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: a server resets when its only client leaves, and may turn Qt away meanwhile.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    if not xcb.xcb_connection_has_error(connection):
        return None
    return _unreachable(f"DISPLAY={display}")


def _wayland_problem() -> str | None:
    if "WAYLAND_SOCKET" in os.environ:
        return None  # the compositor has handed over an open connection
    display = os.environ.get("WAYLAND_DISPLAY") or "wayland-0"
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(Path(os.environ.get("XDG_RUNTIME_DIR", "")) / display))
        except OSError:
            return _unreachable(f"WAYLAND_DISPLAY={display}")
    return None


def _unreachable(setting: str) -> str:
    return (
        f"The display cannot be reached ({setting}). Start affreview from a terminal on the "
        "desktop, as the user who is logged in there and without sudo, or log in again with "
        f"`ssh -X`. {_WITHOUT_A_WINDOW}"
    )
