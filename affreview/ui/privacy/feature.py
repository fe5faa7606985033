"""Masking the screen, erasing, backing up, and noting in the trail what was opened."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from affreview.privacy.masking import UNMASKED, Masker, Terms
from affreview.records import Conversation
from affreview.review import masking
from affreview.ui.background import AFTER_PAINTING_MS
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature
from affreview.ui.privacy import backups
from affreview.ui.privacy.sightings import Sightings
from affreview.workspace import trail

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage

_SETTING = "masked"


class Privacy(Feature):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        masked = page.settings.store.value(_SETTING, False, type=bool)
        self.masker: Masker = masking.masker(self.database) if masked else UNMASKED
        self._last_opened: tuple[str, str, bool] | None = None
        self._unrecorded: deque[tuple[str, str, dict[str, object]]] = deque()
        self._writing = QTimer(page, singleShot=True, interval=AFTER_PAINTING_MS)
        self._writing.timeout.connect(lambda: self.background.run(self._write, key="trail"))
        self._sightings = Sightings(page)
        self._sightings.seen.connect(self._seen)

    @property
    def busy(self) -> bool:
        return self._writing.isActive() or super().busy

    def handlers(self) -> Handlers:
        return {
            "mask": lambda: self.set_masked(not self.masker.active),
            "masking": self._ask_for_terms,
            "erase": self._ask_to_erase,
            "back-up": lambda: backups.ask_to_back_up(self.page),
            "restore": lambda: backups.ask_to_restore(self.page),
        }

    def opened(self, conversation: Conversation, shown_in: QWidget) -> None:
        """Note that a conversation has been drawn. The trail has it once the widget is visible."""
        self._sightings.drawn(conversation.key, shown_in)

    def _seen(self, key: str) -> None:
        """Drawing the same one again adds nothing."""
        seen = key, self.database.actor, self.masker.active
        if seen != self._last_opened:
            self._last_opened = seen
            self._record("opened", conversation=key, masked=self.masker.active)

    def set_masked(self, masked: bool) -> None:
        if masked != self.masker.active:
            self._record(f"masking switched {'on' if masked else 'off'}")
        self.masker = masking.masker(self.database) if masked else UNMASKED
        self.page.settings.store.setValue(_SETTING, masked)
        self.page.settings.store.sync()
        self.page.refresh()
        self.page.say(
            "Personal details are masked. Some may be missed." if masked else "Masking is off."
        )

    def finish(self) -> None:
        self._sightings.blockSignals(True)
        self._writing.stop()
        super().finish()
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
        from affreview.ui.privacy.masking_dialog import MaskingDialog

        def save(terms: Terms, masked: bool) -> None:
            masking.store_terms(self.database, terms)
            self.set_masked(masked)

        sheet = self.page.auditing.in_hand
        shown = sheet.conversation if sheet and not sheet.covered else None
        present(MaskingDialog(self.page, shown, save))

    def _ask_to_erase(self) -> None:
        from affreview.ui.privacy.erase_dialog import EraseDialog

        sheet = self.page.auditing.in_hand
        present(EraseDialog(self.page, sheet.conversation if sheet else None))
