"""A Linux desktop with nothing else on it: no Python, no shell, no compiler, and one plain user."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bundling.contents import DESKTOP_LIBRARIES
from bundling.places import BUNDLE

HOME = Path("/home/reviewer")
APP = Path("/opt/Zoë's apps/affreview")  # a path that careless quoting or encoding would break

_USER = 1000
_LENT = [
    "/dev/null",
    "/dev/urandom",
    "/etc/fonts",
    "/proc",
    "/sys/devices/system/cpu",
    "/usr/lib/locale",
    "/usr/share/X11",
    "/usr/share/fontconfig",
    "/usr/share/fonts",
    "/usr/share/zoneinfo",
]


def requirements(bundle: Path) -> tuple[set[str], str]:
    """The libraries that the bundle links to but does not hold, and the glibc that it needs."""
    files = [path for path in bundle.rglob("*") if path.is_file()]
    programs = [path for path in files if path.name == "affreview" or ".so" in path.suffixes]
    headers = subprocess.check_output(["objdump", "-p", *programs], encoding="utf-8")
    needed = set(re.findall(r"^ +NEEDED +(\S+)$", headers, re.MULTILINE))
    glibc = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", headers)))
    return needed - {path.name for path in files}, f"2.{glibc}"


class BareSystem:
    """Make it as root, in namespaces of its own, so that its mounts go when the process ends."""

    def __init__(self, root: Path, libraries: Iterable[str]) -> None:
        self._root = root
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", root], check=True)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self.lend(BUNDLE, APP)
        for path in filter(Path.exists, map(Path, _LENT)):
            self.lend(path, path)
        known = subprocess.check_output(["ldconfig", "-p"], encoding="utf-8")
        for name in filter(DESKTOP_LIBRARIES.fullmatch, libraries):
            if found := re.search(rf"\t{re.escape(name)} .*=> (.+)", known):
                self.install(Path(found[1]))
        for folder in (HOME, Path("/tmp")):
            self.outside(folder).mkdir(parents=True)
            shutil.chown(self.outside(folder), _USER, _USER)
        passwd = f"reviewer:x:{_USER}:{_USER}::{HOME}:/nonexistent\n"
        self.outside(Path("/etc/passwd")).write_text(passwd, "utf-8")

    def outside(self, path: Path) -> Path:
        """Where a path of the bare system is, as seen from this one."""
        return self._root / path.relative_to("/")

    def lend(self, source: Path, path: Path) -> None:
        """Let it read a file or a folder."""
        target = self.outside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir()
        else:
            target.touch()
        subprocess.run(["mount", "--rbind", "-o", "ro", source, target], check=True)

    def install(self, program: Path) -> None:
        """Copy in a program or a library, with those that it links to."""
        linked = subprocess.run(["ldd", program], capture_output=True, encoding="utf-8").stdout
        for file in [program, *map(Path, re.findall(r"(/\S+) \(0x", linked))]:
            self.outside(file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, self.outside(file))

    def start(self, *command: str | Path, **variables: str) -> subprocess.Popen[str]:
        plain: dict[str, Any] = {"HOME": HOME, "PATH": "/nonexistent", "LANG": "C.UTF-8"}
        return subprocess.Popen(
            [str(shutil.which("chroot")), f"--userspec={_USER}:{_USER}", self._root, *command],
            env=plain | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
