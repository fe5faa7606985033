"""Confirmed findings as Langfuse scores, and keeping a server's copy of them up to date.

Langfuse replaces a score only if its id, name and date all match. `POST /api/public/scores` stamps
the present time and is limited to as few as 30 requests a minute, so scores go in batches to the
ingestion API instead, each dated by its trace. Deleting takes a request for each score, and is
limited to as few as 50 a day, so a score that cannot be deleted yet is overwritten.
"""

from __future__ import annotations

import hashlib
import os
import re
import uuid
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, NamedTuple

from affreview.errors import ExportError, ModelError, StoppedError
from affreview.exporting.integrations import confirmed_findings
from affreview.inference.judge.backend import FaultError, TooLongError
from affreview.inference.judge.server import (
    MALFORMED,
    Endpoint,
    LongWaitError,
    Response,
    Retrying,
    RetryPolicy,
    retries_after,
)
from affreview.insights.problems import MergedFinding
from affreview.jobs import JobContext, Progress
from affreview.records import SEVERITIES, Conversation, Turn
from affreview.wording import counted
from affreview.workspace import codebook, trail
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.rewordings import CHANGED_SINCE

PUBLIC_KEY, SECRET_KEY = "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"

_NAME = "affreview-finding"
_TRACE = "trace_id"
_ENVIRONMENT = re.compile(r"[a-z0-9_-]{1,40}")  # the names that Langfuse takes
_API = "/api/public"
_WITHDRAWN = {
    "value": "Withdrawn",
    "comment": "This finding no longer stands. The score will be deleted.",
    "metadata": {"severity": "", "group": ""},  # Langfuse keeps a key that is left out
}
_BATCH = 100  # as in Langfuse's own clients
_TIMEOUT_SECONDS = 60
_REFUSALS = {
    401: "it does not know these keys. Check them, and the server's region",
    403: "it forbids this project to change data (HTTP 403)",
    404: "there is no Langfuse at that address (HTTP 404)",
    413: "it, or a proxy before it, finds the request too large (HTTP 413)",
}


class _Trace(NamedTuple):
    id: str
    environment: str
    time: str


class _Score(NamedTuple):
    id: str
    conversation_key: str
    trace: _Trace
    content: dict[str, Any]

    def record(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "traceId": self.trace.id,
            "name": _NAME,
            "dataType": "CATEGORICAL",
            **self.content,
            "environment": self.trace.environment,
            "timestamp": self.trace.time,
        }


def scores(database: Database, request: ExportRequest) -> Iterator[dict[str, Any] | None]:
    """Yield a score for each finding, or None if it has no trace. Trace ids are never masked."""
    found = list(_scores(database, request))
    _require_a_trace(found)
    return (score.record() if score else None for score in found)


def _require_a_trace(found: Sequence[_Score | None]) -> None:
    if found and not any(found):
        raise ExportError(
            f"No finding is on a turn with a {_TRACE}, so Langfuse would have nowhere to put them."
        )


def _scores(database: Database, request: ExportRequest) -> Iterator[_Score | None]:
    book = codebook.load(database)
    for conversation, findings in confirmed_findings(database, request.filter):
        masker = request.masker.within(conversation)
        for finding in findings:
            if not (trace := _trace(conversation, finding)):
                yield None
                continue
            tag = book.get(finding.tag)
            words = (
                SEVERITIES[finding.severity].capitalize(),
                finding.note,
                finding.needed and f"Needed: {finding.needed}",
                CHANGED_SINCE if finding.changed else "",
            )
            content = {
                "value": tag.name,
                "comment": masker.text("\n".join(filter(None, words))),
                "metadata": {"severity": finding.severity, "group": tag.group},
            }
            # A turn keeps its id when an edit of the conversation changes its number.
            turn = None if finding.turn is None else finding.opening_turn_id
            id_ = uuid.uuid5(uuid.NAMESPACE_OID, f"{trace.id}/{turn}/{tag.id}")
            yield _Score(str(id_), conversation.key, trace, content)


def _trace(conversation: Conversation, finding: MergedFinding) -> _Trace | None:
    """Return the first trace in the finding's turns, or else the conversation's."""

    def covers(turn: Turn) -> bool:
        first, last = finding.turn, finding.last_turn
        return first is None or last is None or first <= turn.number <= last

    messages = [message for turn in conversation.turns if covers(turn) for message in turn.messages]
    holders = [*(message.metadata for message in messages), conversation.metadata]
    if not (traced := next((metadata for metadata in holders if metadata.get(_TRACE)), None)):
        return None
    named = (each["environment"] for each in (traced, *holders) if each.get("environment"))
    environment = str(next(named, "")).lower()
    # The first message's time, which stays as the conversation grows.
    time = aware(next((m.time for m in messages if m.time), finding.imported_at))
    assert time
    return _Trace(
        str(traced[_TRACE]),
        environment if _ENVIRONMENT.fullmatch(environment) else "default",
        time.isoformat(timespec="milliseconds"),
    )


