"""What the app remembers about this computer's user. No log text goes here."""

import getpass
import json
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSettings

from affreview.ui import theme

_RECENT_KEPT = 6


class Settings:
    def __init__(self) -> None:
        file = platformdirs.user_config_path("affreview", appauthor=False) / "settings.ini"
        self.store = QSettings(str(file), QSettings.Format.IniFormat)

    @property
    def reviewer(self) -> str:
        return str(self.store.value("reviewer") or getpass.getuser())

    @reviewer.setter
    def reviewer(self, name: str) -> None:
        self._set("reviewer", name)

    @property
    def dark(self) -> bool:
        return bool(self.store.value("dark", theme.system_is_dark(), type=bool))

    @dark.setter
    def dark(self, dark: bool) -> None:
        self._set("dark", dark)

    @property
    def judge(self) -> str | None:
        return str(self.store.value("judge") or "") or None

    @judge.setter
    def judge(self, model: str) -> None:
        self._set("judge", model)

    @property
    def questions(self) -> Path | None:
        return Path(str(path)) if (path := self.store.value("questions")) else None

    @questions.setter
    def questions(self, path: Path | None) -> None:
        self._set("questions", str(path or ""))

    @property
    def recent(self) -> list[Path]:
        paths = map(Path, json.loads(str(self.store.value("recent", "[]"))))
        return [path for path in paths if path.is_file()]

    def opened(self, workspace: Path) -> None:
        paths = [workspace, *(path for path in self.recent if path != workspace)]
        self._set("recent", json.dumps([str(path) for path in paths[:_RECENT_KEPT]]))

    def _set(self, name: str, value: object) -> None:
        self.store.setValue(name, value)
        self.store.sync()
