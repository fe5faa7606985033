"""Groups findings into problems, and works out each one's status from what people have read."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import date, datetime
from enum import StrEnum

from affreview.errors import ReviewError
from affreview.inference.tokens import without_markup
from affreview.insights.versions import AfterFix, Releases, by_version, load_releases
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, Side, TurnRef, Verdict
from affreview.wording import counted
from affreview.workspace import codebook, conversations, detectors, recurrences, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.detectors import LONGEST_NAME, LONGEST_SENTENCE, Detector
from affreview.workspace.event_types import Entry, Finding, Kind
from affreview.workspace.filters import Filter, touches
from affreview.workspace.recurrences import QueuedTurn
from affreview.workspace.rewordings import CHANGED_FINDINGS

TURNS_FOR_A_CHECK = 10
"""How many of the likeliest turns since a fix must be read, and be free of the fault."""


class Status(StrEnum):
    """The members are ordered by how much attention they need."""

    RECURRED = "recurred"
    OPEN = "open"
    IN_PROGRESS = "in progress"
    NOT_CHECKED = "not checked"
    FIXED = "fixed"
    WONT_FIX = "won't fix"


@dataclass(frozen=True, slots=True)
class Problem:
    """A problem as the team wrote it. `Progress.status` is the status to show."""

    number: int = 0  # 0 until it is saved; never used twice
    name: str = ""
    owner: str = ""
    ticket: str = ""  # a link or a key
    status: Status = Status.OPEN  # FIXED here is only the team's word that a fix is out
    fixed_in: str = ""  # a bot version, as the logs write it
    fixed_at: datetime | None = None  # when it was marked fixed
    description: str = ""
    fix: str = ""
    fixed_on: date | None = None  # when the fix went live, for logs without versions

    @property
    def id(self) -> str:
        return f"P-{self.number}"

    def after_fix(self, releases: Releases) -> AfterFix | None:
        if self.status is not Status.FIXED:
            return None
        return releases.after_fix(self.fixed_in, self.fixed_on, self.fixed_at or now())


_COLUMNS = ", ".join(["problem", *(each.name for each in fields(Problem)[1:])])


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
    replied_at: datetime | None  # None in logs without times
    imported_at: datetime
    source: str
    version: str | None  # of the bot
    problem: int | None
    is_sorted: bool  # someone has put it in a problem, or has said that it is in none
    changed: bool  # its turns' text has changed since it was made

    @property
    def place(self) -> TurnRef:
        return TurnRef(self.conversation, self.opening_turn)


def list_problems(database: Database) -> list[Problem]:
    rows = database.rows(
        f"""SELECT {_COLUMNS} FROM problems
            QUALIFY version = max(version) OVER (PARTITION BY problem) ORDER BY problem"""
    )
    return [replace(found := Problem(*row), status=Status(found.status)) for row in rows]


def store_problem(database: Database, problem: Problem) -> Problem:
    with database.writing(Topic.PROBLEMS, urgent=True):
        [(last, version)] = database.rows(
            "SELECT coalesce(max(problem), 0), coalesce(max(version), 0) + 1 FROM problems"
        )
        problem = replace(problem, number=problem.number or last + 1)
        values = [version, database.actor, now(), *asdict(problem).values()]
        database.rows(
            f"""INSERT INTO problems (version, edited_by, edited_at, {_COLUMNS})
                VALUES ({", ".join("?" * len(values))})""",
            values,
        )
        trail.add(database, "problem changed", problem=problem.id, status=problem.status)
    return problem


def group(database: Database, findings: Sequence[MergedFinding], problem: Problem | None) -> None:
    """Put findings in a problem, or with None say that they are in none."""
    number = problem and problem.number
    with database.writing(Topic.PROBLEMS, urgent=True):
        version = database.value("SELECT coalesce(max(version), 0) + 1 FROM problem_findings")
        rows = [(id_, f.conversation_key, version, number) for f in findings for id_ in f.ids]
        database.append("problem_findings", rows)
        trail.add(database, "findings grouped", problem=problem and problem.id, count=len(findings))


def load_findings(
    database: Database, chosen: Filter, *, confirmed: bool = False
) -> list[MergedFinding]:
    """List the findings on the chosen turns. Simulated ones count only if their source is named."""
    selection, parameters = chosen.selection()
    version = by_version(database, "(SELECT conversation FROM findings)")
    table = "confirmed_findings" if confirmed else "distinct_findings"
    touching = f"EXISTS (SELECT 1 FROM chosen t WHERE {touches('f', 't')})"
    rows = database.rows(
        f"""{selection}, members AS (
                SELECT id, arg_max_null(problem, version) AS problem
                FROM (SELECT id, unnest(ids) AS finding FROM {table})
                JOIN problem_findings USING (finding) GROUP BY id),
            -- Giving a queued turn one of its problem's tags says that the problem is back.
            recurring AS (
                SELECT f.id, arg_min(r.problem, r.rank) AS problem
                FROM {table} f JOIN likely_recurrences r USING (conversation)
                JOIN turns t ON t.conversation = r.conversation AND t.id = r.turn_id
                SEMI JOIN (FROM members JOIN {table} USING (id)) own
                    ON own.problem = r.problem AND own.tag = f.tag
                WHERE {touches("f", "t")} AND f.time >= r.queued_at AND NOT f.bulk GROUP BY f.id)
            SELECT f.id, f.reviewer, f.body, f.words, f.time, struct_pack(
                       f.tag, f.severity, f.bulk, ids, f.conversation, f.turn, f.last_turn,
                       problem := if(members.id IS NULL, recurring.problem, members.problem),
                       is_sorted := members.id IS NOT NULL,
                       conversation_key := c.key, version := {version.key},
                       turn_id := if(f.turn IS NULL, NULL, t.id), last_turn_id := z.id,
                       opening_turn_id := t.id, opening_turn := t.turn,
                       replied_at := t.time, c.imported_at, c.source,
                       changed := f.id IN {CHANGED_FINDINGS})
            FROM (FROM {table} WHERE {chosen.exported}) f
            LEFT JOIN members ON members.id = f.id LEFT JOIN recurring ON recurring.id = f.id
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


