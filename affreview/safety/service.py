"""Checking for open escalations, and replacing the rules that raise them."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from affreview.documents import tables
from affreview.masking.masker import UNMASKED
from affreview.safety import escalations, exports, inbox, rules
from affreview.wording import counted
from affreview.workspace import codebook, inventory, masking
from affreview.workspace.database import Database


class Backlog(NamedTuple):
    """What still needs someone."""

    open: int  # escalations, as are the next two
    overdue: int
    listed: int
    unseen: int  # turns that neither the screener nor a person has read
    unread_risk: int  # turns


def write_open(
    database: Database, stream: BinaryIO, *, overdue_only: bool, mask: bool | None
) -> Backlog:
    """Apply the rules, and write the open escalations as JSON Lines, most pressing first.

    With `mask` unset, rows are masked as in their export, which keeps the source's ids.
    """
    escalations.apply_rules(database)
    waiting = [each for each in inbox.load_inbox(database) if not each.closing]
    late = [each for each in waiting if each.overdue]
    listed = late if overdue_only else waiting
    masker = UNMASKED if mask is False else masking.masker(database).keeping_ids(not mask)
    tables.write_jsonl(exports.escalation_table(database, listed, masker).to_reader(), stream)
    overview = inventory.overview(database)
    unseen = inventory.count_unseen(database) if overview.not_scanned or overview.unscreened else 0
    return Backlog(len(waiting), len(late), len(listed), unseen, overview.unread_risk)


def rules_as_text(database: Database) -> str:
    return rules.as_text(rules.load(database), codebook.load(database))


def replace_rules(database: Database, file: Path) -> str:
    """Put a file's rules in place of the workspace's, apply them, and say what that did."""
    loaded = rules.from_file(file, codebook.load(database))
    rules.save(database, loaded)
    escalated = counted(escalations.apply_rules(database), "conversation")
    return f"Saved {counted(len(loaded), 'rule')}, which escalated {escalated}."
