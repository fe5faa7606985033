"""The dialogs that assign, open, return and merge packs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QMessageBox, QWidget

from affreview.errors import AffreviewError
from affreview.records import Among, Flag
from affreview.review import sampling
from affreview.teamwork import service
from affreview.teamwork.packs import (
    SUFFIX,
    PackError,
    PassphraseError,
    colleague,
    contents,
    merging,
)
from affreview.teamwork.packs.assigning import ListPlan, Plan, shares
from affreview.teamwork.packs.contents import MOST_CONVERSATIONS, Direction
from affreview.user import expanded
from affreview.widgets import pickers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    Choice,
    button,
    label,
    number_field,
    row,
    text_field,
    tick_box,
)
from affreview.widgets.dialogs import Form, complain, message, present
from affreview.widgets.jobs import Background
from affreview.wording import counted, listed_files
from affreview.workspace.filters import Filter


class SlowForm(Form):
    """A form whose work takes a while, and which stays open if that is refused."""

    def __init__(self, parent: QWidget, title: str, accept: str) -> None:
        super().__init__(parent, title, accept)
        self.setMinimumWidth(520)
        self._accept_text = accept
        self._background = Background(self)
        self._background.failed.connect(self._refused)
        self.finished.connect(lambda: self._background.close())

    def task(self) -> Callable[[], Any]:
        """What to do off the window's thread, from what has been entered."""
        raise NotImplementedError

    def succeeded(self, result: Any) -> None:
        """Called as the dialog closes."""
        raise NotImplementedError

    def accept(self) -> None:
        if self._background.busy:
            return
        try:
            self._background.run(self.task(), self._finished)
        except AffreviewError as error:
            self._refused(error)
        else:
            self.problem.clear()
            self.accept_button.setText("Working…")

    def reject(self) -> None:
        if not self._background.busy:  # the work would be done all the same, and not be shown
            super().reject()

    def _refused(self, error: AffreviewError) -> None:
        self.accept_button.setText(self._accept_text)
        self.problem.setText(str(error))
        if isinstance(typing := self.focusWidget(), QLineEdit):
            typing.selectAll()

    def _finished(self, result: object) -> None:
        QDialog.accept(self)
        self.succeeded(result)


def passphrase_field(name: str = "Passphrase") -> QLineEdit:
    made = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
    made.setAccessibleName(name)
    return made


class NewPassphrase:
    """Typed twice, since a slip would lock the file for good."""

    def __init__(self, form: QFormLayout) -> None:
        self._first, self._again = passphrase_field(), passphrase_field("Passphrase again")
        form.addRow("&Passphrase", self._first)
        form.addRow("Passphrase a&gain", self._again)

    def setFocus(self) -> None:
        self._first.setFocus()

    def text(self) -> str:
        if self._first.text() != self._again.text():
            raise PackError("The two passphrases differ.")
        return self._first.text()


class PathField(QWidget):
    def __init__(
        self, name: str, path: Path, browse: Callable[[Callable[[Path], object]], object]
    ) -> None:
        super().__init__()
        self._typed = text_field(name, str(path))
        choose = button("Choose…", lambda: browse(lambda chosen: self._typed.setText(str(chosen))))
        self.setLayout(row(self._typed, choose))
        self.setFocusProxy(self._typed)

    @property
    def path(self) -> Path:
        return Path.home() / expanded(self._typed.text().strip())


_Outcome = tuple[list[merging.Merged], dict[Path, PackError]]


class _Unlocking(SlowForm):
    def __init__(self, parent: QWidget, title: str, accept: str, about: str) -> None:
        super().__init__(parent, title, accept)
        self.passphrase = passphrase_field()
        form = QFormLayout()
        form.addRow("&Passphrase", self.passphrase)
        self.lay_out(label(about, wrap=True), form)
        self.passphrase.setFocus()


class OpenDialog(_Unlocking):
    def __init__(self, parent: QWidget, file: Path, show: Callable[[Path], object]) -> None:
        about = f"{file.name} opens in a workspace of its own. Open it again later to carry on."
        super().__init__(parent, "Open a review pack", "Open", about)
        self._file, self._show = file, show

    def task(self) -> Callable[[], service.OpenedPack]:
        return partial(service.open_pack, self._file, self.passphrase.text())

    def succeeded(self, result: service.OpenedPack) -> None:
        self._show(result.workspace)


