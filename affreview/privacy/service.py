"""Erasing conversations from a workspace and its backups, and saying where else they may be."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from affreview.errors import ReviewError, WorkspaceError
from affreview.exporting.catalogue import EXPORTS
from affreview.importing import tombstones
from affreview.insights.problems import Problem
from affreview.masking.masker import UNMASKED, Masker
from affreview.privacy import erasure
from affreview.privacy.erasure import Plan, Selection
from affreview.records import Flag
from affreview.safety import escalations, inbox
from affreview.wording import counted
from affreview.workspace import backups, conversations, masking, recovery, screeners, trail
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.opening import RepairedDatabase
from affreview.workspace.rewriting import rewritten

__all__ = [
    "Forecast",
    "Leftover",
    "Outcome",
    "Selection",
    "UnresolvedRiskError",
    "erase",
    "forecast",
]

_LOG_FILES_NAMED = 20
_SOURCES_NAMED = 5
_LEAVING = "exported", "pack written", "pack merged", "sent to a server"
_EDIT_IT = "edit it, then erase again"


class UnresolvedRiskError(ReviewError):
    """Erasure would take away a case that nobody has dealt with."""


class Leftover(NamedTuple):
    """Somewhere that erasure cannot reach, which may hold what was erased."""

    kind: str
    where: str
    detail: str = ""
    time: datetime | None = None

    def line(self) -> str:
        when = f", {self.time.astimezone():%Y-%m-%d %H:%M}" if self.time else ""
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.kind.capitalize()}{when}: {self.where}{detail}"


class Forecast(NamedTuple):
    conversations: int
    text: str
    files: list[str]  # lines that name each file to be rewritten, and each backup that will not be
    unresolved: list[str]  # lines that name each open escalation and unread risk


@dataclass(frozen=True, slots=True)
class Outcome:
    conversations: int
    backups: list[Path]  # that were cleared too
    leftovers: list[Leftover]

    def sentence(self) -> str:
        cleared = f" and {counted(len(self.backups), 'backup')}" if self.backups else ""
        if self.conversations:
            return (
                f"Erased {counted(self.conversations, 'conversation')} from the workspace{cleared}."
            )
        return f"Nothing was left to erase in the workspace{cleared}."

    def details(self) -> list[str]:
        if not self.leftovers:
            return []
        heading = (
            "Erasure cannot reach these, which may hold the same words. Deal with them by hand:"
        )
        return [heading, *(each.line() for each in self.leftovers)]


def forecast(database: Database, selection: Selection, masker: Masker = UNMASKED) -> Forecast:
    """Describe what would be erased. The only change is that escalation rules are applied."""
    plan = erasure.plan(database, selection)
    sources, messages, work = erasure.extent(database, plan.keys)
    total = len(plan.keys)
    named = [f"{count:,} from “{name}”" for name, count in sources.items()][:_SOURCES_NAMED]
    said = [
        f"This erases {counted(total, 'conversation')}"
        + (f" ({', '.join(named)})" if len(sources) > 1 else "")
        + f", with {counted(messages, 'message')} and {counted(work, 'piece')} of review work."
        if total
        else "Nothing in the workspace matches, or it was erased already."
    ]
    for number, remark in (
        (plan.copies, "Copies of them, imported under another source or format"),
        (plan.simulated, "Made from them in the stress lab"),
        (total - sum(sources.values()), "Left over from a removed import or a restore"),
        (plan.running_past, "Begun before the date and continued after it, erased whole"),
        (plan.undated, "Not erased, as they have no time and were imported since"),
    ):
        said += [f"{remark}: {number:,}."] * bool(number)
    if selection.before:
        said.append("Later imports will leave out whatever began before that date.")
    found = backups.survey(database)
    files = ["These files will be rewritten:", *(f"  {f}" for f in (database.path, *found.own))]
    if found.left_alone:
        files.append("These backups will be left as they are:")
        files += [f"  {file} ({reason})" for file, reason in found.left_alone.items()]
    return Forecast(total, "\n".join(said), files, _unresolved(database, plan, masker))


def erase(
    path: Path, selection: Selection, actor: str | None = None, *, despite_risk: bool = False
) -> Outcome:
    """Erase from the workspace and its backups.

    The workspace is replaced last and atomically, so the request can be repeated after a kill.
    """
    with RepairedDatabase(path) as original:
        plan = erasure.plan(original, selection)
        if (unresolved := _unresolved(original, plan, UNMASKED)) and not despite_risk:
            raise UnresolvedRiskError("\n".join(["Nothing was erased.", *unresolved]))
        leftovers = [*_sent_out(original, plan), *_kept_beside(original, plan)]
        leftovers += _typed(original, plan)
        found, own = backups.survey(original), backups.current_lineage(original)
        original.let_go()
        with rewritten(original.path, original.path) as draft:
            erasure.erase(draft, plan.gone, plan.cutoffs)
            with draft.writing():
                backups.store_lineage(draft, own)
            cleared = []
            for backup in found.own:
                try:
                    _clear(backup, draft, own)
                    cleared.append(backup)
                except WorkspaceError as error:
                    found.left_alone[backup] = str(error)
            leftovers += [Leftover("backup", str(f), why) for f, why in found.left_alone.items()]
            one = {"conversation": plan.keys[0]} if len(plan.keys) == 1 else {}
            draft.actor = actor or draft.actor
            trail.record(
                draft,
                "erased",
                by=selection.kind,
                **({"before": selection.before} if selection.before else one),
                count=len(plan.keys),
                backups=len(cleared),
                **({"despite_risk": True} if unresolved else {}),
            )
    return Outcome(len(plan.keys), cleared, leftovers)


def _unresolved(database: Database, plan: Plan, masker: Masker) -> list[str]:
    """A heading and a line for each open escalation and unread risk that would go, or nothing."""
    rows = conversations.rows_of(database, plan.keys)
    if rows:
        escalations.apply_rules(database, rows)
    lines = [
        f"  {masker.pseudonym(each.label)}: open escalation, {each.priority} "
        f"({'; '.join(each.reasons)})"
        for each in inbox.load_escalations(database, plan.keys)
        if not each.closing
    ]
    chosen, parameters = Filter(flag=Flag.RISK, unread=True).selection(rows)
    unread = f"""{chosen} SELECT coalesce(source_id, key), list(turn ORDER BY turn)
                 FROM chosen JOIN conversations USING (conversation) WHERE {PRODUCTION}
                 GROUP BY key, source_id ORDER BY 1"""
    for label, turns in database.rows(unread, parameters) if rows else ():
        where = f"turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}"
        lines.append(f"  {masker.pseudonym(label)}: unread risk flag on {where}")
    return ["Someone may be at risk, and these have not been dealt with:", *lines] if lines else []


def _clear(backup: Path, workspace: Database, owner: backups.Lineage) -> None:
    with RepairedDatabase(backup) as original:
        original.let_go()
        with rewritten(backup, backup) as draft:
            with draft.writing():
                backups.store_lineage(draft, owner)
            erasure.catch_up(draft, tombstones.erased(workspace), tombstones.cutoffs(workspace))
            erasure.reword(draft, workspace)


def _sent_out(database: Database, plan: Plan) -> Iterator[Leftover]:
    """Yield the exports, packs and servers that may have received the erased text.

    The trail does not say which conversations a bulk export held, so all of those are listed.
    """
    gone = [*plan.gone, *plan.already]
    if not gone:
        return
    keys = {each.key for each in gone}
    first = datetime.fromtimestamp(min(each.imported or 0 for each in gone) / 1e6, UTC)
    for entry in trail.of_actions(database, _LEAVING):
        facts, time, about = entry.facts, aware(entry.time), entry.conversations
        if (time and time < first) or (about is not None and keys.isdisjoint(about)):
            continue
        masked = {True: "masked", False: "not masked", None: ""}[facts.get("masked")]
        if entry.action == "pack written":
            yield Leftover("review pack", facts["file"], "and the copy of whoever opened it", time)
        elif entry.action == "pack merged":
            yield Leftover("returned pack", facts["file"], "notes and quotes", time)
        elif entry.action == "sent to a server":
            yield Leftover("server", facts["host"], masked, time)
        elif facts["what"] not in EXPORTS or EXPORTS[facts["what"]].has_words:
            detail = ", ".join(filter(None, [facts["what"], masked]))
            yield Leftover("export", facts.get("file") or "standard output", detail, time)


def _kept_beside(database: Database, plan: Plan) -> Iterator[Leftover]:
    rows = conversations.rows_of(database, plan.keys)
    files = erasure.log_files(database, rows)
    yield from (Leftover("original log", file) for file in files[:_LOG_FILES_NAMED])
    if more := len(files[_LOG_FILES_NAMED:]):
        yield Leftover("original log", f"{counted(more, 'more file')} of the same imports")
    if not files and (plan.gone or plan.already):
        yield Leftover("original log", "the files that they were imported from")
    for folder in screeners.folders(database):
        yield Leftover("tuned screener", str(folder), "weights learnt from the text")
    for log in recovery.logs_set_aside(database.path):
        yield Leftover("unused log of changes", str(log), "set aside after a crash")


def _typed(database: Database, plan: Plan) -> Iterator[Leftover]:
    rows, terms = conversations.rows_of(database, plan.keys), masking.terms(database)
    if own := erasure.only_in(database, rows, [*terms.hide, *terms.keep]):
        detail = "found only in what was erased; drop them, then erase again"
        yield Leftover("masking terms", counted(len(own), "term"), detail)
    for name in erasure.tags_quoting(database, rows):
        yield Leftover("tag", name, f"its example quotes what was erased; {_EDIT_IT}")
    for number in erasure.problems_about(database, plan.keys):
        yield Leftover("problem", Problem(number).id, f"if its name tells of them, {_EDIT_IT}")
