"""Masking the screen, erasing, backing up, and noting in the trail what was opened."""

from __future__ import annotations

from collections import deque

from PySide6.QtCore import QTimer

from affreview.masking.masker import UNMASKED, Terms
from affreview.privacy.ui import feature_backups
from affreview.privacy.ui.feature_sightings import Sightings
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.context_feature import Feature
from affreview.widgets.dialogs import present
from affreview.widgets.jobs_background import AFTER_PAINTING_MS
from affreview.workspace import masking, trail
from affreview.workspace.changes import Changes, Topic

_SETTING = "masked"


class Privacy(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        masked = context.settings.store.value(_SETTING, False, type=bool)
        context.masker = masking.masker(self.database) if masked else UNMASKED
        self._last_opened: tuple[str, str, bool] | None = None
        self._unrecorded: deque[tuple[str, str, dict[str, object]]] = deque()
        self._writing = QTimer(self, singleShot=True, interval=AFTER_PAINTING_MS)
        self._writing.timeout.connect(lambda: self.background.run(self._write, key="trail"))
        self._sightings = Sightings(self)
        self._sightings.seen.connect(self._seen)
        context.conversation_drawn.connect(self._sightings.drawn)
        context.changed.connect(self._on_change)

    @property
    def busy(self) -> bool:
        return self._writing.isActive()

    def handlers(self) -> Handlers:
        return {
            "mask": lambda: self._set_masked(not self.context.masker.active),
            "masking": self._ask_for_terms,
            "erase": self._ask_to_erase,
            "back-up": lambda: feature_backups.ask_to_back_up(self.context, self.background),
            "restore": lambda: feature_backups.ask_to_restore(self.context),
        }

    def _on_change(self, changes: Changes) -> None:
        """A command may have changed the team's masking terms."""
        in_use = self.context.masker
        if Topic.POLICIES in changes.topics and in_use.active:
            latest = masking.masker(self.database)
            if latest.terms != in_use.terms:
                self.context.masker = latest
                self.context.announce(Topic.DISPLAY)

    def _seen(self, key: str) -> None:
        """Drawing the same one again adds nothing."""
        seen = key, self.database.actor, self.context.masker.active
        if seen != self._last_opened:
            self._last_opened = seen
            self._record("opened", conversation=key, masked=self.context.masker.active)

    def _set_masked(self, masked: bool) -> None:
        if masked != self.context.masker.active:
            self._record(f"masking switched {'on' if masked else 'off'}")
        self.context.masker = masking.masker(self.database) if masked else UNMASKED
        self.context.settings.store.setValue(_SETTING, masked)
        self.context.settings.store.sync()
        self.context.announce(Topic.DISPLAY)
        self.context.say(
            "Personal details are masked. Some may be missed." if masked else "Masking is off."
        )

    def finish(self) -> None:
        self._sightings.blockSignals(True)
        self._writing.stop()
        self._write()  # closing drops the tasks that were waiting

    def _record(self, action: str, **details: object) -> None:
        self._unrecorded.append((action, self.database.actor, details))
        if not self._writing.isActive():
            self._writing.start()

    def _write(self) -> None:
        if self._unrecorded:
            with self.database.writing():
                for _ in range(len(self._unrecorded)):
                    action, actor, details = self._unrecorded.popleft()
                    trail.add(self.database, action, actor=actor, **details)

    def _ask_for_terms(self) -> None:
        from affreview.privacy.ui.dialogs_masking_dialog import MaskingDialog

        def save(terms: Terms, masked: bool) -> None:
            masking.store_terms(self.database, terms)
            self._set_masked(masked)

        sheet = self.context.open_sheet
        shown = sheet.conversation if sheet and not sheet.covered else None
        present(MaskingDialog(self.context, shown, save))

    def _ask_to_erase(self) -> None:
        from affreview.privacy.ui.dialogs import EraseDialog

        sheet = self.context.open_sheet
        present(EraseDialog(self.context, sheet.conversation if sheet else None))
