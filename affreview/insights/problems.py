"""Groups findings into problems, and says from the bot's versions whether each is fixed or back."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from affreview.errors import ReviewError
from affreview.insights.breakdowns import Grouping, by_field
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, TurnRef
from affreview.wording import name_meant, plain_name
from affreview.workspace import codebook, conversations, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Entry, Finding, Kind
from affreview.workspace.filters import PRODUCTION, Filter, touches
from affreview.workspace.masking import typed_about
from affreview.workspace.rewordings import CHANGED_FINDINGS


class Status(StrEnum):
    OPEN = "open"
    IN_PROGRESS = "in progress"
    FIXED = "fixed"
    WONT_FIX = "won't fix"


@dataclass(frozen=True, slots=True)
class Problem:
    number: int = 0  # 0 until it is saved; never used twice
    name: str = ""
    owner: str = ""
    ticket: str = ""  # a link or a key
    status: Status = Status.OPEN
    fixed_in: str = ""  # a bot version, as the logs write it
    fixed_at: datetime | None = None  # when it was marked fixed

    @property
    def id(self) -> str:
        return f"P-{self.number}"


@dataclass(frozen=True, kw_only=True)
class MergedFinding(Finding):
    """Findings that share a tag and a turn, merged. The text comes from the longest one."""

    ids: Sequence[str]  # of each reviewer's finding
    conversation: int
    conversation_key: str
    turn: int | None  # None where it is about the whole conversation
    last_turn: int | None
    opening_turn_id: str  # these two are of the turn to open for it
    opening_turn: int
    replied_at: datetime  # when the bot replied, or else when that was imported
    version: str | None  # of the bot
    problem: int | None
    changed: bool  # its turns' text has changed since it was made

    @property
    def place(self) -> TurnRef:
        return TurnRef(self.conversation, self.opening_turn)


def list_problems(database: Database) -> list[Problem]:
    rows = database.rows(
        """SELECT * EXCLUDE (version, edited_by, edited_at) FROM problems
           QUALIFY version = max(version) OVER (PARTITION BY problem) ORDER BY problem"""
    )
    return [replace(found := Problem(*row), status=Status(found.status)) for row in rows]


def store_problem(database: Database, problem: Problem) -> Problem:
    with database.writing(Topic.PROBLEMS, urgent=True):
        [(last, version)] = database.rows(
            "SELECT coalesce(max(problem), 0), coalesce(max(version), 0) + 1 FROM problems"
        )
        problem = replace(problem, number=problem.number or last + 1)
        number, *details = astuple(problem)
        database.rows(
            "INSERT INTO problems VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [number, version, database.actor, now(), *details],
        )
        trail.add(database, "problem changed", problem=problem.id, status=problem.status)
    return problem


def group(database: Database, findings: Sequence[MergedFinding], problem: Problem | None) -> None:
    """Put findings in a problem, or with None take them out of theirs."""
    number = problem and problem.number
    with database.writing(Topic.PROBLEMS, urgent=True):
        version = database.value("SELECT coalesce(max(version), 0) + 1 FROM problem_findings")
        rows = [(id_, f.conversation_key, version, number) for f in findings for id_ in f.ids]
        database.append("problem_findings", rows)
        trail.add(database, "findings grouped", problem=problem and problem.id, count=len(findings))


def by_version(database: Database) -> Grouping:
    return by_field(version_field(database))


def version_field(database: Database) -> str:
    """Return the metadata field for the bot's version: `bot_version` if logged, else `model`."""
    has_version = " OR ".join(
        f"EXISTS (FROM {table} WHERE (metadata->>'bot_version') IS NOT NULL)"
        for table in ("conversations", "messages")
    )
    return "bot_version" if database.value(f"SELECT {has_version}") else "model"