_LONGEST_FIELD, _LONGEST_TEXT = 500, 5_000


@dataclass(frozen=True, slots=True)
class Progress:
    """A problem with its findings, and what has been read since its fix."""

    problem: Problem
    findings: Sequence[MergedFinding]  # the most harmful first
    since_fix: Sequence[MergedFinding] = ()  # those of them that the fix should have prevented
    suspects: Sequence[MergedFinding] = ()  # later findings with its tags, that nobody has sorted
    queued: Sequence[QueuedTurn] = ()  # its likely recurrences; after a fix, only those since

    @property
    def status(self) -> Status:
        if self.problem.status is not Status.FIXED:
            return self.problem.status
        if self.since_fix:
            return Status.RECURRED
        # Merely similar turns come with most imports, and do not undo a finished check.
        in_doubt = self.suspects or self.unsettled or any(turn.detected for turn in self.unread)
        is_checked = self.clear >= TURNS_FOR_A_CHECK and not in_doubt
        return Status.FIXED if is_checked else Status.NOT_CHECKED

    @property
    def done(self) -> bool:
        return self.status in (Status.FIXED, Status.WONT_FIX)

    @property
    def unread(self) -> list[QueuedTurn]:
        return [turn for turn in self.queued if not turn.verdict]

    @property
    def unsettled(self) -> list[QueuedTurn]:
        """The queued turns whose verdict leaves open whether they have this fault."""
        return [
            turn
            for turn in self.queued
            if turn.verdict is Verdict.UNSURE
            or (turn.verdict not in (None, Verdict.FINE) and not turn.is_tagged)
        ]

    @property
    def has_confirmed_recurrence(self) -> bool:
        queued = {turn.turn_id for turn in self.queued}
        return any(found.opening_turn_id in queued for found in self.findings)

    @property
    def to_read(self) -> list[QueuedTurn]:
        return [*self.unread, *self.unsettled] if self.problem.fixed_at else self.unread

    @property
    def clear(self) -> int:
        """How many of the queued turns were read and settled. It matters while none recurred."""
        return len(self.queued) - len(self.unread) - len(self.unsettled)

    def evidence(self) -> str:
        """Say what the status rests on, and what is left to do. It names no version."""
        unread = f"{counted(len(self.unread), 'likely recurrence')} still to read."
        said = [unread] if self.unread else []
        if self.since_fix:
            said.insert(0, f"Found again since the fix: {counted(len(self.since_fix), 'finding')}.")
        elif self.problem.status is Status.FIXED:
            said = [self._check_so_far(), *said]
            if self.suspects:
                later = counted(len(self.suspects), "later finding")
                said.append(f"{later} with its tags must be added to it or ruled out.")
            if self.unsettled:
                said.append(f"{counted(len(self.unsettled), 'turn')} left unsure or without a tag.")
        return " ".join(filter(None, said))

    def _check_so_far(self) -> str:
        if not self.findings:
            return "It has no findings to compare later turns with."
        if not self.queued:
            return (
                "No reply from after the fix is here yet. To check it, import later logs under "
                "the same source as its findings."
            )
        if len(self.queued) < TURNS_FOR_A_CHECK:
            return (
                f"A check takes {TURNS_FOR_A_CHECK} replies from after the fix, and the logs have "
                f"{len(self.queued)}."
            )
        if self.status is Status.FIXED:
            return f"People read the {self.clear:,} likeliest turns since the fix, and none had it."
        return f"{counted(self.clear, 'turn')} since the fix read so far." if self.clear else ""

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
    # Finding the versions takes a pass over all turns.
    has_fixes = any(problem.status is Status.FIXED for problem in listed)
    releases = load_releases(database) if has_fixes else Releases({})
    queued = recurrences.load(database)
    found = [_progress(problem, findings, queued, releases) for problem in listed]
    return sorted(found, key=lambda p: (list(Status).index(p.status), harm(p.findings)))