class Server(Endpoint):
    """A Langfuse server and a project's keys, which are kept only in memory.

    A key that is not given is taken from the variable that Langfuse's own clients read.
    """

    def __init__(self, address: str, public_key: str = "", secret_key: str = "") -> None:
        wrong = ExportError(
            "Give the Langfuse server as an address such as https://cloud.langfuse.com, with no "
            "keys in it."
        )
        try:
            super().__init__(address.strip(), SECRET_KEY)
        except ModelError:
            raise wrong from None
        if self._url.scheme not in ("http", "https"):
            raise wrong
        given = {PUBLIC_KEY: public_key, SECRET_KEY: secret_key}
        keys = [(key or os.environ.get(name, "")).strip() for name, key in given.items()]
        if not all(keys):
            raise ExportError(
                "Langfuse needs the project's public and secret key. Commands read them from the "
                f"variables {PUBLIC_KEY} and {SECRET_KEY}."
            )
        self._credentials = b64encode(":".join(keys).encode(errors="replace")).decode()
        self.key_hash = hashlib.sha256(keys[0].encode(errors="replace")).hexdigest()
        # People paste the address of a page in their project, or of the API.
        self._roots = [re.sub(r"/(project|api/public)(/.*)?$", "", self._url.path.rstrip("/"))]

    def _authorization(self) -> str:
        return f"Basic {self._credentials}"


@dataclass(slots=True)
class Sent:
    """What a send did, which a stop may have cut short."""

    wanted: int = 0  # scores that were to be sent
    untraced: int = 0  # findings that have no place in Langfuse
    sent: int = 0
    outdated: int = 0  # scores that were sent earlier, and whose findings no longer stand
    deleted: int = 0
    withdrawn: int = 0  # outdated ones that were overwritten instead
    limited: bool = False  # the server takes no more deletions for now

    def in_words(self, host: str, *, masked: bool) -> str:
        if not (self.wanted or self.outdated):
            return "There are no confirmed findings to send."
        said = []
        if self.wanted:
            amount = _part(self.sent, self.wanted, "score")
            said.append(f"Sent {amount} to {host}{', masked' * masked}.")
        if self.outdated:
            said.append(f"Deleted {_part(self.deleted, self.outdated, 'outdated score')}.")
        if self.limited:
            said.append(
                "Langfuse limits deletions by the day, so send again tomorrow to delete the rest."
            )
        if self.withdrawn:
            said.append(f"Marked as withdrawn until then: {counted(self.withdrawn, 'score')}.")
        return " ".join(said)


def _part(done: int, total: int, noun: str) -> str:
    return counted(total, noun) if done == total else f"{done:,} of {counted(total, noun)}"


def send(database: Database, request: ExportRequest, server: Server, job: JobContext) -> Sent:
    """Send the chosen findings' scores, and delete this workspace's outdated ones."""
    found = list(_scores(database, request))
    wanted = [score for score in found if score]
    result = Sent(len(wanted), untraced=len(found) - len(wanted))
    if not (
        wanted or database.value("SELECT count(*) FROM sent_scores WHERE host = ?", [server.host])
    ):
        _require_a_trace(found)
        return result
    if request.filter != Filter():  # what a filter leaves out is not outdated
        found += _scores(database, replace(request, filter=Filter()))
    if wanted:  # first, for erasure to list
        masked = request.masker.active
        trail.record(database, "sent to a server", host=server.host, masked=masked, what="langfuse")
    try:
        with suppress(StoppedError):
            project = _Project(database, server, job, result)
            outdated = project.held_except({score.id for score in found if score})
            result.outdated = len(outdated)
            project.store(wanted)
            project.delete(outdated)
    except (FaultError, TooLongError) as error:
        raise ExportError(
            f"Sending to Langfuse at {server.host} stopped after {result.sent:,} of "
            f"{counted(len(wanted), 'score')}: {error}. Sending again adds no duplicates."
        ) from error
    return result


