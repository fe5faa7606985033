"""The steps of set-up, each skipped once done, and the hand-over to the app or the tests."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tomllib
from pathlib import Path

from bootstrap.environment import Environment, SetupError, is_set, one_at_a_time
from bootstrap.llama import PACKAGE, install_llama
from bootstrap.machine import Machine
from bootstrap.progress import say
from bootstrap.semantic import install_semantic

_CHECKOUT = Path(__file__).resolve().parents[2]
# The tests draw off screen, which still takes Qt's system libraries.
_CHECK_QT = """
import sys
from affreview.errors import AffreviewError
from affreview.app.preflight import check_desktop
try:
    check_desktop()
except AffreviewError as error:
    sys.exit(str(error))
"""


def main(arguments: list[str]) -> int:
    command = arguments[0] if arguments else ""
    try:
        with one_at_a_time(_CHECKOUT):
            environment = Environment(_CHECKOUT)
            set_up(environment, dev=command == "test", retry=command == "setup")
        if command == "setup":
            say(f"affreview is set up. Its command is {environment.program('affreview')}")
            return 0
        os.environ["PATH"] = os.pathsep.join([str(environment.scripts), *os.get_exec_path()])
        if command == "test":
            return _test(environment, arguments[1:])
        return _hand_over([environment.program("affreview"), *arguments])
    except SetupError as error:
        say(str(error))
    except OSError as error:
        say(f"Set-up stopped: {error}. If that persists, delete {_CHECKOUT / '.venv'} and retry.")
    except KeyboardInterrupt:
        say("\nStopped. Run the same command to carry on from the last finished step.")
        return 130
    return 1


def set_up(environment: Environment, *, dev: bool, retry: bool) -> None:
    """Do what is left to do. `retry` has another go at the GPU, and at what was left out."""
    project = (environment.checkout / "pyproject.toml").read_bytes()
    # An editable install points at the checkout, so it is also out of date after a move.
    inputs = hashlib.sha256(project + bytes(environment.checkout)).hexdigest()

    pin = llama_pin(project.decode())
    if not environment.is_done("llama", pin) or (retry and Machine.detect().has_gpu):
        environment.forget("llama")
        install_llama(environment, pin, Machine.detect())
        environment.mark_done("llama", pin)

    if not environment.is_done("dev" if dev else "app", inputs):
        environment.forget("app")
        environment.forget("dev")
        outcome = environment.pip(
            *("install", "--editable", f"{environment.checkout}{'[dev]' if dev else ''}"),
            title=f"Installing affreview{' and its test tools' if dev else ''}",
        )
        if not outcome.ok:
            raise environment.failure("affreview could not be installed.", outcome)
        for step in ["app", "dev"] if dev else ["app"]:
            environment.mark_done(step, inputs)

    if not environment.is_done("exchange", inputs) or retry:
        _fetch_exchange_model(environment)
        environment.mark_done("exchange", inputs)

    given_up = environment.is_done("no-semantic", inputs) and not retry
    if not environment.is_done("semantic", inputs) and not given_up:
        if problem := install_semantic(environment):
            say(
                f"Warning: the semantic extra is left out, because {problem}. Importing, "
                "scanning, tagging and exporting work without it. To try again, run "
                "`python3 packaging/run.py setup`."
            )
        environment.mark_done("no-semantic" if problem else "semantic", inputs)


def _fetch_exchange_model(environment: Environment) -> None:
    if is_set("AFFREVIEW_NO_MODEL_DOWNLOAD"):
        return
    command = "-m", "affreview", "models", "download", "exchange"
    if not environment.run(*command, title="Fetching the exchange model (0.27 GB)").ok:
        say(
            f"The exchange model could not be fetched (see {environment.log}). Everything runs "
            "without it, but the queue learns more slowly. To try again, run "
            "`python3 packaging/run.py setup`."
        )


def llama_pin(pyproject: str) -> str:
    requirements: list[str] = tomllib.loads(pyproject)["project"]["dependencies"]
    for requirement in requirements:
        if (pin := requirement.replace(" ", "")).startswith(f"{PACKAGE}=="):
            return pin
    raise SetupError(f"pyproject.toml has to pin {PACKAGE} to one version, with ==.")


def _test(environment: Environment, arguments: list[str]) -> int:
    os.chdir(environment.checkout)
    offscreen = {"QT_QPA_PLATFORM": "offscreen", **os.environ}
    if status := subprocess.call([environment.python, "-c", _CHECK_QT], env=offscreen):
        return status
    in_parallel = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"]
    return _hand_over([environment.python, "-m", "pytest", *in_parallel, *arguments])


def _hand_over(command: list[str]) -> int:
    if os.name != "nt":  # on Windows, exec returns to the prompt before the program ends
        os.execv(command[0], command)
    return subprocess.call(command)
