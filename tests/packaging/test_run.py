import ast
import subprocess
import sys
from pathlib import Path

import pytest
from bootstrap.environment import one_at_a_time
from bootstrap.main import llama_pin

ROOT = Path(__file__).parents[2]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere any PyTorch will do")


@linux_only
def test_set_up_resumes_then_is_skipped_until_the_project_changes(site, monkeypatch):
    monkeypatch.setenv("AFFREVIEW_NO_WHEEL_SEARCH", "1")
    site.offer_llama(site.links, "from the wheel store")
    site.offer_torch(site.links, "2.0+cpu")
    site.offer_torch(site.links, "3.0")
    backend = site.checkout / "backend.py"
    working = backend.read_text()
    backend.write_text("raise SystemExit('the line went dead')")

    stopped = site.run("demo")
    assert stopped.returncode == 1
    assert "affreview could not be installed" in stopped.stderr
    assert "setup.log" in stopped.stderr

    backend.write_text(working)
    [packages] = site.checkout.glob(".venv/lib/*/site-packages")
    half_unpacked = packages / "torch-2.0+cpu.dist-info"
    half_unpacked.mkdir()
    (half_unpacked / "METADATA").write_text("Metadata-Version: 2.1\nName: torch\nVersion: 2.0+cpu")
    resumed = site.run("export", "my logs.affreview")
    assert resumed.stdout == "affreview ran with ['export', 'my logs.affreview']\n"
    assert resumed.returncode == 7
    assert "llama" not in resumed.stderr
    assert site.installed("torch", "VERSION") == "2.0+cpu"
    assert site.run("demo").stderr == ""

    with (site.checkout / "pyproject.toml").open("a") as project:
        project.write("# changed\n")
    changed = site.run("setup")
    assert (changed.returncode, changed.stdout) == (0, "")
    assert "Installing affreview" in changed.stderr
    assert "llama" not in changed.stderr
    assert site.requests == []


@linux_only
def test_without_a_cpu_pytorch_the_app_runs_and_setup_tries_again(site, quick_environment):
    quick_environment(site.checkout)
    site.offer_llama(site.links, "from the wheel store")
    site.offer_torch(site.links, "3.0")

    first = site.run("demo")
    assert "Warning: the semantic extra is left out" in first.stderr
    assert "The exchange model could not be fetched" in first.stderr
    assert "affreview ran" in first.stdout
    assert site.installed("torch", "VERSION") == ""
    assert site.run("demo").stderr == ""

    site.offer_torch(site.served / "torch", "2.0+cpu")
    assert "Warning" not in site.run("setup").stderr
    assert site.installed("torch", "VERSION") == "2.0+cpu"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such lock")
def test_a_second_set_up_waits_for_the_first(site):
    command = [sys.executable, site.checkout / "packaging" / "run.py", "setup"]
    with (
        one_at_a_time(site.checkout),
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second,
    ):
        said = second.stderr.readline()
        second.kill()
    assert said.startswith("Waiting for another set-up")
    assert not (site.checkout / ".venv").exists()


def test_an_old_python_is_told_what_it_needs(monkeypatch):
    script = ast.parse((ROOT / "packaging/run.py").read_text(), feature_version=(3, 7))
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"Python 3\.11 or newer"):
        patch.setattr(sys, "version_info", (3, 10, 13))
        exec(compile(script, "run.py", "exec"), {"__name__": "__main__"})


def test_the_project_pins_llama_cpp_python():
    assert llama_pin((ROOT / "pyproject.toml").read_text("utf-8")).startswith("llama-cpp-python==0")
