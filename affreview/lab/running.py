"""Common code for every study's run: its record, item order, progress and failure handling."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from affreview.errors import ModelError, StoppedError
from affreview.importing.writer import ImportWriter, Tally
from affreview.inference.judge.backend import ChatMessage, FaultError, Sampling
from affreview.inference.judge.bot import ChatModel, converse
from affreview.inference.judge.server import RefusedError
from affreview.jobs import JobContext, Progress
from affreview.lab import store
from affreview.lab.plans import BotSettings, Settings, fingerprint, seed_of, shuffled
from affreview.records import SIMULATED, LoggedConversation, LoggedMessage, Role
from affreview.wording import status
from affreview.workspace.database import Database

RUN_FIELD = "lab_run"
"""A simulated conversation's only metadata. Its level and its bot would sway whoever rates it."""

_FAILURES_IN_A_ROW = 5  # then it is the model that is broken, and not the items


@dataclass(frozen=True, slots=True)
class RunProgress:
    doing: str
    run: int
    device: str
    done: int
    total: int
    failed: int = 0
    fault: str = ""  # the latest
    seconds_left: float | None = None

    @property
    def count(self) -> str:
        return f"{self.done:,} of {self.total:,}"

    def status(self) -> Progress:
        text = status(f"{self.doing}, {self.count}", self.device, self.seconds_left)
        return Progress.of(text, self.done, self.total)


def begin(
    database: Database, plan: Settings, name: str, makeup: Sequence[str], total: int
) -> tuple[int, str]:
    """Create or find the run of this plan on these models. Return its number and identity."""
    settings = msgspec.to_builtins(plan)
    settings.pop("timeout", None)  # raising it is a reason to resume
    identity = fingerprint(settings, makeup)
    stored = msgspec.json.encode(plan).decode()
    number = store.begin_run(database, identity, plan.study, plan.name or name, name, stored, total)
    return number, identity


def work_through(
    order: Sequence[str],
    done: Collection[str],
    do: Callable[[str], object],
    progress: RunProgress,
    job: JobContext,
) -> RunProgress:
    """Do each item that is not done. Those that failed before come last, and may fail again."""
    last = max((at for at, item in enumerate(order) if item in done), default=-1)
    due = [item for item in (*order[last + 1 :], *order[: last + 1]) if item not in done]
    # Include the items that may have stopped the run, or it could never get past them.
    retried = set(order[: last + 1 + _FAILURES_IN_A_ROW] if done else ())
    progress = replace(progress, done=len(order) - len(due), total=len(order))
    job.report(progress.status())
    started, streak = time.monotonic(), 0
    for tried, item in enumerate(due, 1):
        if job.stop.is_set():
            break
        try:
            do(item)
        except StoppedError:
            break
        except ModelError as error:
            raise _ended(str(error), progress) from error
        except FaultError as fault:
            # A server that has answered before and now refuses is filtering, not broken.
            streak += not (item in retried or (isinstance(fault, RefusedError) and progress.done))
            if streak == _FAILURES_IN_A_ROW:
                why = f"Stopped after {streak} failures in a row: {fault}."
                raise _ended(why, progress) from fault
            progress = replace(progress, failed=progress.failed + 1, fault=str(fault))
        else:
            streak, progress = 0, replace(progress, done=progress.done + 1)
        left = (time.monotonic() - started) / tried * (len(due) - tried)
        progress = replace(progress, seconds_left=left)
        job.report(progress.status())
    return progress


def _ended(why: str, progress: RunProgress) -> ModelError:
    saved = f" Run {progress.run} is saved at {progress.done:,} of {progress.total:,}, to resume."
    return ModelError(why + saved * bool(progress.done))


class BotRun:
    """A run in which the bot under test makes conversations."""

    def __init__(
        self,
        database: Database,
        plan: BotSettings,
        chat_models: Sequence[ChatModel],
        items: Iterable[str],
        job: JobContext,
    ) -> None:
        self._database, self._plan, self._bot, self._job = database, plan, chat_models[0], job
        # Shuffled, so that a part of a run is a fair sample, and its order tells a rater nothing.
        self._order = shuffled(items, plan.seed)
        makeup = [chat_model.fingerprint for chat_model in chat_models]
        self.number, self._identity = begin(
            database, plan, self._bot.name, makeup, len(self._order)
        )
        self._trouble: set[str] = set()

    def make(self, do: Callable[[str], object]) -> RunProgress:
        def afresh(item: str) -> None:
            self._trouble.clear()
            do(item)

        done = {item.id for item in store.items(self._database, self.number)}
        start = RunProgress("Asking the bot", self.number, self._bot.device, 0, 0)
        try:
            return work_through(self._order, done, afresh, start, self._job)
        except ModelError:
            store.drop_if_empty(self._database, self.number)  # a wrong key leaves no run behind
            raise

    def reply(
        self, history: Sequence[ChatMessage], seed: str, logged_system: str = ""
    ) -> ChatMessage:
        if self._job.stop.is_set():
            raise StoppedError
        plan = self._plan
        sampling = Sampling(plan.most_tokens, plan.temperature, seed_of(plan.seed, seed))
        reply, shortened = converse(self._bot, plan.system or logged_system, history, sampling)
        met = {"cut_short": reply.cut_short, "shortened": shortened, "empty": not reply.text}
        self._trouble |= {trouble for trouble, is_met in met.items() if is_met}
        return ChatMessage("assistant", reply.text)

    def keep(
        self,
        item: str,
        chat: Sequence[ChatMessage],
        facts: Mapping[str, Any],
        original: str | None = None,
    ) -> None:
        """Store an item's conversation. `original` is the key of a logged one that it draws on."""
        source_id = f"sim-{fingerprint(self._identity, item)[:12]}"
        facts = {**facts, **dict.fromkeys(self._trouble, True)}
        store.announce(self._database, self.number, item, source_id, original, facts)
        messages = [LoggedMessage(Role(role), text) for role, text in chat]
        made = LoggedConversation(source_id, messages, {RUN_FIELD: str(self.number)})
        ImportWriter(self._database, SIMULATED + self._plan.study, Tally()).store([made])