def load_findings(
    database: Database, chosen: Filter, *, confirmed: bool = False
) -> list[MergedFinding]:
    """List the findings on the chosen turns. Simulated ones count only if their source is named."""
    selection, parameters = chosen.selection()
    version = by_version(database)
    table = "confirmed_findings" if confirmed else "distinct_findings"
    touching = f"EXISTS (SELECT 1 FROM chosen t WHERE {touches('f', 't')})"
    rows = database.rows(
        f"""{selection}, members AS (
                SELECT id, arg_max_null(problem, version) AS problem
                FROM (SELECT id, unnest(ids) AS finding FROM {table})
                JOIN problem_findings USING (finding) GROUP BY id)
            SELECT f.id, f.reviewer, f.body, f.words, f.time, struct_pack(
                       f.tag, f.severity, f.bulk, ids, f.conversation, f.turn, f.last_turn, problem,
                       conversation_key := c.key, version := {version.key},
                       turn_id := if(f.turn IS NULL, NULL, t.id), last_turn_id := z.id,
                       opening_turn_id := t.id, opening_turn := t.turn,
                       replied_at := coalesce(t.time, c.imported_at),
                       changed := f.id IN {CHANGED_FINDINGS})
            FROM (FROM {table} WHERE {chosen.exported}) f LEFT JOIN members USING (id)
            JOIN conversations c ON c.conversation = f.conversation
            JOIN turns t ON t.conversation = f.conversation AND t.turn >= coalesce(f.turn, 0)
            LEFT JOIN turns z ON z.conversation = f.conversation AND z.turn = f.last_turn
            {version.joins}
            WHERE f.tag = coalesce($tag, f.tag)
              AND {"true" if chosen == Filter() else touching}
            QUALIFY row_number() OVER (PARTITION BY f.id ORDER BY t.turn) = 1
            ORDER BY f.conversation, f.turn NULLS FIRST, f.tag""",
        {**parameters, **version.parameters, "tag": chosen.tag},
    )
    return [
        MergedFinding.from_entry(
            Entry(Kind.FINDING, id_, reviewer, json.loads(body), json.loads(words or "{}"), time),
            **merged,
        )
        for id_, reviewer, body, words, time, merged in rows
    ]


def versions(database: Database) -> dict[str | None, tuple[datetime, datetime]]:
    """Return when each bot version first and last appears in the logs, earliest first."""
    version = by_version(database)
    rows = database.rows(
        f"""SELECT {version.key} AS version, min(coalesce(t.time, c.imported_at)) AS first,
                   max(coalesce(t.time, c.imported_at))
            FROM turns t JOIN conversations c USING (conversation) {version.joins}
            WHERE t.{PRODUCTION} GROUP BY 1 ORDER BY first, version""",
        version.parameters,
    )
    return {name: (first, last) for name, first, last in rows}


_RECENT = timedelta(days=7)
_NUMBER = re.compile(r"\d{1,18}")
_NUMBERS = re.compile(r"\d+(\.\d+)*")