class MergeDialog(_Unlocking):
    def __init__(self, context: WorkspaceContext, files: Sequence[Path]) -> None:
        about = f"Merge {listed_files(files)}. Nobody's answers are overwritten."
        super().__init__(context.widget, "Merge returned packs", "Merge", about)
        self._context, self._files = context, files

    def task(self) -> Callable[[], _Outcome]:
        database, files, passphrase = self._context.database, self._files, self.passphrase.text()

        def merge() -> _Outcome:
            merged, refused = merging.merge_all(database, files, passphrase)
            if not merged and all(isinstance(e, PassphraseError) for e in refused.values()):
                raise refused[files[0]]
            return merged, refused

        return merge

    def succeeded(self, result: _Outcome) -> None:
        merged, refused = result
        said = [each.describe() for each in merged] + [str(error) for error in refused.values()]
        icon = QMessageBox.Icon.Warning if refused else QMessageBox.Icon.Information
        present(message(self._context.widget, "\n\n".join(said), icon))


class ReturnDialog(SlowForm):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context.widget, "Send back this pack", "Write the file")
        self._context = context
        assigned = colleague.required(context.database)
        suggested = service.return_file(Path.home(), assigned.reviewer)
        browse = partial(pickers.to_save, self, "Send back this pack", suggested)
        self._file = PathField("File", suggested, browse)
        form = QFormLayout()
        self._passphrase = NewPassphrase(form)
        form.addRow("&File", self._file)
        self._keep = tick_box("&Keep the pack open, to carry on and send it again", ticked=False)
        form.addRow("", self._keep)
        about = (
            f"This writes your work so far to a file for {assigned.assigned_by}. Use the "
            "passphrase that the pack came with. The pack's workspace is then deleted from this "
            "computer, unless you keep it."
        )
        self.lay_out(label(about, wrap=True), form)
        self._passphrase.setFocus()

    def task(self) -> Callable[[], str]:
        passphrase = self._passphrase.text()
        return partial(service.send_back, self._context.database, self._file.path, passphrase)

    def succeeded(self, result: str) -> None:
        said = f"{result}\n\nSend that file to whoever gave you the pack."
        if self._keep.isChecked():
            present(message(self._context.widget, said, QMessageBox.Icon.Information))
        else:
            doing = "Deleting the pack's workspace…"
            self._context.while_closed(doing, lambda path: f"{said} {service.discard(path)}")


_KINDS = f"Review packs (*{SUFFIX})"


def open_packs(
    window: QWidget,
    context: WorkspaceContext | None,
    open_workspace: Callable[[Path], object],
    files: Sequence[Path] = (),
) -> None:
    """Open a pack to review, or merge returned ones. With no files, ask for one."""
    if not files:
        again = partial(open_packs, window, context, open_workspace)
        pickers.to_open(window, "Open a review pack", _KINDS, again, many=False)
        return
    try:
        if contents.direction_of(files[0]) is Direction.TO_REVIEW:
            present(OpenDialog(window, files[0], open_workspace))
        elif context and not context.in_pack:
            present(MergeDialog(context, files))
        else:
            raise PackError(
                f"{files[0].name} holds a reviewer's answers. Open the workspace that gave the "
                "pack out, and then this file."
            )
    except PackError as error:
        complain(window, error)


def ask_for_returns(context: WorkspaceContext) -> None:
    def merge(files: list[Path]) -> None:
        present(MergeDialog(context, files))

    pickers.to_open(context.widget, "Merge returned packs", _KINDS, merge, many=True)


_RANDOM_SAMPLE = None


