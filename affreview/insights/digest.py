"""The digest: what is new in a workspace since its reader last looked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from affreview.importing import removal
from affreview.insights import problems, recurrences
from affreview.insights.problems import Problem, Progress, Status
from affreview.masking.masker import Masker
from affreview.records import Flag
from affreview.review.batch import recall_bookmark, remember_bookmark
from affreview.safety import inbox
from affreview.wording import counted
from affreview.workspace import codebook, detectors, inventory
from affreview.workspace.database import Database, now
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.recurrences import as_filter

IN_THE_WINDOW, BY_COMMAND = "digest", "digest by command"
"""Each has its own last time, so that a nightly job does not use up a person's news."""

_TAGS_NAMED = 5


@dataclass(frozen=True, slots=True)
class Baseline:
    """How the workspace stood when a digest was read. It holds only counts, ids and times."""

    time: datetime = datetime.min
    scanned_until: datetime = datetime.min  # later imports' flags have not been reported
    statuses: dict[int, Status] = field(default_factory=dict)  # by problem
    problem_sizes: dict[int, int] = field(default_factory=dict)
    tag_sizes: dict[str, int] = field(default_factory=dict)


class Item(NamedTuple):
    kind: str
    count: int  # type: ignore[assignment]
    text: str
    name: str | None = None  # of the problem, flag or detector
    turns: Filter | None = None  # that it is about


@dataclass(frozen=True, slots=True)
class Digest:
    since: datetime | None  # None the first time
    items: Sequence[Item]  # the most urgent first
    next_baseline: Baseline

    @property
    def heading(self) -> str:
        if not self.since:
            return "This is your first look, so everything is new." if self.items else "No news."
        when = f"{self.since.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M}"
        return f"Since {when}:" if self.items else f"Nothing is new since {when}."


def build(database: Database, reader: str, where: str, masker: Masker) -> Digest:
    """Unread risk and likely recurrences are repeated until someone has read them."""
    saved = recall_bookmark(database, reader, where)
    before, time = msgspec.convert(saved or {}, Baseline, str_keys=True), now()
    recurrences.refresh(database)
    findings = problems.load_findings(database, Filter())
    followed = problems.progress(database, findings)
    overview, tags = inventory.overview(database), Counter(found.tag for found in findings)
    worded = problems.shown(database, followed, masker)
    items = [
        *_safety(database, overview, before),
        *(item for each in followed for item in _problem(each, worded, before)),
        *_logs(database, overview, before),
        *_matches(database, before),
        *_findings(database, tags - Counter(before.tag_sizes)),
    ]
    after = Baseline(
        time,
        before.scanned_until if overview.not_scanned else time,
        {each.problem.number: each.status for each in followed},
        {each.problem.number: len(each.findings) for each in followed},
        dict(tags),
    )
    return Digest(before.time if saved else None, items, after)


def mark_read(database: Database, reader: str, where: str, digest: Digest) -> None:
    saved = msgspec.to_builtins(digest.next_baseline, str_keys=True)
    remember_bookmark(database, reader, where, saved)


def _safety(database: Database, overview: inventory.Overview, before: Baseline) -> Iterator[Item]:
    if unread := overview.unread_risk:
        text = f"{counted(unread, 'risk flag')} that nobody has read."
        yield Item("unread-risk", unread, text, turns=Filter(flag=Flag.RISK, unread=True))
    if new := [each for each in inbox.load_inbox(database) if each.raised > before.time]:
        still_open = sum(not each.closing for each in new)
        text = f"{counted(len(new), 'new escalation')}, with {still_open:,} still open."
        yield Item("escalations", len(new), text)


def _problem(progress: Progress, worded: Mapping[int, Problem], before: Baseline) -> Iterator[Item]:
    problem, status = progress.problem, progress.status
    was = before.statuses.get(problem.number)
    more = max(0, len(progress.findings) - before.problem_sizes.get(problem.number, 0))
    if status is was and not (more or progress.to_read):
        return
    news = [
        f"Went from “{was}” to “{status}”." * (status is not was) if was else f"New, and {status}.",
        f"{counted(more, 'new finding')}." * bool(more),
        progress.evidence(),
    ]
    name = worded[problem.number].name
    text = " ".join(filter(None, [f"{problem.id} {name}:", *news]))
    found = Filter(
        turn_ids=tuple(f.opening_turn_id for f in progress.since_fix or progress.findings)
    )
    turns = as_filter(progress.to_read) if progress.to_read and not progress.since_fix else found
    kind = "recurred" if status is Status.RECURRED and (more or status is not was) else "problem"
    yield Item(kind, more, text, problem.id, turns)


def _logs(database: Database, overview: inventory.Overview, before: Baseline) -> Iterator[Item]:
    since = before.time.replace(tzinfo=UTC)
    if imports := [each.summary for each in removal.list_imports(database) if each.time > since]:
        new, grown = sum(each.new for each in imports), sum(each.changed for each in imports)
        text = f"{counted(len(imports), 'import')} added {counted(new, 'conversation')}"
        yield Item("imports", new, text + f" and updated {grown:,}" * bool(grown) + ".")
    if waiting := overview.not_scanned:
        text = f"{counted(waiting, 'turn')} not scanned yet, so there may be more flags."
        yield Item("not-scanned", waiting, text, turns=Filter(unscreened=True))


def _matches(database: Database, before: Baseline) -> Iterator[Item]:
    """Count the flags and the detectors' matches in the newly imported conversations."""
    new = f"SELECT conversation FROM conversations WHERE imported_at > ? AND {PRODUCTION}"
    if not (rows := tuple(database.columns(new, [before.scanned_until])["conversation"].tolist())):
        return
    counts = database.rows(
        f"""SELECT kind, name, count(*) FROM (
                SELECT 'flag' AS kind, unnest(flags) AS name, conversation, digest FROM scores
                UNION ALL
                SELECT 'detector', detector, conversation, digest FROM detections WHERE fired)
            SEMI JOIN turns USING (digest) WHERE conversation IN ({new})
            GROUP BY ALL ORDER BY kind, count(*) DESC, name""",
        [before.scanned_until],
    )
    in_use = {detector.name for detector in detectors.load(database)}
    for kind, name, count in counts:
        if kind == "flag":
            text = f"{counted(count, f'{name} flag')} in the new logs."
            yield Item(kind, count, text, name, Filter(flag=Flag(name), conversations=rows))
        elif name in in_use:
            text = f"The detector {name} matches {counted(count, 'turn')} in the new logs."
            yield Item(kind, count, text, name, Filter(detector=name, conversations=rows))


def _findings(database: Database, new: Counter[str]) -> Iterator[Item]:
    if new:
        book, commonest = codebook.load(database), new.most_common(_TAGS_NAMED)
        named = ", ".join(f"{book.get(tag).name} ({count:,})" for tag, count in commonest)
        others = " and others" * (len(new) > _TAGS_NAMED)
        yield Item(
            "findings", new.total(), f"{counted(new.total(), 'new finding')}: {named}{others}."
        )
