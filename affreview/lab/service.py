"""Runs the stress lab's studies, and words the results for the user."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from affreview.documents.files import write_whole
from affreview.errors import LabError, ModelError, StoppedError
from affreview.inference.judge.bot import BOT_KEY, USER_KEY
from affreview.inference.judge.judge import is_server, open_judge
from affreview.inference.judge.server import KEY_VARIABLE as JUDGE_KEY
from affreview.inference.judge.server import Endpoint
from affreview.jobs import JobContext
from affreview.lab import personas, rating, reading, store, studies
from affreview.lab.plans import Ladder, Personas, Plan, Reading, Replay, plan_of
from affreview.lab.running import RunProgress
from affreview.lab.store import Run, Study
from affreview.scanning import models
from affreview.wording import counted
from affreview.workspace import trail
from affreview.workspace.database import Database

__all__ = ["RunProgress", "outcome", "rate", "resolved", "start", "warning"]

_LIKE_AN_ADDRESS = re.compile(r"(?!.*\.gguf$).*(https?:|://|:\d+\b|/v1\b|^localhost$)", re.I)


def resolved(plan: Plan) -> Plan:
    """Resolve each model in the plan to a full path or a usable address, or raise."""
    if isinstance(plan, Personas) and plan.user:
        plan = replace(plan, user=located(plan.user, USER_KEY))
    key = JUDGE_KEY if isinstance(plan, Reading) else BOT_KEY
    return replace(plan, model=located(plan.model, key), name=" ".join(plan.name.split())[:60])


def located(model: str, key_variable: str = JUDGE_KEY) -> str:
    if not (model := model.strip()):
        raise LabError("Name a model: a GGUF file, or a server's address.")
    if is_server(model):
        Endpoint(model, key_variable)  # refuses an address that holds a password or a key
    try:
        return models.resolve(model)
    except ModelError:
        if _LIKE_AN_ADDRESS.match(model):  # not quoted, since it may hold a password
            raise LabError("A server's address begins with http:// or https://.") from None
        raise


def warning(database: Database, plan: Plan, judge: str | None = None) -> str | None:
    """Return the warning to show if a resolved plan, or its judge, would send log text out."""
    if not (hosts := _hosts_sent_logs(database, plan, judge)):
        return None
    how = "with personal details masked, which can miss some" if _masked(plan) else "unmasked"
    return f"Log text will leave affreview: it is sent to {' and '.join(hosts)}, {how}."


def judge_warning(database: Database, runs: Sequence[Run], judge: str) -> str | None:
    """Return the warning for judging these runs. A persona drawn from a log repeats its words."""
    return next(filter(None, (warning(database, plan_of(run), judge) for run in runs)), None)


def start(database: Database, plan: Plan, job: JobContext) -> RunProgress:
    """Begin a resolved plan's run, or carry on with it."""
    _record_sending(database, plan)
    with database.changes.batch():
        match plan:
            case Ladder():
                return studies.run_ladder(database, plan, job)
            case Personas():
                return studies.run_simulator(database, plan, job)
            case Replay():
                return studies.run_replay(database, plan, job)
            case Reading():
                return reading.run(database, plan, job)


def rate(
    database: Database, runs: Sequence[Run], model: str, job: JobContext, *, anyway: bool = False
) -> list[str]:
    """Have a judge rate runs' conversations, and say how that went."""
    for run in runs:
        rating.must_be_ratable(run)
    with database.changes.batch(), ExitStack() as cleanup:
        try:
            judge = cleanup.enter_context(open_judge(model, job=job))
            rater = rating.checked(database, judge, job)
        except StoppedError:
            return ["Stopped while the judge was being checked."]
        if not (rater.passed_check or anyway):
            raise LabError(
                f"{rater.check_said} Its ratings would not count, so none were asked for."
            )
        lines = [rater.check_said]
        for run in runs:
            _record_sending(database, plan_of(run), model)
            rated = rating.rate(database, judge, run, job)
            lines.append(f"Run {run.number}: rated {rated.count}.{_failures(rated)}")
    return lines + ["Its ratings are stored as unchecked, and count in no figure."] * (
        not rater.passed_check
    )


def copy_to_edit(shipped: Path, path: Path) -> Path:
    write_whole(path, shipped.read_bytes())
    return path


def outcome(database: Database, progress: RunProgress) -> str:
    run = store.get_run(database, progress.run)
    what = "answers" if run.study is Study.READING else "conversations"
    resume = " Resume it to do the rest." * (progress.done < progress.total)
    return f"{run.title}: {progress.count} {what}.{_failures(progress)}{resume}"


def _failures(progress: RunProgress) -> str:
    if not progress.failed:
        return ""
    return f" It failed on {counted(progress.failed, 'item')}, last because {progress.fault}."


def _masked(plan: Plan) -> bool:
    return not isinstance(plan, Replay | Reading) or plan.masked


def _hosts_sent_logs(database: Database, plan: Plan, judge: str | None) -> list[str]:
    used = [judge or plan.model]
    if isinstance(plan, Personas):
        known = personas.stored(database, listed_only=False)
        if not any(each.original and each.id in plan.personas for each in known):
            return []
        used += [] if judge else [plan.user]
    elif isinstance(plan, Ladder):
        return []
    return list(dict.fromkeys(Endpoint(model, BOT_KEY).host for model in used if is_server(model)))


def _record_sending(database: Database, plan: Plan, judge: str | None = None) -> None:
    for host in _hosts_sent_logs(database, plan, judge):
        trail.record(
            database, "sent to a server", host=host, study=plan.study, masked=_masked(plan)
        )
