import importlib.util
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from affreview.app import preflight

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is checked")

# A library that has loaded stays loaded, so each check gets a process of its own.
CHECK = """
import sys
from affreview.errors import AffreviewError
from affreview.app.preflight import check_desktop
try:
    check_desktop()
except AffreviewError as error:
    print(error)
else:
    assert "PySide6" not in sys.modules
    from PySide6.QtGui import QGuiApplication
    print("opened on", QGuiApplication([]).platformName())
"""


def check(**variables):
    desktop = ("DISPLAY", "WAYLAND_", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM", "XAUTHORITY")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(desktop)}
    return subprocess.check_output(
        [sys.executable, "-c", CHECK],
        env=inherited | {name: str(value) for name, value in variables.items()},
        cwd=Path(__file__).parents[2],
        text=True,
    ).strip()


@pytest.fixture(scope="module")
def x11(tmp_path_factory):
    """The settings for a display of our own, which lets in only those who have its cookie."""
    if not (shutil.which("Xvfb") and shutil.which("xauth")):
        pytest.skip("needs Xvfb and xauth")
    authority = tmp_path_factory.mktemp("x11") / "authority"

    def add_cookie(display):
        subprocess.run(["xauth", "-q", "-f", authority, "add", display, ".", "ab" * 16], check=True)

    add_cookie(":0")  # the server reads only the cookie, whatever its number
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-auth", authority]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = f":{int(server.stdout.readline())}"
            add_cookie(display)
            yield {"DISPLAY": display, "XAUTHORITY": authority}
        finally:
            server.terminate()


@pytest.fixture
def without(tmp_path):
    """Settings under which some libraries fail to load and one package manager is at hand."""

    def settings(*libraries, manager="apt"):
        for name in [*libraries, manager]:
            (tmp_path / name).touch(0o755)
        return {"LD_LIBRARY_PATH": tmp_path, "PATH": tmp_path}

    return settings


def test_qt_opens_where_the_check_passes(x11):
    assert check(**x11) == "opened on xcb"
    assert check(QT_QPA_PLATFORM="offscreen") == "opened on offscreen"


def test_no_display():
    assert "neither DISPLAY nor WAYLAND_DISPLAY is set" in check()
    assert "Unset QT_QPA_PLATFORM" in check(QT_QPA_PLATFORM="xcb")


def test_a_display_that_turns_us_away(x11, tmp_path):
    message = check(DISPLAY=x11["DISPLAY"], XAUTHORITY=tmp_path / "no-cookie")
    assert f"cannot be reached (DISPLAY={x11['DISPLAY']})" in message


def test_wayland_needs_a_compositor_that_listens(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("wl")  # a socket's path has to be short
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    monkeypatch.setenv("WAYLAND_DISPLAY", "ours")
    monkeypatch.delenv("WAYLAND_SOCKET", raising=False)
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind(str(folder / "ours"))
        compositor.listen()
        assert preflight._wayland_problem() is None
    assert "(WAYLAND_DISPLAY=ours)" in preflight._wayland_problem()


def test_x11_stands_in_for_a_wayland_that_cannot_work(x11, without, tmp_path):
    broken = without("libwayland-cursor.so.0") | {"WAYLAND_DISPLAY": tmp_path / "ours"}
    assert check(**broken).endswith("install libwayland-cursor0")
    assert check(**broken, **x11) == "opened on xcb"


@pytest.mark.parametrize(
    ("manager", "command"),
    [
        ("apt", "apt-get install libxcb-cursor0 libxcb-icccm4"),
        ("dnf", "dnf install xcb-util-cursor xcb-util-wm"),
        ("pacman", "pacman -S --needed xcb-util-cursor xcb-util-wm"),
    ],
)
def test_one_command_installs_all_that_is_missing(x11, without, manager, command):
    message = check(**x11, **without("libxcb-cursor.so.0", "libxcb-icccm.so.4", manager=manager))
    assert message.endswith(command)
    assert message.count("xcb-util-wm") + message.count("libxcb-icccm4") == 1


def test_off_screen_needs_only_what_qtgui_links_to(without):
    offscreen = {"QT_QPA_PLATFORM": "offscreen"}
    assert check(**offscreen, **without("libxcb-cursor.so.0")) == "opened on offscreen"
    assert check(**offscreen, **without("libEGL.so.1")).endswith("install libegl1")


@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_every_library_that_this_qt_links_to_has_a_package():
    folder = Path(importlib.util.find_spec("PySide6").origin).parent / "Qt" / "lib"
    modules = ["Core", "DBus", "Gui", "Widgets", "XcbQpa", "WaylandClient"]
    command = ["readelf", "--dynamic", *(folder / f"libQt6{name}.so.6" for name in modules)]
    linked = set(re.findall(r"\(NEEDED\).*\[(.+)\]", subprocess.check_output(command, text=True)))
    everywhere = re.compile(r"ld-linux|lib(c|m|dl|rt|z|pthread|gcc_s|stdc\+\+)\.so")
    needed = {name for name in linked if not (everywhere.match(name) or (folder / name).exists())}
    assert "libEGL.so.1" in needed
    assert needed <= {*preflight._GUI, *preflight._XCB, *preflight._WAYLAND}
