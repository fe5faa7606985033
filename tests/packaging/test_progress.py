import io
import sys
import threading

import pytest
from bootstrap import progress
from bootstrap.progress import Progress, status_of


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("  [76/151] /usr/bin/g++ -DGGML_BUILD -c llama.cpp", "50%, step 76 of 151"),
        ("  [  7%] Building CXX object ggml.cpp.o", "7%"),
        ("  *** Configuring CMake...", "configuring"),
        ("Collecting PySide6-Essentials>=6.8 (from affreview)", "fetching PySide6-Essentials"),
        ("  Downloading llama_cpp_python-0.3.38.tar.gz (79.4 MB)", "fetching llama_cpp_python"),
        ("  Downloading https://example.org/whl/torch-2.0.whl (190 MB)", "fetching torch"),
        ("Installing collected packages: numpy", "unpacking"),
        ("  ggml.c:12: warning: unused variable values[1/2] ", None),
    ],
)
def test_status_of_a_line(line, status):
    assert status_of(line) == status


@pytest.mark.parametrize(("terminal", "ending"), [(True, "\r"), (False, "\n")])
def test_the_latest_status_shows_while_a_step_is_silent(monkeypatch, terminal, ending):
    shown = threading.Event()

    class Screen(io.StringIO):
        def isatty(self):
            return terminal

        def flush(self):
            if f"25%, step 1 of 4{ending}" in self.getvalue():
                shown.set()

    monkeypatch.setattr(sys, "stderr", Screen())
    monkeypatch.setattr(progress, "_LOG_INTERVAL", 0.01)
    with Progress("Compiling") as line:
        line.read("[1/4] g++\n")
        line.read("a warning\n")
        assert shown.wait(30)