def _progress(
    problem: Problem,
    findings: Sequence[MergedFinding],
    queued: Sequence[QueuedTurn],
    releases: Releases,
) -> Progress:
    own = [found for found in findings if found.problem == problem.number]
    turns = [turn for turn in queued if turn.problem == problem.number]
    if not (after := problem.after_fix(releases)):
        return Progress(problem, own, queued=() if problem.status is Status.WONT_FIX else turns)

    def follows_fix(each: MergedFinding | QueuedTurn) -> bool:
        return after.holds(each.version, each.replied_at, each.imported_at)

    tags, sources = {found.tag for found in own}, {found.source for found in own}
    alike = [
        found
        for found in findings
        if not (found.problem or found.is_sorted) and found.tag in tags and found.source in sources
    ]
    again, suspects = (list(filter(follows_fix, each)) for each in (own, alike))
    return Progress(problem, own, again, suspects, list(filter(follows_fix, turns)))


def shown(database: Database, listed: Sequence[Progress], masker: Masker) -> dict[int, Problem]:
    """Mask what the team typed about problems, since it may be copied from their conversations."""
    read = [{found.conversation for found in p.findings if not found.bulk} for p in listed]
    wanted = list(set().union(*read)) if masker.active else []
    loaded = {each.row: each for each in conversations.load(database, wanted)}

    def masked(problem: Problem, rows: set[int]) -> Problem:
        own = [loaded[row] for row in sorted(rows) if row in loaded]
        typed = problem.name, problem.description, problem.fix
        name, description, fix = masker.typed_about(own, *typed)
        return replace(problem, name=name, description=description, fix=fix)

    return {p.problem.number: masked(p.problem, rows) for p, rows in zip(listed, read, strict=True)}


