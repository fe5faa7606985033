"""What goes into the bundle: affreview, what it depends on, and nothing else that is installed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement

from affreview.inference import catalogue
from bundling.places import CHECKOUT, PROJECT

DESKTOP_LIBRARIES = re.compile(
    r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s"
    r"|GL|EGL|xcb|X11|X11-xcb|wayland-\w+|fontconfig|freetype))\.so\.\d"
)
"""Every Linux desktop has these, and its drivers and fonts work only with its own copies."""

GPU_DRIVER = re.compile(r"lib(vulkan|cuda)\.so\.1|vulkan-1\.dll|nvcuda\.dll")
"""These come with the user's GPU driver. Without them ggml skips its GPU module."""

UNWANTED = re.compile(r"direct_url\.json$|\.(h|pxd|pyx|pxi|cc|qm)$|^pyarrow.tests|arrow.*_flight\b")
"""Files with the builder's paths, C sources, Qt's translations, and Arrow's tests and RPC."""

_UNUSED = ["curses", "pydoc_data", "readline", "test", "tkinter", "PySide6.QtNetwork"]


def is_the_users_own(library: str) -> bool:
    """Whether a library must come from the user's system, and so stay out of the bundle."""
    return bool(DESKTOP_LIBRARIES.fullmatch(library) or GPU_DRIVER.fullmatch(library))


def distributions() -> list[metadata.Distribution]:
    """The run-time dependencies, and theirs in turn."""
    found: dict[str, metadata.Distribution] = {}
    wanted = list(map(Requirement, PROJECT["dependencies"]))
    for requirement in wanted:
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        try:
            distribution = metadata.distribution(requirement.name)
        except metadata.PackageNotFoundError:
            raise SystemExit(f"{requirement} is not installed. Install affreview here.") from None
        if found.setdefault(distribution.name, distribution) is distribution:
            wanted += map(Requirement, distribution.requires or [])
    return sorted(found.values(), key=lambda each: each.name.lower())


def excluded() -> list[str]:
    """All else that is installed. PyInstaller would follow optional imports as far as PyTorch."""
    kept = {each.name for each in distributions()} | {"affreview", "pyinstaller"}
    installed = metadata.packages_distributions().items()
    others = [package for package, owners in installed if kept.isdisjoint(owners)]
    return sorted(others + _UNUSED)


def modules() -> list[str]:
    """All of affreview's, since views, exports and child processes are imported by name."""
    paths = (path.relative_to(CHECKOUT) for path in (CHECKOUT / "affreview").rglob("*.py"))
    names = (".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths)
    return sorted(name for name in names if not name.endswith(".__main__"))


def data() -> Iterator[tuple[str, str]]:
    """Each file or folder, and the folder that it goes to. The layout is that of the wheel."""
    for folder in ("resources", "sample_logs"):
        yield str(CHECKOUT / folder), f"affreview/{folder}"
    yield str(catalogue.exchange().path), f"affreview/resources/{catalogue.SHIPPED.name}"
    for path in sorted((CHECKOUT / "affreview").rglob("*")):
        is_for_training = path.is_relative_to(CHECKOUT / "affreview" / "training")
        if path.is_file() and path.suffix not in (".py", ".pyc") and not is_for_training:
            yield str(path), str(path.parent.relative_to(CHECKOUT))