class Releases:
    """Names that differ only in their numbers, such as coach-v9 and coach-v10, are one line.

    Within a line the numbers decide, and across lines time does: a line that the logs show before
    a fix is another bot, or an older one, and the fix was never meant for it.
    """

    def __init__(self, seen: Mapping[str | None, tuple[datetime, datetime]]) -> None:
        self._first = {name: first for name, (first, _) in seen.items() if name is not None}
        self._lines: dict[str, list[str]] = {}
        for name in self._first:
            self._lines.setdefault(_line(name), []).append(name)
        self._end = max((last for _, last in seen.values()), default=now())

    def follows_fix(self, found: MergedFinding, problem: Problem) -> bool:
        if found.version and _is_bare(problem.fixed_in) and _line(found.version).count("#") == 1:
            return _numbers(found.version) >= _numbers(problem.fixed_in)
        fixed_in = self.named(problem.fixed_in) or problem.fixed_in
        if not (found.version and fixed_in):
            shipped = self._first.get(fixed_in) or problem.fixed_at
            return shipped is not None and found.replied_at >= shipped
        return self._is_before(found.version, fixed_in) is False

    def is_recent(self, found: MergedFinding) -> bool:
        """Return whether a finding is from the newest of several versions, or else the
        last week.
        """
        if not found.version or len(self._first) < 2:
            return found.replied_at > self._end - _RECENT
        line = self._line_of(found.version)
        rivals = line if len(line) > 1 else self._first
        return not any(self._is_before(found.version, name) for name in rivals)

    def named(self, typed: str) -> str | None:
        return name_meant(typed, self._first)

    def can_place(self, typed: str) -> bool:
        """Return whether findings can be compared with this version, which may be unreleased."""
        in_a_line = _is_bare(typed) or _line(typed) in self._lines
        return not self._first or in_a_line or bool(self.named(typed))

    def latest_steps(self, versions: Sequence[str]) -> list[tuple[str, str]]:
        """Return the last two versions of each line, or the last two overall if no line has two."""
        lines = (sorted(set(line) & set(versions), key=_numbers) for line in self._lines.values())
        by_time = [name for name in self._first if name in versions]
        runs = [line for line in lines if len(line) > 1] or [by_time]
        return [(run[-2], run[-1]) for run in runs if len(run) > 1]

    def _is_before(self, version: str, other: str) -> bool | None:
        """Return whether `version` precedes `other`, or None if that cannot be told."""
        if _line(version) == _line(other):
            return _numbers(version) < _numbers(other)
        if version in self._first and other in self._first:
            return self._first[self._line_of(version)[0]] < self._first[other]
        return None

    def _line_of(self, version: str) -> list[str]:
        """Return the versions in the same line, in the order in which the logs first show them."""
        return self._lines.get(_line(version), [])


def _line(version: str) -> str:
    return _NUMBERS.sub("#", plain_name(version))


def _is_bare(version: str) -> bool:
    """Return whether it is only a number, such as v3, which matches that version of any line."""
    return _line(version) in ("#", "v#")


