"""Checking for open escalations, and replacing the rules that raise them."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from affreview.documents import tables
from affreview.masking.masker import UNMASKED
from affreview.safety import escalations, exports, rules
from affreview.wording import counted
from affreview.workspace import codebook, masking
from affreview.workspace.database import Database


class Backlog(NamedTuple):
    """Counts of escalations."""

    open: int
    overdue: int
    listed: int


def write_open(database: Database, stream: BinaryIO, *, overdue_only: bool, mask: bool) -> Backlog:
    """Apply the rules, and write the open escalations as JSON Lines, most pressing first."""
    escalations.apply_rules(database)
    waiting = [each for each in escalations.load_inbox(database) if not each.closing]
    late = [each for each in waiting if each.overdue]
    listed = late if overdue_only else waiting
    rows = exports.escalation_table(
        database, listed, masking.masker(database) if mask else UNMASKED
    )
    tables.write_jsonl(rows.to_reader(), stream)
    return Backlog(len(waiting), len(late), len(listed))


def rules_as_text(database: Database) -> str:
    return rules.as_text(rules.load(database), codebook.load(database))


def replace_rules(database: Database, file: Path) -> str:
    """Put a file's rules in place of the workspace's, apply them, and say what that did."""
    loaded = rules.from_file(file, codebook.load(database))
    rules.save(database, loaded)
    escalated = counted(escalations.apply_rules(database), "conversation")
    return f"Saved {counted(len(loaded), 'rule')}, which escalated {escalated}."
