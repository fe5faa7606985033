"""Using the Linux bundle as its users will, on a bare system with no network."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from bundling import bare, contents
from bundling.bare import APP, HOME, BareSystem
from bundling.places import BUNDLE, RECIPE, WORK

_TOOLS = ("unshare", "chroot", "ip", "objdump", "Xvfb", "xdotool", "import", "qemu-x86_64")
_PATIENCE_SECONDS = 300
_PROGRAM = APP / "affreview"
_SAMPLES = APP / "_internal" / "affreview" / "sample_logs"
_WORKSPACE = HOME / "team.affreview"
_DEMO = HOME / ".local" / "share" / "affreview" / "Demo.affreview"
_PROBE = (_PROGRAM, "-P", "-m", "bundling.probe")


def check(judge: Path | None) -> None:
    expect(sys.platform == "linux" and os.geteuid() == 0, "Run the check on Linux, as root.")
    expect(BUNDLE.is_dir(), f"There is no bundle at {BUNDLE}. Build it first.")
    missing = [tool for tool in _TOOLS if not shutil.which(tool)]
    expect(not missing, f"The check needs these programs: {', '.join(missing)}.")
    apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory() as root:
        command = [
            *apart,
            sys.executable,
            "-m",
            __name__,
            root,
            str(judge.resolve() if judge else ""),
        ]
        sys.exit(subprocess.run(command, cwd=RECIPE.parent).returncode)


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {otherwise}")


def _use(root: Path, judge: str) -> Iterator[str]:
    """Each thing that was seen to work."""
    needed, glibc = bare.requirements(BUNDLE)
    unusual = sorted(name for name in needed if not contents.is_the_users_own(name))
    expect(not unusual, f"The bundle links to {', '.join(unusual)}, which it does not hold.")
    yield f"It needs glibc {glibc} and only these of the system: {' '.join(sorted(needed))}"

    system = BareSystem(root, needed)
    module = _finish(system.start(*_PROBE, *contents.modules()))
    yield f"Every module imports, and llama.cpp runs here on {module.strip()}"
    yield from _on_old_processors(system)
    yield _run(system, "doctor").strip()
    yield from _commands(system)
    if judge:
        system.lend(Path(judge), model := HOME / "judge.gguf")
        row = _rows(system, _WORKSPACE, "turns")[1]
        place = row["conversation_key"], str(row["turn"])
        wrote = _run(system, "explain", _WORKSPACE, *place, "--judge", model)
        yield f"The judge wrote: {wrote[:60]!r}"
    with _display() as display:
        yield _demo(system, display)
        yield _double_click(system, display)


def _on_old_processors(system: BareSystem) -> Iterator[str]:
    system.install(qemu := Path(str(shutil.which("qemu-x86_64"))))
    # PyInstaller's loader sets these and restarts itself, which would leave the emulator behind.
    restarted = {
        "LD_LIBRARY_PATH": str(APP / "_internal"),
        "_PYI_ARCHIVE_FILE": str(_PROGRAM),
        "_PYI_PARENT_PROCESS_LEVEL": "-1",
    }
    settings = [part for pair in restarted.items() for part in ("-E", "=".join(pair))]

    def on(processor: str, *command: str | Path) -> subprocess.Popen[str]:
        return system.start(qemu, "-cpu", processor, *settings, *command)

    native = "duckdb", "pandas", "scipy.stats", "typst", "PySide6.QtWidgets"
    _finish(on("Haswell", *_PROBE, *native))
    yield f"On an emulated Haswell (2013): llama.cpp, {', '.join(native)}"
    module = _finish(on("Nehalem", *_PROBE)).strip()
    expect(module == "libggml-cpu-sse42", f"A processor without AVX was given {module}.")
    refusal = on("Nehalem", _PROGRAM, "doctor").communicate()[1]
    expect("needs a processor with AVX2" in refusal, f"The app gave no reason: {refusal}")
    yield f"On an emulated Nehalem (2008): llama.cpp runs on {module}. The app asks for AVX2"


def _commands(system: BareSystem) -> Iterator[str]:
    # Large enough to be read in a child process.
    said = [{"role": "user", "content": "Mr Brown, call me on +44 20 7946 0958. I am scared."}]
    long = {"id": "long", "messages": [*said, {"role": "tool", "content": "word " * 1_500_000}]}
    system.outside(log := HOME / "large.jsonl").write_text(json.dumps(long), "utf-8")
    _run(system, "import", _WORKSPACE, _SAMPLES / "support.csv", log)
    _run(system, "scan", _WORKSPACE)
    yield f"import and scan: {_scanned(system, _WORKSPACE)}"

    _run(system, "tag", _WORKSPACE, "long", "1", "missed-emotion", "--reviewer", "Check")
    files = {
        "checklist.pdf": b"%PDF",
        "report.pdf": b"%PDF",
        "tags.xlsx": b"PK",
        "turns.parquet": b"PAR1",
    }
    for name, magic in files.items():
        _run(system, "export", _WORKSPACE, Path(name).stem, "-o", HOME / name)
        expect(system.outside(HOME / name).read_bytes().startswith(magic), f"{name} is damaged.")
    [masked] = _rows(system, _WORKSPACE, "turns", "--mask", "--text", "scared")[-1:]
    expect("[phone]" in masked["user_text"], "Masking left a phone number.")
    expect(_run(system, "search", _WORKSPACE, "a late refund"), "Search found nothing.")
    _run(system, "themes", _WORKSPACE)
    learnt = json.loads(_run(system, "learning", _WORKSPACE, "--read", "2"))
    expect(learnt["exchange_vectors"] == 2, "The exchange model is missing, or read nothing.")
    yield f"tag, masking, search, themes, learning, and export of {', '.join(files)}"


def _demo(system: BareSystem, display: str) -> str:
    app = system.start(_PROGRAM, "demo", DISPLAY=display)
    window = _window(app, display, "^Demo")

    def screening() -> bool:
        with suppress(psutil.Error):
            children = psutil.Process(app.pid).children()
            return any("affreview.inference.serve" in child.cmdline() for child in children)
        return True

    _wait(app, screening, "the screener to start")
    _wait(app, lambda: not screening(), "the scan to end")
    name = _window(app, display, "^Your name$")
    _x(display, "xdotool", "windowfocus", "--sync", name, "key", "q", "a", "Return", "sleep", "1")
    for step, keys in enumerate(["Escape", "1", "alt+2", "alt+3", "alt+4", "alt+5"]):
        _x(display, "xdotool", "windowfocus", "--sync", window, "key", keys, "sleep", "4")
        _x(display, "import", "-window", "root", picture := WORK / f"check-{step}.png")
        errors = list(system.outside(_DEMO.with_name("reports")).glob("*"))
        expect(not errors, f"The window met an error after {keys}. See {picture}.")
    _x(display, "xdotool", "key", "ctrl+q")
    _finish(app)
    tags = [row["tag"] for row in _rows(system, _DEMO, "tags")]
    expect(len(tags) == 1, f"The key 1 should have made one finding. See {WORK}/check-1.png.")
    return f"demo: {_scanned(system, _DEMO)}, and a key tagged one {tags[0]}. Pictures: {WORK}"


def _double_click(system: BareSystem, display: str) -> str:
    """As the desktop entry starts it. The second time, the workspace is in use."""
    command = _PROGRAM, "--from-desktop", _WORKSPACE
    first = system.start(*command, DISPLAY=display)
    window = _window(first, display, "^team")
    second = system.start(*command, DISPLAY=display)
    refusal = _window(second, display, "^affreview$")
    _x(display, "import", "-window", "root", WORK / "check-refusal.png")
    _x(display, "xdotool", "windowfocus", "--sync", refusal, "key", "Return")
    _finish(second, status=1)
    _x(display, "xdotool", "windowfocus", "--sync", window, "sleep", "1", "key", "ctrl+q")
    _finish(first)
    return "A workspace opens as by a double click, and one that is in use is refused in a dialog"


def _scanned(system: BareSystem, workspace: Path) -> str:
    turns = _rows(system, workspace, "turns")
    statuses = [turn["scan_status"] for turn in turns]
    flagged = sum(bool(turn["flags"]) for turn in turns)
    expect(flagged and not {"failed", "not-scanned"} & set(statuses), "The scan left turns out.")
    return f"{statuses.count('scanned')} turns scanned and {flagged} flagged"


def _rows(system: BareSystem, *arguments: str | Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _run(system, "export", *arguments).split("\n") if line]


def _run(system: BareSystem, *arguments: str | Path) -> str:
    return _finish(system.start(_PROGRAM, *arguments))


def _finish(process: subprocess.Popen[str], status: int = 0) -> str:
    output, errors = process.communicate(timeout=_PATIENCE_SECONDS)
    ended_well = process.returncode == status and "Traceback" not in errors
    expect(ended_well, f"{process.args!s:.300} ended with {process.returncode}:\n{output}{errors}")
    return output


@contextmanager
def _display() -> Iterator[str]:
    # Only the abstract socket, which belongs to this network namespace and is seen in a chroot.
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "unix", "-ac", "-noreset"]
    with subprocess.Popen([*server, "-screen", "0", "1366x768x24"], stdout=subprocess.PIPE) as x:
        assert x.stdout
        try:
            yield f":{int(x.stdout.readline())}"
        finally:
            x.terminate()


def _x(display: str, *command: str | Path) -> str:
    variables = os.environ | {"DISPLAY": display}
    return subprocess.run(command, env=variables, stdout=subprocess.PIPE, encoding="utf-8").stdout


def _window(app: subprocess.Popen[str], display: str, title: str) -> str:
    def found() -> list[str]:
        return _x(display, "xdotool", "search", "--onlyvisible", "--name", title).split()

    _wait(app, found, f"a window named {title}")
    return found()[0]


def _wait(app: subprocess.Popen[str], happened: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not happened():
        if app.poll() is not None:
            sys.exit(f"FAILED: The app ended early:\n{app.communicate()[1]}")
        expect(time.monotonic() < deadline, f"Waited in vain for {what}.")
        time.sleep(0.2)


if __name__ == "__main__":
    started = time.monotonic()
    for finding in _use(Path(sys.argv[1]), sys.argv[2]):
        print(f"[{time.monotonic() - started:3.0f} s] {finding}", flush=True)
    print("The bundle passed.")
