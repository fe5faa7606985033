"""What the app remembers about this computer's user. No log text goes here."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
from PySide6.QtCore import QSettings

from affreview.user import config_folder
from affreview.widgets import theme

_RECENT_KEPT = 6


class _Switch:
    """A setting that is on or off."""

    def __init__(self, usual: Callable[[], bool]) -> None:
        self._usual = usual

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, settings: Settings, owner: type) -> bool:
        if self._name not in settings._switches:  # a key press reads several, which is slow in Qt
            on = settings.store.value(self._name, self._usual(), type=bool)
            settings._switches[self._name] = bool(on)
        return settings._switches[self._name]

    def __set__(self, settings: Settings, on: bool) -> None:
        settings._switches[self._name] = on
        settings._set(self._name, on)


class Settings:
    dark = _Switch(theme.system_is_dark)
    cover = _Switch(lambda: False)
    markdown = _Switch(lambda: True)
    timeline = _Switch(lambda: False)  # whether it is unfolded
    introduced = _Switch(lambda: False)  # whether the first steps have been seen
    judge_declined = _Switch(lambda: False)  # whether the offer of a judge was turned down

    def __init__(self) -> None:
        file = config_folder() / "settings.ini"
        self.store = QSettings(str(file), QSettings.Format.IniFormat)
        self._switches: dict[str, bool] = {}

    @property
    def reviewer(self) -> str:
        """The name that the user has given, or an empty string until they have."""
        return str(self.store.value("reviewer") or "")

    @reviewer.setter
    def reviewer(self, name: str) -> None:
        self._set("reviewer", name)

    @property
    def zoom(self) -> int:
        return next((z for z in theme.ZOOMS if str(z) == str(self.store.value("zoom"))), 100)

    @zoom.setter
    def zoom(self, per_cent: int) -> None:
        self._set("zoom", per_cent)

    @property
    def keys(self) -> Mapping[str, tuple[str, ...]]:
        """The keys that the user has chosen, by command. None, if that part has been spoilt."""
        chosen = str(self.store.value("keys", "{}"))
        try:
            return msgspec.json.decode(chosen, type=dict[str, tuple[str, ...]])
        except msgspec.DecodeError:
            return {}

    @keys.setter
    def keys(self, chosen: Mapping[str, tuple[str, ...]]) -> None:
        self._set("keys", json.dumps(chosen))

    @property
    def judge(self) -> str | None:
        return str(self.store.value("judge") or "") or None

    @judge.setter
    def judge(self, model: str) -> None:
        self._set("judge", model)

    @property
    def judge_minutes(self) -> int:
        """How long the judge reads after each scan. It is 0 until set for this very judge."""
        minutes, _, judge = str(self.store.value("judge_after_scans") or "").partition(" ")
        return int(minutes) if judge == self.judge and minutes.isdecimal() else 0

    @judge_minutes.setter
    def judge_minutes(self, minutes: int) -> None:
        self._set("judge_after_scans", f"{minutes} {self.judge}")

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
