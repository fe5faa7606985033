"""Choosing who gets which conversations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QFormLayout, QMessageBox

from affreview.records import Flag
from affreview.review import sampling
from affreview.teamwork import service
from affreview.teamwork.packs.assigning import Plan, shares
from affreview.teamwork.packs.contents import MOST_CONVERSATIONS
from affreview.teamwork.ui.pack_dialogs_forms import NewPassphrase, PathField, SlowForm
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice, label, number_field, text_field, tick_box
from affreview.widgets.dialogs import message, present
from affreview.wording import counted
from affreview.workspace.filters import Filter

_RANDOM_SAMPLE = None


class AssignDialog(SlowForm):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context.widget, "Assign a sample", "Write the packs")
        self._context, usual = context, Plan(())
        self._reviewers = text_field("Reviewers", hint="Their names, with commas between")
        sources: list[tuple[str, Filter | None]] = [("All conversations", Filter())]
        sources += [(f"Those with a {flag} flag", Filter(flag=flag)) for flag in Flag]
        sources.append(("Those with unread turns of the random sample", _RANDOM_SAMPLE))
        if (listed := context.listed) not in (chosen for _, chosen in sources):
            sources.append(("Those now listed in Review", listed))
        self._source = Choice("From", sources)
        self._unassigned = tick_box("&Leave out those in earlier packs", ticked=True)
        self._size = number_field("Conversations", usual.conversations, 1, MOST_CONVERSATIONS)
        self._overlap = number_field("Overlap", usual.overlap, 0, 100)
        self._overlap.setSuffix("% go to every reviewer")
        self._overlap.setSingleStep(10)
        self._seed = number_field("Seed", usual.seed, 0, 999_999)
        self._seed.setToolTip("The same seed draws the same sample.")
        self._masked = tick_box("&Mask names, contact details and numbers", ticked=True)
        self._shares = label(kind="muted")
        self._folder = PathField("Folder", Path.home(), self._browse)

        form = QFormLayout()
        form.addRow("&Reviewers", self._reviewers)
        form.addRow("&From", self._source)
        form.addRow("", self._unassigned)
        form.addRow("Con&versations", self._size)
        form.addRow("&Overlap", self._overlap)
        form.addRow("", self._shares)
        form.addRow("&Seed", self._seed)
        form.addRow("", self._masked)
        self._passphrase = NewPassphrase(form)
        form.addRow("Fol&der", self._folder)
        about = (
            "Each reviewer gets an encrypted file with whole conversations, the codebook and the "
            "rubric, and no flags or answers. The passphrase is not kept."
        )
        self.lay_out(label(about, wrap=True), form)
        for changed in (
            self._reviewers.textChanged,
            self._size.valueChanged,
            self._overlap.valueChanged,
        ):
            changed.connect(self._show_shares)
        self._show_shares()
        self._reviewers.setFocus()

    def task(self) -> Callable[[], list[service.Written]]:
        database, chosen = self._context.database, self._source.value
        folder, passphrase = self._folder.path, self._passphrase.text()
        plan = Plan(
            self._names(),
            self._size.value(),
            self._overlap.value(),
            unassigned=self._unassigned.isChecked(),
            seed=self._seed.value(),
            masked=self._masked.isChecked(),
        )

        def assign() -> list[service.Written]:
            among = chosen or Filter(turn_ids=tuple(id_ for id_, _ in sampling.waiting(database)))
            return service.assign(database, replace(plan, filter=among), folder, passphrase)

        return assign

    def succeeded(self, result: list[service.Written]) -> None:
        files = (f"{w.file.name}: {counted(w.conversations, 'conversation')}" for w in result)
        said = f"{service.describe(result)}\n\n" + "\n".join(files)
        present(message(self._context.widget, said, QMessageBox.Icon.Information))

    def _names(self) -> list[str]:
        return [name for name in self._reviewers.text().split(",") if name.strip()]

    def _browse(self, then: Callable[[Path], object]) -> None:
        pickers.for_folder(self, "Folder for the packs", lambda paths: then(paths[0]))

    def _show_shares(self) -> None:
        if not (reviewers := len(self._names())):
            self._shares.setText("Agreement is measured on the overlap.")
            return
        most = len(shares(self._size.value(), reviewers, self._overlap.value())[0])
        self._shares.setText(f"Each reviewer gets up to {counted(most, 'conversation')}.")
