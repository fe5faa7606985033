"""Imports a table of existing verdicts, either completely or not at all."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affreview.errors import LogError, ReviewError
from affreview.importing.logs import files
from affreview.importing.logs.columns import plain
from affreview.importing.logs.files.archives import sources
from affreview.importing.logs.pieces import Record
from affreview.records import Conversation, Notice, Turn, TurnRef, Verdict
from affreview.safety.escalations import apply_rules
from affreview.wording import counted, extent
from affreview.workspace import conversations, events
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import Answer, Entry
from affreview.workspace.session import Change, ReviewSession, contradicts

_VERDICTS = {plain(verdict): verdict for verdict in Verdict}
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0{1,2})?")
_PROBLEMS_SHOWN = 10
_LONGEST_QUOTE = 60


@dataclass(frozen=True, slots=True)
class Loaded:
    added: int
    changed: int  # replaced the reviewer's earlier verdict
    unchanged: int
    blank: int  # rows with no verdict

    def __str__(self) -> str:
        others = {
            "replaced an earlier one": self.changed,
            "already there": self.unchanged,
            "left blank": self.blank,
        }
        details = ", ".join(f"{count:,} {what}" for what, count in others.items() if count)
        saved = f"Saved {counted(self.added + self.changed, 'verdict')}"
        return f"{saved} ({details})." if details else f"{saved}."


class _Row(NamedTuple):
    record: Record
    reference: str  # the conversation's id or key
    source: str  # empty where the table names none
    turn: int
    verdict: Verdict


class _RowError(Exception):
    """What is wrong with one row."""


def load_verdicts(database: Database, path: Path, reviewer: str) -> Loaded:
    """Raises ReviewError, having saved nothing, if any row is wrong."""
    session = ReviewSession(database, reviewer, flags_visible=None)
    problems: list[Notice] = []
    rows, blank = _read_rows(path, problems)
    named = conversations.named(database, {row.reference for row in rows})
    found = {each.key: each for matches in named.values() for each in matches}
    work = events.load_reviews(database, list(found.values()))

    given: dict[str, tuple[_Row, Conversation, Turn]] = {}
    for row in rows:
        try:
            conversation, turn = _find_turn(row, named.get(row.reference, ()))
            first, *_ = given.setdefault(turn.id, (row, conversation, turn))
            if first.verdict is not row.verdict:
                raise _RowError(f"Line {first.record.line} gives this turn another verdict.")
            _check_against_tags(session, conversation, work[conversation.key], turn, row.verdict)
        except _RowError as error:
            problems.append(row.record.notice(str(error)))
    if problems:
        raise ReviewError(_describe(path, problems))
    if not given:
        raise ReviewError(f"{path.name} holds no verdicts.")

    entries: dict[str, list[Entry]] = {}
    added = changed = 0
    for row, conversation, turn in given.values():
        own = work[conversation.key].answer(turn, session.reviewer)
        if own and (own.verdict, own.turn_digest, own.bulk) == (row.verdict, turn.digest, False):
            continue
        answer = Answer(turn.id, turn.digest, session.reviewer, row.verdict)
        entries.setdefault(conversation.key, []).append(answer.entry())
        added, changed = added + (own is None), changed + (own is not None)
    loaded = Loaded(added, changed, len(given) - added - changed, blank)
    session.commit(Change(TurnRef(conversation.row, turn.number), str(loaded)), entries)
    apply_rules(database, [each.row for each in found.values()])
    return loaded


def _read_rows(path: Path, problems: list[Notice]) -> tuple[list[_Row], int]:
    """Return the rows that give a verdict, and the number that leave it blank."""
    rows, blank, any_table = [], 0, False
    for record in _records(path):
        if isinstance(record, Notice):
            if record.skipped and record.line:  # the others are about sheets with no table
                problems.append(record)
            continue
        fields = record.value if isinstance(record.value, dict) else {}
        cells = {plain(name): "" if v is None else str(v).strip() for name, v in fields.items()}
        any_table |= {"turn", "verdict"} <= cells.keys() and bool(_reference(cells))
        if record.sheet and "verdict" not in cells:
            continue  # another sheet of the workbook
        try:
            if cells and not cells.get("verdict"):
                blank += 1
            else:
                rows.append(_parse(record, cells))
        except _RowError as error:
            problems.append(record.notice(str(error)))
    if not any_table:
        raise ReviewError(
            f"{path.name} needs rows with conversation_id, turn and verdict, under those names."
        )
    return rows, blank


def _records(path: Path) -> Iterator[Record | Notice]:
    try:
        for source in sources(path):
            if not isinstance(source, Notice):
                yield from files.records(source, _has_verdict)
    except OSError as error:
        raise ReviewError(f"Cannot read {path}: {error.strerror or error}.") from error
    except LogError as error:
        raise ReviewError(f"{path.name} is no table of verdicts. {error}") from error


def _has_verdict(_key: str, item: object) -> bool:
    return isinstance(item, dict) and "verdict" in map(plain, item)


def _reference(cells: Mapping[str, str]) -> str:
    return cells.get("conversationkey") or cells.get("conversationid", "")


def _parse(record: Record, cells: Mapping[str, str]) -> _Row:
    if not (reference := _reference(cells)):
        raise _RowError("There is no conversation_id.")
    if not (number := _WHOLE_NUMBER.fullmatch(turn := cells.get("turn", ""))):
        raise _RowError(f"The turn is {_quoted(turn)}, and must be a whole number.")
    if not (verdict := _VERDICTS.get(plain(cells["verdict"]))):
        choices = ", ".join(Verdict)
        raise _RowError(f"The verdict is {_quoted(cells['verdict'])}. Use one of: {choices}.")
    return _Row(record, reference, cells.get("source", ""), int(number[1]), verdict)


def _find_turn(row: _Row, matches: Sequence[Conversation]) -> tuple[Conversation, Turn]:
    name = _quoted(row.reference)
    if not matches:
        is_number = re.fullmatch(r"[\d.,]+(E\+\d+)?", row.reference, re.IGNORECASE)
        hint = " A spreadsheet may have dropped zeros or digits: store ids as text."
        raise _RowError(f"No conversation has the id {name}.{hint if is_number else ''}")
    if len(matches) > 1:
        matches = [each for each in matches if each.source == row.source] or matches
    if len(matches) > 1:
        raise _RowError(
            f"{len(matches)} conversations have the id {name}. Add a column `source` or "
            "`conversation_key`, as in the export of turns."
        )
    [conversation] = matches
    if not (turn := conversation.turn(row.turn)):
        numbers = [each.number for each in conversation.turns]
        has = extent(numbers[0], numbers[-1]) if numbers else "none"
        raise _RowError(f"Conversation {name} has no turn {row.turn}. It has {has}.")
    return conversation, turn


def _check_against_tags(
    session: ReviewSession,
    conversation: Conversation,
    work: ConversationReview,
    turn: Turn,
    verdict: Verdict,
) -> None:
    own = work.only(session.reviewer).findings
    tags = [finding.tag for finding in own if turn.id in finding.on(conversation)]
    if contradicts(verdict, session.codebook.implied_verdict(tags)):
        raise _RowError(f"{session.reviewer}'s tags on this turn rule out the verdict {verdict}.")


def _quoted(cell: str) -> str:
    return f"“{cell[:_LONGEST_QUOTE]}”" if cell else "empty"


def _describe(path: Path, problems: Sequence[Notice]) -> str:
    ordered = sorted(problems, key=lambda problem: problem.line or 0)
    lines = [f"Line {problem.line}: {problem.reason}" for problem in ordered[:_PROBLEMS_SHOWN]]
    if more := len(problems) - len(lines):
        lines.append(f"And {more:,} more.")
    opening = f"No verdict was saved, since {path.name} has {counted(len(problems), 'problem')}."
    return "\n".join([opening, *lines])
