"""The checkout's virtual environment: making it, running pip in it, and what is done so far."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from bootstrap.progress import Progress, say

# A server that does not answer should cost seconds. One retry makes pip say why it failed.
IMPATIENT = ("--retries", "1", "--timeout", "10")


class SetupError(Exception):
    """Set-up cannot go on, and the message says what to do."""


class Outcome(NamedTuple):
    ok: bool
    output: str

    @property
    def unreachable(self) -> bool:
        """Whether pip got no answer, as opposed to hearing that there is no such file."""
        return not self.ok and "connection broken" in self.output


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")


def may_search_for_wheels() -> bool:
    return not is_set("AFFREVIEW_NO_WHEEL_SEARCH")


@contextmanager
def one_at_a_time(checkout: Path) -> Iterator[None]:
    """Wait for a set-up in another terminal, since two pips in one environment ruin it."""
    if sys.platform == "win32":  # which has no such lock
        yield
        return
    import fcntl

    with (checkout / "pyproject.toml").open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another set-up of this checkout to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError:
            pass  # some network drives have no locks
        yield


class Environment:
    """The `.venv` of a checkout, made if it is missing or its Python no longer starts."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.folder = checkout / ".venv"
        self.scripts = self.folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = self.program("python")
        self.log = self.folder / "setup.log"
        self.packages = packages = self._site_packages() or self._create()
        # Among the packages, so that the record goes when they do, as after a Python upgrade.
        self._record = packages / "affreview-setup"
        # pip writes INSTALLER last, yet would take a package that it half unpacked for installed.
        for package in packages.glob("*.dist-info"):
            if not (package / "INSTALLER").exists():
                shutil.rmtree(package)
        if not self.is_done("pip"):
            self._add_pip()
            self.mark_done("pip")

    def program(self, name: str) -> str:
        return str(self.scripts / (f"{name}.exe" if os.name == "nt" else name))

    def is_done(self, step: str, inputs: str = "done") -> bool:
        """Whether a step has finished, and for these same inputs."""
        mark = self._record / step
        return mark.is_file() and mark.read_bytes() == inputs.encode()

    def mark_done(self, step: str, inputs: str = "done") -> None:
        self._record.mkdir(parents=True, exist_ok=True)
        (self._record / step).write_bytes(inputs.encode())

    def forget(self, step: str) -> None:
        (self._record / step).unlink(missing_ok=True)

    def pip(
        self, *arguments: str, title: str = "", variables: Mapping[str, str] | None = None
    ) -> Outcome:
        quiet = ("--disable-pip-version-check", "--no-input")
        return self.run("-m", "pip", *quiet, *arguments, title=title, variables=variables)

    def run(
        self, *arguments: str, title: str = "", variables: Mapping[str, str] | None = None
    ) -> Outcome:
        """Run the environment's Python into the log, showing progress if there is a title."""
        lines = []
        with (
            self.log.open("a", encoding="utf-8", buffering=1) as log,
            Progress(title) if title else nullcontext() as progress,
            subprocess.Popen(
                [self.python, *arguments],
                cwd=self.folder,
                env={**os.environ, "PYTHONIOENCODING": "utf-8", **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            log.write(f"\n$ python {' '.join(arguments)}\n")
            for line in process.stdout or ():
                lines.append(line)
                log.write(line)
                if progress:
                    progress.read(line)
        return Outcome(process.returncode == 0, "".join(lines))

    def failure(self, summary: str, outcome: Outcome) -> SetupError:
        """An error that quotes the end of the output and says where the rest is."""
        lines = [line.strip() for line in outcome.output.splitlines() if line.strip()]
        quoted = "".join(f"    {line[:200]}\n" for line in lines[-8:])
        return SetupError(f"{summary}\n{quoted}The full output is in {self.log}.")

    def _site_packages(self) -> Path | None:
        if not (self.folder / "pyvenv.cfg").is_file() or not Path(self.python).exists():
            return None
        query = "import sysconfig, tomllib; print(sysconfig.get_path('purelib'))"  # 3.11 or newer
        answer = subprocess.run([self.python, "-I", "-Xutf8", "-c", query], capture_output=True)
        return Path(folder) if (folder := answer.stdout.decode().strip()) else None

    def _create(self) -> Path:
        say(f"Making a Python environment in {self.folder}")
        if (self.folder / "pyvenv.cfg").is_file():
            shutil.rmtree(self.folder)
        command = [sys.executable, "-m", "venv", "--without-pip", str(self.folder)]
        made = subprocess.run(command, capture_output=True, text=True)
        if packages := self._site_packages():
            return packages
        raise SetupError(f"The environment could not be made. {made.stdout}{made.stderr}".strip())

    def _add_pip(self) -> None:
        outcome = self.run("-m", "ensurepip", "--upgrade", "--default-pip")
        if not outcome.ok:
            package = f"python3.{sys.version_info.minor}-venv"
            raise self.failure(
                "This Python cannot put pip in an environment. On Debian and Ubuntu, run "
                f"`sudo apt-get install {package}` and then this command again.",
                outcome,
            )
