"""From the checkout to a folder that runs on a computer with no Python."""

from __future__ import annotations

import hashlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from affreview.inference import catalogue
from affreview.jobs import JobContext
from affreview.scanning import models
from bundling import licences, llama
from bundling.places import BUNDLE, CHECKOUT, DIST, PROJECT, RECIPE, WORK

_ICON = CHECKOUT / "resources" / "icons" / "app.svg"
_SYSTEM = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]


def build(gpu: str | None) -> None:
    import PyInstaller.__main__

    WORK.mkdir(parents=True, exist_ok=True)
    models.download(catalogue.exchange(), JobContext())
    libraries = llama.libraries(WORK, gpu)
    folders = ["--workpath", WORK, "--distpath", DIST]
    arguments = [RECIPE / "affreview.spec", "--noconfirm", *folders, "--", libraries, _bitmap()]
    PyInstaller.__main__.run(list(map(str, arguments)))

    if _SYSTEM == "macos":
        licences.gather(BUNDLE / "Contents" / "Resources" / "licences", libraries)
        # Adding files broke the ad hoc signature, without which Apple silicon runs nothing.
        subprocess.run(["codesign", "--force", "--deep", "--sign", "-", BUNDLE], check=True)
    else:
        licences.gather(BUNDLE / "licences", libraries)
        shutil.copytree(RECIPE / _SYSTEM, BUNDLE, dirs_exist_ok=True)
        shutil.copy(_ICON, BUNDLE / "affreview.svg")


def archive(gpu: str) -> Path:
    unusual = "" if gpu == llama.USUAL_GPU else gpu.replace("none", "cpu")
    parts = "affreview", PROJECT["version"], _SYSTEM, platform.machine().lower(), unusual
    stem = DIST / "-".join(filter(None, parts))
    kind = "zip" if _SYSTEM == "windows" else "gztar"  # Python's zip would lose links and modes
    packed = Path(shutil.make_archive(str(stem), kind, DIST, BUNDLE.name))
    with packed.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    Path(f"{packed}.sha256").write_bytes(f"{digest}  {packed.name}\n".encode())
    return packed


def _bitmap() -> Path:
    """The icon as a PNG, from which PyInstaller makes the forms for Windows and macOS."""
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(_ICON))
    reader.setScaledSize(QSize(1024, 1024))
    if not reader.read().save(str(path := WORK / "affreview.png")):
        raise SystemExit(f"Qt cannot draw {_ICON}: {reader.errorString()}.")
    return path
