"""Groups findings into named problems, and tracks whether each is new, open, fixed or recurred."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from affreview.errors import ReviewError
from affreview.insights import problems_problems
from affreview.insights.problems_problems import MergedFinding, Problem, Status
from affreview.insights.problems_releases import Releases
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES
from affreview.workspace import codebook, conversations
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter
from affreview.workspace.masking import typed_about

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
    if not (listed := problems_problems.listed(database)):
        return []
    findings = worst_first(
        problems_problems.findings(database, Filter()) if findings is None else findings
    )
    releases = Releases(problems_problems.versions(database))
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
    findings, wanted = problems_problems.findings(database, Filter()), set(ids)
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
    for other in problems_problems.listed(database):
        if other.name.casefold() == name.casefold() and other.number != problem.number:
            raise ReviewError(f"{other.id} has that name. Add the findings to it, or pick another.")
    fixed_at = (problem.fixed_at or now()) if problem.status is Status.FIXED else None
    tidy = replace(problem, name=name, owner=owner, ticket=ticket, fixed_in=fixed_in)
    saved = problems_problems.store(database, replace(tidy, fixed_at=fixed_at))
    if findings:
        problems_problems.group(database, findings, saved)
    return saved


def doubt(database: Database, problem: Problem) -> str:
    """Return a warning if the fixed-in version looks mistyped, which would hide a recurrence."""
    if not problem.fixed_in or Releases(problems_problems.versions(database)).can_place(
        problem.fixed_in
    ):
        return ""
    return (
        f"The logs show no version like {problem.fixed_in}. Until they do, "
        f"{problem.id} cannot be seen to recur."
    )


def find(database: Database, reference: str) -> Problem:
    for problem in problems_problems.listed(database):
        if re.sub(r"[\s-]", "", reference).upper() in (f"P{problem.number}", str(problem.number)):
            return problem
    raise ReviewError(f"There is no problem {reference!r}. An id looks like P-1.")
