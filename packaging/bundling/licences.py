"""The licence of everything in the bundle, with an index."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from affreview.inference import catalogue
from bundling import contents
from bundling.places import CHECKOUT, PROJECT, RECIPE

_NOTICE = re.compile(r"licen[cs]e|copying|notice|authors|sboms", re.IGNORECASE)
_NOTICES = RECIPE / "notices"
_QT = ("PySide6_Essentials", "shiboken6")  # whose wheels carry no licence


class Part(NamedTuple):
    name: str
    version: str
    terms: str
    files: dict[str, Path]  # by the name that each is given


def gather(folder: Path, llama: Path) -> None:
    apache = {"LICENSE": CHECKOUT / "LICENSE"}
    card = {"model-card.md": CHECKOUT / "resources" / "screener" / "README.md"}
    exchange = catalogue.exchange()
    parts = [
        Part("affreview", PROJECT["version"], PROJECT["license"], apache),
        Part("screener", "", "Its card credits its base model and its data", apache | card),
        Part("exchange-model", "", f"{exchange.licence}; part of {exchange.repo}", apache),
        Part("Python", platform.python_version(), "PSF-2.0", {"LICENSE.txt": _pythons()}),
        Part("llama.cpp", "", "MIT", {"LICENSE": llama / "LICENSE"}),
        *map(of_distribution, [*contents.distributions(), metadata.distribution("pyinstaller")]),
    ]
    if sys.platform == "linux":
        parts += _of_system_libraries(folder.with_name("_internal").glob("lib*.so*"))
    for part in parts:
        if not part.files:
            raise SystemExit(f"{part.name} comes with no licence, so it cannot be passed on.")
        for name, source in part.files.items():
            (target := folder / part.name / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    index = "".join(f"{part.name:<24}{part.version:<20}{part.terms}\n" for part in parts)
    preface = (_NOTICES / "README.txt").read_text("utf-8")
    (folder / "README.txt").write_text(f"{preface}\n{index}", "utf-8")


def of_distribution(distribution: metadata.Distribution) -> Part:
    files = {
        "/".join(file.parts[1:]): Path(str(file.locate()))
        for file in distribution.files or []
        if _NOTICE.search(str(file)) and file.suffix not in (".py", ".pyc", ".pyi")
    }
    if distribution.name in _QT:
        files |= {text.name: text for text in _NOTICES.glob("*GPL*")}
    about = distribution.metadata
    classified = [
        c.rpartition(" :: ")[2] for c in about.get_all("Classifier", []) if "License" in c
    ]
    stated = [*about.get_all("License-Expression", []), *classified, *about.get_all("License", [])]
    terms = stated[0].partition("\n")[0] if stated else "See its folder"
    return Part(distribution.name, distribution.version, terms, files)


def _pythons() -> Path:
    beside = Path(sysconfig.get_path("stdlib"), "LICENSE.txt")
    return beside if beside.exists() else Path(sys.base_prefix, "LICENSE.txt")  # as on Windows


def _of_system_libraries(libraries: Iterable[Path]) -> Iterator[Part]:
    """PyInstaller takes some from the builder's system. Links lead to those of Python packages."""
    names = [f"*/{each.name}" for each in libraries if not each.is_symlink()]
    names = [name for name in names if not name.startswith("*/libpython")]
    owners = {line.partition(":")[0] for line in _dpkg("--search", *names).splitlines()}
    for package in sorted(owners):
        notice = {"copyright": Path("/usr/share/doc", package, "copyright")}
        version = _dpkg("--show", "--showformat=${Version}\n", package).split()[0]
        yield Part(package, version, "See its folder", notice)
    common = {text.name: text for text in Path("/usr/share/common-licenses").iterdir()}
    yield Part("common-licenses", "", "The texts that those files refer to", common)


def _dpkg(*arguments: str) -> str:
    try:
        return subprocess.check_output(["dpkg-query", *arguments], encoding="utf-8")
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            "dpkg cannot say whose the bundled system libraries are, so their licences are "
            "unknown. Build on Debian or Ubuntu."
        ) from error