class _WritingPacks(SlowForm):
    def __init__(self, context: WorkspaceContext, title: str, accept: str) -> None:
        super().__init__(context.widget, title, accept)
        self._context = context
        self._reviewers = text_field("Reviewers", hint="Their names, with commas between")
        self._masked = tick_box("&Mask names, contact details and numbers", ticked=True)
        self._folder = PathField("Folder", Path.home(), self._browse)

    def start_form(self) -> QFormLayout:
        form = QFormLayout()
        form.addRow("&Reviewers", self._reviewers)
        return form

    def finish_form(self, form: QFormLayout, about: str) -> None:
        form.addRow("", self._masked)
        self._passphrase = NewPassphrase(form)
        form.addRow("Fol&der", self._folder)
        self.lay_out(label(about, wrap=True), form)
        self._reviewers.setFocus()

    def succeeded(self, result: list[service.WrittenPack]) -> None:
        files = (
            f"{w.file.name}: {counted(w.conversations, 'conversation')}, "
            f"with {counted(w.turns, 'turn')} to review"
            + f" and {w.context_turns:,} more as context"
            * bool(w.context_turns)
            for w in result
        )
        said = f"{service.describe(result)}\n\n" + "\n".join(files)
        present(message(self._context.widget, said, QMessageBox.Icon.Information))

    def _names(self) -> list[str]:
        return [name for name in self._reviewers.text().split(",") if name.strip()]

    def _browse(self, then: Callable[[Path], object]) -> None:
        pickers.for_folder(self, "Folder for the packs", lambda paths: then(paths[0]))


class SendListDialog(_WritingPacks):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context, "Send this list to a colleague", "Write the pack")
        choices = [("The list in Review", context.listed)]
        if current := context.current:
            choices.append(("Only the current turn", Filter(turn_ids=(current.turn.id,))))
        self._turns = Choice("Turns", choices)
        self._message = text_field("Message", hint="What should they look for?")
        self._notes = tick_box("Include the verdicts, tags and &notes so far", ticked=True)
        self._whole = tick_box("Send their &whole conversations", ticked=False)
        form = self.start_form()
        form.addRow("&Turns", self._turns)
        form.addRow("M&essage", self._message)
        form.addRow("", self._notes)
        form.addRow("", self._whole)
        about = (
            "Your colleague gets an encrypted file, and is asked to review only these turns. Each "
            "comes with the turn before and the turn after it. The passphrase is not kept."
        )
        self.finish_form(form, about)

    def task(self) -> Callable[[], list[service.WrittenPack]]:
        ticked = (box.isChecked() for box in (self._notes, self._masked, self._whole))
        plan = ListPlan(self._names(), self._turns.value, self._message.text(), *ticked)
        where = self._folder.path, self._passphrase.text()
        return partial(service.assign, self._context.database, plan, *where)


class AssignDialog(_WritingPacks):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context, "Assign a sample", "Write the packs")
        usual = Plan(())
        sources: list[tuple[str, Filter | None]] = [("All conversations", Filter())]
        sources += [(f"Those with a {flag} flag", Filter(flag=flag)) for flag in Flag]
        sources += [
            ("Those that were escalated", Filter(among=Among.ESCALATED)),
            ("Those with confirmed risk", Filter(among=Among.CONFIRMED_RISK)),
            ("Those with a turn assessed as no risk", Filter(among=Among.NO_RISK)),
            ("Those that were signed off", Filter(among=Among.SIGNED_OFF)),
        ]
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
        self._seed.setToolTip("The same number draws the same sample.")
        self._shares = label(kind="muted")

        form = self.start_form()
        form.addRow("&From", self._source)
        form.addRow("", self._unassigned)
        form.addRow("Con&versations", self._size)
        form.addRow("&Overlap", self._overlap)
        form.addRow("", self._shares)
        form.addRow("&Shuffle number", self._seed)
        about = (
            "Each reviewer gets an encrypted file with whole conversations, the codebook and the "
            "rubric, and no flags or answers. The passphrase is not kept."
        )
        self.finish_form(form, about)
        for changed in (
            self._reviewers.textChanged,
            self._size.valueChanged,
            self._overlap.valueChanged,
        ):
            changed.connect(self._show_shares)
        self._show_shares()

    def task(self) -> Callable[[], list[service.WrittenPack]]:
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

        def assign() -> list[service.WrittenPack]:
            among = chosen or Filter(turn_ids=tuple(id_ for id_, _ in sampling.waiting(database)))
            return service.assign(database, replace(plan, filter=among), folder, passphrase)

        return assign

    def _show_shares(self) -> None:
        if not (reviewers := len(self._names())):
            self._shares.setText("Those that everyone reads show how far people agree.")
            return
        most = len(shares(self._size.value(), reviewers, self._overlap.value())[0])
        self._shares.setText(f"Each reviewer gets up to {counted(most, 'conversation')}.")
