"""Qt's plugins for desktops only. The GTK theme alone would bring all of GTK with it."""

import re

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

_UNUSED = re.compile("gtk|egl(?!-plugin)|linuxfb|vnc|vkkhr|evdev|tuio|libinput|tslib|glx")

hiddenimports, _plugins, datas = add_qt6_dependencies(__file__)
binaries = [plugin for plugin in _plugins if not _UNUSED.search(plugin[0].rpartition("plugins")[2])]