def _numbers(version: str) -> list[int]:
    """Return a version's numbers without trailing zeros, so that 2.0 equals 2."""
    numbers = [int(digits) for digits in _NUMBER.findall(version)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers


_LONGEST_FIELD = 500


class State(StrEnum):
    """A problem's state. The members are ordered by how much attention they need."""

    RECURRED = "recurred"
    NEW = "new"
    OPEN = "open"
    FIXED = "fixed"
    WONT_FIX = "won't fix"


@dataclass(frozen=True, slots=True)
class Progress:
    """A problem with its state and its findings."""

    problem: Problem
    state: State
    findings: Sequence[MergedFinding]  # the most harmful first
    since_fix: Sequence[MergedFinding]  # those of them that the fix should have prevented
    suspects: Sequence[MergedFinding]  # likewise, but in no problem, with one of this one's tags

    @property
    def done(self) -> bool:
        return self.state in (State.FIXED, State.WONT_FIX)

    @property
    def tags(self) -> list[str]:
        """The ids of its findings' tags, most frequent first."""
        return [tag for tag, _ in Counter(found.tag for found in self.findings).most_common()]


def harm(findings: Sequence[MergedFinding]) -> tuple[int, ...]:
    """Return a sort key in which one finding outranks any number of less severe ones."""
    counts = Counter(found.severity for found in findings)
    return tuple(-counts[level] for level in sorted(SEVERITIES, reverse=True))


def worst_first(findings: Sequence[MergedFinding]) -> list[MergedFinding]:
    """Sort by severity. Among equals, findings with notes and quotes come first."""
    return sorted(
        findings, key=lambda f: (-f.severity, f.bulk, -sum(map(bool, (f.note, f.spans, f.needed))))
    )


def progress(database: Database, findings: Sequence[MergedFinding] | None = None) -> list[Progress]:
    """List every problem, most urgent first. Pass all `findings` if they are already loaded."""
    if not (listed := list_problems(database)):
        return []
    findings = worst_first(load_findings(database, Filter()) if findings is None else findings)
    releases = Releases(versions(database))
    found = [_progress(problem, findings, releases) for problem in listed]
    return sorted(found, key=lambda p: (list(State).index(p.state), harm(p.findings)))


def _progress(problem: Problem, findings: Sequence[MergedFinding], releases: Releases) -> Progress:
    own = [found for found in findings if found.problem == problem.number]
    if problem.status is Status.FIXED:
        tags = {found.tag for found in own}
        alike = [found for found in findings if found.problem is None and found.tag in tags]
        again, suspects = (
            [f for f in of if releases.follows_fix(f, problem)] for of in (own, alike)
        )
        return Progress(problem, State.RECURRED if again else State.FIXED, own, again, suspects)
    if problem.status is Status.WONT_FIX:
        return Progress(problem, State.WONT_FIX, own, (), ())
    is_new = own and all(map(releases.is_recent, own))
    return Progress(problem, State.NEW if is_new else State.OPEN, own, (), ())


def name_shown(database: Database, progress: Progress, masker: Masker) -> str:
    """Mask a problem's name using its conversations, since it may have been copied from one."""
    read = {found.conversation for found in progress.findings if not found.bulk}
    return typed_about(database, masker, sorted(read), progress.problem.name)


def needs_shown(database: Database, findings: Sequence[MergedFinding], masker: Masker) -> list[str]:
    """Return each finding's `needed` text, masked using its conversation's personal details."""
    rows = [found.conversation for found in findings if found.needed and masker.active]
    maskers = {each.row: masker.within(each) for each in conversations.load(database, rows)}
    return [maskers.get(found.conversation, masker).text(found.needed) for found in findings]


def choose_findings(database: Database, ids: Sequence[str], tag: str | None) -> list[MergedFinding]:
    """Return the findings with these ids, and those with the tag that are in no problem yet."""
    tag_id = codebook.load(database).named(tag).id if tag else None
    findings, wanted = load_findings(database, Filter()), set(ids)
    if unknown := wanted.difference(*(found.ids for found in findings)):
        raise ReviewError(f"There is no finding {min(unknown)}.")
    return [f for f in findings if wanted & set(f.ids) or (f.tag == tag_id and not f.problem)]


def save(database: Database, problem: Problem, findings: Sequence[MergedFinding] = ()) -> Problem:
    """Store a new or edited problem, and put these findings in it."""
    name, owner, ticket, fixed_in = typed = [
        " ".join(text.split())
        for text in (problem.name, problem.owner, problem.ticket, problem.fixed_in)
    ]
    if not name:
        raise ReviewError("A problem needs a name.")
    if max(map(len, typed)) > _LONGEST_FIELD:
        raise ReviewError(f"A problem's fields hold up to {_LONGEST_FIELD} characters each.")
    for other in list_problems(database):
        if other.name.casefold() == name.casefold() and other.number != problem.number:
            raise ReviewError(f"{other.id} has that name. Add the findings to it, or pick another.")
    fixed_at = (problem.fixed_at or now()) if problem.status is Status.FIXED else None
    tidy = replace(problem, name=name, owner=owner, ticket=ticket, fixed_in=fixed_in)
    saved = store_problem(database, replace(tidy, fixed_at=fixed_at))
    if findings:
        group(database, findings, saved)
    return saved


def doubt(database: Database, problem: Problem) -> str:
    """Return a warning if the fixed-in version looks mistyped, which would hide a recurrence."""
    if not problem.fixed_in or Releases(versions(database)).can_place(problem.fixed_in):
        return ""
    return (
        f"The logs show no version like {problem.fixed_in}. Until they do, "
        f"{problem.id} cannot be seen to recur."
    )


def find(database: Database, reference: str) -> Problem:
    for problem in list_problems(database):
        if re.sub(r"[\s-]", "", reference).upper() in (f"P{problem.number}", str(problem.number)):
            return problem
    raise ReviewError(f"There is no problem {reference!r}. An id looks like P-1.")
