"""Giving out review packs, opening one and sending it back."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from affreview.documents import files
from affreview.documents.files import write_whole
from affreview.teamwork.packs import SUFFIX, PackError, assigning, colleague, contents, store
from affreview.teamwork.packs.assigning import ListPlan, Plan
from affreview.teamwork.packs.contents import Pack
from affreview.user import data_folder
from affreview.wording import counted
from affreview.workspace import backups, inventory, ownership, recovery, remarks, storage, trail
from affreview.workspace.access import open_database
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database


@dataclass(frozen=True, slots=True)
class WrittenPack:
    file: Path
    reviewer: str
    conversations: int
    turns: int  # to review
    context_turns: int  # that it also holds


@dataclass(frozen=True, slots=True)
class OpenedPack:
    workspace: Path
    reviewer: str
    conversations: int
    resumed: bool


def assign(
    database: Database, plan: Plan | ListPlan, folder: Path, passphrase: str
) -> list[WrittenPack]:
    """Write a pack for each reviewer. If any fails, none is left."""
    contents.check_passphrase(passphrase)
    planned = assigning.drafts(database, plan)
    storage.made(folder)
    written = []
    with ExitStack() as on_failure:
        for pack, _, assigned in planned:
            stem = _file_name(f"{database.name} for {pack.reviewer}")
            file = storage.unused(folder, stem, SUFFIX)
            write_whole(file, contents.sealed(pack, passphrase))
            on_failure.callback(file.unlink)
            turns = sum(len(each.turn_ids) for each in assigned)
            held = {m.turn for each in pack.conversations for m in each.messages if m.turn}
            keys = {each.conversation_key for each in assigned}
            written.append(WrittenPack(file, pack.reviewer, len(keys), turns, len(held) - turns))
        with database.writing(Topic.PACKS):
            for draft, each in zip(planned, written, strict=True):
                store.give(database, draft.given, draft.assigned, each.file.resolve())
        on_failure.pop_all()
    return written


def describe(written: Sequence[WrittenPack]) -> str:
    return (
        f"Wrote {counted(len(written), 'pack')} to {written[0].file.parent.resolve()}. "
        "Give the passphrase by another route than the files."
    )


def open_pack(file: Path, passphrase: str, workspace: Path | None = None) -> OpenedPack:
    """Make the pack's workspace, unless it is there from an earlier opening."""
    pack = contents.read(file, Pack, passphrase)
    path = workspace or _own_place(pack)
    resumed = path.exists()
    if not resumed:
        with contents.refusing(file):
            _build(path, pack)
    elif workspace:
        with open_database(workspace) as database:
            assigned = colleague.assignment(database)
        if not assigned or assigned.pack != pack.id:
            raise PackError(f"{workspace.name} holds other work. Choose another name.")
    return OpenedPack(path, pack.reviewer, len(pack.conversations), resumed)


def _own_place(pack: Pack) -> Path:
    """Return a private path for a pack's workspace. Download folders are often shared or synced."""
    folder = storage.made(data_folder() / "packs" / pack.id.hex, files.PRIVATE_FOLDER)
    name = _file_name(f"Pack for {pack.reviewer} {pack.written_at.date()}")
    return folder / f"{name}{storage.SUFFIX}"


def _build(path: Path, pack: Pack) -> None:
    """Build a pack's workspace under a temporary name, so that a kill leaves no partial one."""
    try:
        with files.private_folder(storage.made(path.parent)) as folder:
            with Database(folder / path.name, create=True) as database:
                colleague.furnish(database, pack)
            database.path.replace(path)
    except OSError as error:
        raise PackError(f"Cannot write in {path.parent}: {error.strerror}.") from error


def return_file(folder: Path, reviewer: str) -> Path:
    """A new name each time, since an earlier return may be the only copy of its answers."""
    return storage.unused(folder, _file_name(f"Returned by {reviewer}"), SUFFIX)


def send_back(database: Database, file: Path, passphrase: str) -> str:
    """Write all the work so far, and say how much that is."""
    if file.suffix.lower() != SUFFIX:
        raise PackError(f"End the name of a pack in {SUFFIX}.")
    returned = colleague.returned(database)
    own = {entry.facts["file"] for entry in trail.of_actions(database, ["pack written"])}
    if file.exists() and str(file.resolve()) not in own:
        raise PackError(f"{file.name} may hold other answers. Choose another name.")
    write_whole(file, contents.sealed(returned, passphrase))
    keys = sorted({event.conversation for event in returned.events})
    trail.record(database, "pack written", file=str(file.resolve()), conversations=keys)
    read, total = inventory.coverage(database, remarks.assigned_turns(database))
    return f"Wrote {file}, with verdicts on {read:,} of {counted(total, 'turn')}."


def discard(path: Path) -> str:
    """Delete a returned pack's closed workspace and its backups, and say what else holds text."""
    with Database(path) as database:
        colleague.required(database)
        path, copies = database.path, backups.survey(database)
        exported = {entry.facts["file"] for entry in trail.of_actions(database, ["exported"])}
    with ownership.owned(path):
        files = *copies.own, *recovery.logs_set_aside(path), ownership.log_of(path), path
        for file in files:
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise PackError(f"Cannot delete {file}: {error.strerror}.") from error
    if path.parent.parent == (data_folder() / "packs").resolve():
        with suppress(OSError):  # the reviewer has put something else there
            path.parent.rmdir()
    left = sorted(
        {*(file for file in exported if Path(file).is_file()), *map(str, copies.left_alone)}
    )
    said = "The pack's workspace has been deleted from this computer."
    return f"{said} Delete these copies of its text yourself: {', '.join(left)}" if left else said


def _file_name(title: str) -> str:
    return " ".join(re.findall(r"[\w-]+", title)).encode()[:150].decode(errors="ignore")
