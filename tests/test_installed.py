"""The app as pip installs it from the last commit, run from a folder that is not the checkout."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import lines, run

CHECKOUT = Path(__file__).parents[1]

OPEN_THE_DEMO = """
import time
import affreview.bundled
from PySide6.QtWidgets import QApplication
from affreview.app.window import MainWindow

app = QApplication([])
window = MainWindow()
window.open_demo()
while not window.page.review.has_turn:
    time.sleep(0.05)  # the screener runs at a low priority, and a busy loop would starve it
    app.processEvents()
assert not window.windowIcon().pixmap(16).isNull()
window.close()
print(affreview.bundled.SAMPLE_LOGS)
"""


def install(paths, package):
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        paths["scripts"] / "python",
        "install",
        "-q",
    ]
    options = "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"
    subprocess.run([*command, *options, package], check=True)


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT, encoding="utf-8")


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Of a new environment that borrows this one's dependencies, but not its link to the source."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    root = tmp_path_factory.mktemp("environment")
    venv.create(root, symlinks=os.name == "posix")
    found = sysconfig.get_paths("venv", {"base": root, "platbase": root})
    (Path(found["purelib"]) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    paths = {name: Path(path) for name, path in found.items()}
    install(paths, f"git+{CHECKOUT.as_uri()}@{git('rev-parse', 'HEAD').strip()}")
    return paths


def test_an_install_from_git_has_every_file_that_is_committed(paths):
    listed = git("ls-tree", "-r", "--long", "HEAD", "affreview", "resources", "sample_logs")
    sizes = {name: int(size) for *_, size, name in map(str.split, listed.splitlines())}
    package = paths["purelib"] / "affreview"
    assert len(sizes) > 100
    for left_out in ("training/examples", "training/labels"):
        assert not (package / left_out).exists()
        sizes = {name: size for name, size in sizes.items() if left_out not in name}
    assert {
        name: (package / name.removeprefix("affreview/")).stat().st_size for name in sizes
    } == sizes


def test_an_installed_copy_has_its_resources_and_does_the_main_job(paths, tmp_path):
    python, command = (str(paths["scripts"] / name) for name in ("python", "affreview"))
    folders = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    outside = {"cwd": tmp_path, "env": os.environ | folders | {"PYTHONPATH": ""}, "timeout": 200}
    demo = run("-c", OPEN_THE_DEMO, command=[python], **outside)
    samples = Path(demo.stdout.strip())
    assert samples.is_relative_to(paths["purelib"]), demo.stderr

    def do(*arguments):
        return lines(run(*arguments, command=[command], **outside))

    do("import", "w.affreview", samples / "support.csv")
    do("scan", "w.affreview")
    flagged = next(turn for turn in do("export", "w.affreview", "turns") if turn["flags"])
    where = flagged["conversation_id"], flagged["turn"]
    do("tag", "w.affreview", *where, "wrong-concern", "--reviewer", "qa")
    for name in ("fixes.pdf", "fixes.html"):
        do("export", "w.affreview", "checklist", "-o", name)
    assert (tmp_path / "fixes.pdf").read_bytes().startswith(b"%PDF")
    assert "wrong-concern" in (tmp_path / "fixes.html").read_text(encoding="utf-8")