class _Project:
    """The project that a server's keys belong to, and its scores from this workspace."""

    def __init__(self, database: Database, server: Server, job: JobContext, result: Sent) -> None:
        self._database, self._server, self._job, self._result = database, server, job, result
        self._retrying = Retrying(server, RetryPolicy(_TIMEOUT_SECONDS, job))
        self._where = server.host, self._identify()
        held = database.rows(
            """SELECT id FROM sent_scores LEFT JOIN score_traces USING (id)
               WHERE host = ? AND project = ? ORDER BY trace NULLS FIRST, id""",
            self._where,
        )
        self._held = dict.fromkeys(id_ for (id_,) in held)  # those of erased conversations first
        traces = database.rows("SELECT id, trace, environment, time FROM score_traces")
        self._traces = {id_: _Trace(*trace) for id_, *trace in traces}

    def _identify(self) -> str:
        """Return the project's id, which outlasts its keys. A proxy may keep that to itself."""
        response = self._retrying.send(f"{_API}/projects")
        if response.status == HTTPStatus.UNAUTHORIZED or retries_after(response.status):
            self._check(response)
        try:
            return str(self._server.read(response)["data"][0]["id"])
        except (FaultError, *MALFORMED):
            return self._server.key_hash

    def held_except(self, standing: set[str]) -> list[str]:
        return [id_ for id_ in self._held if id_ not in standing]

    def store(self, scores: Sequence[_Score]) -> None:
        for start in range(0, len(scores), _BATCH):
            self._report("Sending scores to", start, len(scores))
            batch = [self._as_first_dated(score) for score in scores[start : start + _BATCH]]
            self._remember(batch)  # first, since a request whose answer is lost may have arrived
            taken = self._ingest(batch)
            self._result.sent += taken
            if taken < len(batch):
                raise FaultError(f"it refused {counted(len(batch) - taken, 'score')}")

    def delete(self, ids: Sequence[str]) -> None:
        for done, id_ in enumerate(ids):
            self._report("Deleting outdated scores from", done, len(ids))
            if not self._delete(id_):
                self._result.limited = True
                self._withdraw(ids[done:])
                return
            self._forget(id_)
            self._result.deleted += 1

    def _delete(self, id_: str) -> bool:
        """Return False if the server's limit on deletions has been reached."""
        try:
            response = self._retrying.send(f"{_API}/scores/{id_}", method="DELETE")
        except LongWaitError:
            return False
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            return False
        if response.status != HTTPStatus.NOT_FOUND:  # someone has deleted it already
            self._check(response)
        return True

    def _withdraw(self, ids: Sequence[str]) -> None:
        """Overwrite the scores. That takes their traces, which erasure does not leave."""
        blanks = [_Score(i, "", self._traces[i], _WITHDRAWN) for i in ids if i in self._traces]
        for start in range(0, len(blanks), _BATCH):
            self._report("Withdrawing outdated scores at", start, len(blanks))
            self._result.withdrawn += self._ingest(blanks[start : start + _BATCH])

    def _as_first_dated(self, score: _Score) -> _Score:
        """A new date would make a duplicate, as after a log without times is imported again."""
        time = self._traces.get(score.id, score.trace).time
        return score._replace(trace=score.trace._replace(time=time))

    def _remember(self, scores: Sequence[_Score]) -> None:
        new = [(*self._where, score.id) for score in scores if score.id not in self._held]
        placed = [(s.id, s.conversation_key, *s.trace) for s in scores if s.id not in self._traces]
        with self._database.writing():
            self._database.append("sent_scores", new)
            self._database.append("score_traces", placed)

    def _forget(self, id_: str) -> None:
        with self._database.writing():
            self._database.rows(
                "DELETE FROM sent_scores WHERE host = ? AND project = ? AND id = ?",
                [*self._where, id_],
            )

    def _report(self, doing: str, done: int, total: int) -> None:
        self._job.raise_if_stopped()
        said = f"{doing} {self._server.host}: {done:,} of {total:,}"
        self._job.report(Progress.of(said, done, total))

    def _ingest(self, scores: Sequence[_Score]) -> int:
        """Return how many of the scores the server took."""
        batch = [_event(score) for score in scores]
        response = self._retrying.send(f"{_API}/ingestion", {"batch": batch})
        self._check(response)
        try:
            results = self._server.read(response._replace(status=HTTPStatus.OK))
            taken = {success["id"] for success in results["successes"]}
        except MALFORMED as error:
            raise FaultError("its answer is not that of a Langfuse server") from error
        return sum(event["id"] in taken for event in batch)

    def _check(self, response: Response) -> None:
        """Raise unless it is a success. The server's own text could quote a comment."""
        if cause := _REFUSALS.get(response.status):
            raise FaultError(cause)
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            self._server.read(response)


def _event(score: _Score) -> dict[str, Any]:
    """The event's id is new each time, since Langfuse would skip an edit under a known one."""
    body = score.record()
    time = body.pop("timestamp")
    return {"id": str(uuid.uuid4()), "type": "score-create", "timestamp": time, "body": body}
