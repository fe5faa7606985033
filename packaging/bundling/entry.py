"""The bundle's program. It stands in for the `affreview` command and for `python -P -m MODULE`."""

import ctypes
import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from affreview.errors import AffreviewError

APP_ID = "org.affreview.affreview"
_FROM_DESKTOP = "--from-desktop"


def main() -> None:
    _restore_environment()
    match sys.argv[1:]:
        case ["-P", "-m", module, *arguments]:
            _run_child(module, arguments)
        case [flag, *workspace] if flag == _FROM_DESKTOP:
            _open_window(workspace)
        # Windows and macOS pass no flag of ours, but they can be told from a terminal.
        case workspace if sys.stderr is None or os.environ.get("__CFBundleIdentifier") == APP_ID:  # noqa: SIM112
            _open_window(workspace)
        case _:
            _run_command()


def enter_llama_folder() -> None:
    """ggml loads its CPU and GPU modules from the program's folder and the working folder.

    The user's working folder could hold anything, and this one holds the bundle's modules.
    """
    os.chdir(_llama_folder())


def _llama_folder() -> Path:
    package = find_spec("llama_cpp")
    assert package and package.origin
    return Path(package.origin).with_name("lib")


def _check_processor() -> None:
    """DuckDB's wheel for x86-64 Linux dies on import, without a word, on one before Haswell."""
    haswell = _llama_folder() / "libggml-cpu-haswell.so"  # which can say whether this is one
    if haswell.exists() and not ctypes.CDLL(str(haswell)).ggml_backend_score():
        raise AffreviewError(
            "affreview needs a processor with AVX2, which most have had since 2013, and this one "
            "lacks it. In a virtual machine, let the guest see the host's processor."
        )


def _restore_environment() -> None:
    """Keep the bundle's libraries from the programs that it starts, such as a PDF viewer."""
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # its own children set themselves up anew
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if users := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = users


def _run_child(module: str, arguments: list[str]) -> None:
    if module.startswith("affreview.inference."):
        arguments[:1] = [str(Path(model).absolute()) for model in arguments[:1]]
        enter_llama_folder()
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


def _run_command() -> None:
    try:
        _check_processor()
    except AffreviewError as error:
        sys.exit(f"Error: {error}")
    from affreview.app.cli import main as command

    command(prog_name="affreview")


def _open_window(workspace: list[str]) -> None:
    """After a double click nobody sees standard error, so a refusal is shown in a dialog."""
    from affreview.app.preflight import check_desktop

    try:
        _check_processor()
        from affreview.app.launch import launch

        launch(Path(workspace[0]) if workspace else None)
    except AffreviewError as error:
        check_desktop()
        from PySide6.QtCore import Qt
        from PySide6.QtWidgets import QApplication, QMessageBox

        _app = QApplication(["affreview"])
        box = QMessageBox(QMessageBox.Icon.Warning, "affreview", str(error))
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.exec()
        sys.exit(1)


if __name__ == "__main__":
    main()
