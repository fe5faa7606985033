"""The recipe's quick parts. `packaging/bundle.py check` tests a built bundle."""

import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from bundling import contents, entry, llama
from bundling.places import RECIPE

from affreview.inference import catalogue


def test_only_two_x86_modules_are_built_and_other_processors_keep_theirs():
    cmake = """
        ggml_add_cpu_backend_variant(x64)
        ggml_add_cpu_backend_variant(sse42     SSE42)
            ggml_add_cpu_backend_variant(zen4  SSE42 AVX AVX512)
        ggml_add_cpu_backend_variant(haswell   SSE42 AVX AVX2)
    elseif(GGML_SYSTEM_ARCH STREQUAL "ARM")
        ggml_add_cpu_backend_variant(apple_m1)
    """
    kept = llama.only_wanted_modules(cmake)
    names = ("x64", "sse42", "zen4", "haswell", "apple_m1")
    assert [name for name in names if f"({name}" in kept] == ["sse42", "haswell", "apple_m1"]


def test_the_bundle_takes_what_is_loaded_by_name_and_no_extra():
    assert {"affreview.inference.serve", "affreview.importing.serve"} <= set(contents.modules())
    data = {Path(source).name: folder for source, folder in contents.data()}
    assert Path(data["1-logs-and-review.sql"]) == Path("affreview/workspace/steps")
    assert data[catalogue.exchange().file] == "affreview/resources/models"
    excluded = set(contents.excluded())
    assert "pytest" in excluded
    assert excluded.isdisjoint({"affreview", "duckdb", "llama_cpp", "markupsafe", "shiboken6"})


def test_each_hook_is_named_as_pyinstaller_looks_for_it():
    for hook in (RECIPE / "hooks").rglob("*.py"):
        assert hook.parent.name == "hooks" and find_spec(hook.stem.removeprefix("hook-"))


def test_a_models_process_leaves_the_users_folder_but_keeps_its_file(tmp_path, monkeypatch):
    seen = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"LD_LIBRARY_PATH": "/bundle"})
    monkeypatch.setattr(
        sys, "argv", ["app", "-P", "-m", "affreview.inference.serve", "mine", "cpu"]
    )
    monkeypatch.setattr("runpy.run_module", lambda *_, **__: seen.extend([*sys.argv, Path.cwd()]))
    entry.main()
    assert seen[1:3] == [str(tmp_path / "mine"), "cpu"]
    assert seen[3].parts[-2:] == ("llama_cpp", "lib")
    assert sys.platform != "linux" or "LD_LIBRARY_PATH" not in os.environ


@pytest.mark.skipif(sys.platform != "linux", reason="the Linux installer")
def test_installing_makes_a_desktop_entry_and_removing_keeps_the_users_work(tmp_path):
    bundle = shutil.copytree(RECIPE / "linux", tmp_path / "unpacked here")
    (bundle / "affreview.svg").write_text("<svg/>")
    (bundle / "affreview").write_text('#!/bin/sh\necho "$@" >~/part && mv ~/part ~/started\n')
    (bundle / "affreview").chmod(0o755)
    home = tmp_path / "Zoë's $home"
    (work := home / ".local/share/affreview/Demo.affreview").parent.mkdir(parents=True)
    work.write_text("work")

    def run(*command):
        variables = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        return subprocess.check_output(command, env=variables, encoding="utf-8")

    run(bundle / "install.sh")
    installed = home / ".local/opt/affreview"
    run(installed / "install.sh")  # over itself
    assert (home / ".local/bin/affreview").resolve() == installed / "affreview"
    if all(map(shutil.which, ["gio", "update-mime-database", "update-desktop-database"])):
        run("gio", "open", work)
        deadline = time.monotonic() + 30
        while not (home / "started").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert (home / "started").read_text() == f"--from-desktop {work}\n"

    run(installed / "install.sh", "--remove")
    assert sorted(home.rglob("*affreview*")) == [work.parent, work]
