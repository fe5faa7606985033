"""The app as pip installs it, run from a folder that is not the checkout."""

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
import affreview.bundled
from PySide6.QtWidgets import QApplication
from affreview.ui.window import MainWindow

app = QApplication([])
window = MainWindow()
window.open_demo()
while not window.page.review.has_turn:
    app.processEvents()
assert not window.windowIcon().pixmap(16).isNull()
window.close()
print(affreview.bundled.SAMPLE_LOGS)
"""


def pip(python, *arguments):
    command = [sys.executable, "-m", "pip", "--python", python, *arguments, "-q", "--no-deps"]
    subprocess.run([*command, "--no-build-isolation"], check=True)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_has_its_resources_and_does_the_main_job(origin, tmp_path):
    # A new environment that borrows this one's dependencies, but not its link to the checkout.
    root = tmp_path / "environment"
    venv.create(root)
    paths = sysconfig.get_paths("venv", {"base": root, "platbase": root})
    (Path(paths["purelib"]) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, command = (str(Path(paths["scripts"]) / name) for name in ("python", "affreview"))
    if origin == "wheel":
        pip(python, "wheel", CHECKOUT, "--wheel-dir", tmp_path)
        package = next(tmp_path.glob("*.whl"))
    elif (CHECKOUT / ".git").exists():
        package = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    pip(python, "install", "--ignore-installed", package)

    folders = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    outside = {"cwd": tmp_path, "env": os.environ | folders | {"PYTHONPATH": ""}, "timeout": 200}
    demo = run("-c", OPEN_THE_DEMO, command=[python], **outside)
    samples = Path(demo.stdout.strip())
    assert samples.is_relative_to(root), demo.stderr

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