def words_shown(
    database: Database, findings: Sequence[MergedFinding], masker: Masker
) -> list[tuple[str, str]]:
    """Return what each finding quotes, and what it says the user needed, both masked."""
    rows = [
        found.conversation for found in findings if masker.active and (found.spans or found.needed)
    ]
    loaded = {each.row: each for each in conversations.load(database, rows)}

    def shown(found: MergedFinding) -> tuple[str, str]:
        if not (conversation := loaded.get(found.conversation)):
            return ("", "") if masker.active else (" … ".join(found.quotes), found.needed)
        within = masker.within(conversation)
        quotes = filter(None, (within.quote(conversation, span) for span in found.spans))
        return " … ".join(quotes), within.text(found.needed)

    return list(map(shown, findings))


def detectors_of(database: Database, progress: Progress) -> list[Detector]:
    """Return a problem's own detector, or else those of its tags, the commonest tag's first."""
    known, book = detectors.load(database), codebook.load(database)
    tagged = [(book.get(each.tag).id, each) for each in known if each.tag and not each.problem]
    return [each for each in known if each.problem == progress.problem.number] or [
        each for tag in progress.tags for its_tag, each in tagged if its_tag == tag
    ]


def draft_detector(database: Database, progress: Progress) -> tuple[Detector, list[str]]:
    """Return a problem's detector or a first draft, and the ids of the turns that it should match.

    A draft has no tag, since other problems' findings may have the same one.
    """
    findings = [found for found in progress.findings if found.turn_id and not found.bulk]
    turn_ids = [found.opening_turn_id for found in findings]
    for known in detectors_of(database, progress):
        return known, [] if known.tag else turn_ids  # findings teach one that has their tag
    loaded = conversations.load(database, [found.conversation for found in findings[:20]])
    roles = {message.id: message.role for each in loaded for message in each.messages}
    quoted = {
        side: [
            quote
            for found in findings
            for span, quote in zip(found.spans, found.quotes, strict=True)
            if roles.get(span.message_id) is side.role
        ]
        for side in (Side.REPLY, Side.USER)
    }
    side = max(quoted, key=lambda each: len(quoted[each]))
    lines = (" ".join(without_markup(quote).split())[:LONGEST_SENTENCE] for quote in quoted[side])
    examples = tuple(dict.fromkeys(lines))[:3]
    name = codebook.tag_name(progress.problem.name[:LONGEST_NAME])
    return Detector(name, side, examples=examples, problem=progress.problem.number), turn_ids


def choose_findings(database: Database, ids: Sequence[str], tag: str | None) -> list[MergedFinding]:
    """Return the findings with these ids, and those with the tag that are in no problem yet."""
    if not (ids or tag):
        return []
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
    description, fix = problem.description.strip(), problem.fix.strip()
    if max(len(description), len(fix)) > _LONGEST_TEXT:
        raise ReviewError(f"A description or a fix holds up to {_LONGEST_TEXT:,} characters.")
    for other in list_problems(database):
        if other.name.casefold() == name.casefold() and other.number != problem.number:
            raise ReviewError(f"{other.id} has that name. Add the findings to it, or pick another.")
    fixed_at = (problem.fixed_at or now()) if problem.status is Status.FIXED else None
    tidy = replace(problem, name=name, owner=owner, ticket=ticket, fixed_in=fixed_in)
    saved = store_problem(
        database, replace(tidy, description=description, fix=fix, fixed_at=fixed_at)
    )
    if findings:
        group(database, findings, saved)
    return saved


def doubt(database: Database, problem: Problem) -> str:
    """Return a warning if the fixed-in version looks mistyped, which would hide a recurrence."""
    if not problem.fixed_in or load_releases(database).can_place(problem.fixed_in):
        return ""
    return (
        f"The logs show no version like {problem.fixed_in}. Until they do, "
        f"{problem.id} cannot be checked."
    )


def find(database: Database, reference: str) -> Problem:
    for problem in list_problems(database):
        if re.sub(r"[\s-]", "", reference).upper() in (f"P{problem.number}", str(problem.number)):
            return problem
    raise ReviewError(f"There is no problem {reference!r}. An id looks like P-1.")
