"""Confirmed findings as Langfuse scores, and sending those to a server that the user names.

Langfuse replaces a score only if its id, name and date all match. `POST /api/public/scores` stamps
the present time and is limited to as few as 30 requests a minute, so scores go in batches to the
ingestion API instead, each dated by its trace.
"""

from __future__ import annotations

import os
import re
import uuid
from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any, NamedTuple

from affreview.errors import ExportError, ModelError, StoppedError
from affreview.exporting.integrations import confirmed_findings
from affreview.inference.judge.backend import FaultError, TooLongError
from affreview.inference.judge.server import MALFORMED, Endpoint, Response, Retrying, RetryPolicy
from affreview.insights.problems import MergedFinding
from affreview.jobs import JobContext, Progress
from affreview.records import SEVERITIES, Conversation, Turn
from affreview.wording import counted
from affreview.workspace import codebook
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import ExportRequest
from affreview.workspace.rewordings import CHANGED_SINCE

Score = dict[str, Any]

PUBLIC_KEY, SECRET_KEY = "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"

_NAME = "affreview-finding"
_TRACE = "trace_id"
_ENVIRONMENT = re.compile(r"[a-z0-9_-]{1,40}")  # the names that Langfuse takes
_INGESTION = "/api/public/ingestion"
_BATCH = 100  # as in Langfuse's own clients
_TIMEOUT_SECONDS = 60


def scores(database: Database, request: ExportRequest) -> Iterator[Score | None]:
    """Yield a score for each finding, or None if it has no trace. Trace ids are never masked."""
    book, any_found, any_traced = codebook.load(database), False, False
    for conversation, findings in confirmed_findings(database, request.filter):
        masker = request.masker.within(conversation)
        for finding in findings:
            any_found = True
            if not (trace := _trace(conversation, finding)):
                yield None
                continue
            any_traced = True
            tag = book.get(finding.tag)
            needed = finding.needed and f"Needed: {finding.needed}"
            words = (
                SEVERITIES[finding.severity].capitalize(),
                finding.note,
                needed,
                CHANGED_SINCE if finding.changed else "",
            )
            # A turn keeps its id when an edit of the conversation changes its number.
            turn = None if finding.turn is None else finding.opening_turn_id
            yield {
                "id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{trace.id}/{turn}/{tag.id}")),
                "traceId": trace.id,
                "name": _NAME,
                "dataType": "CATEGORICAL",
                "value": tag.name,
                "comment": masker.text("\n".join(filter(None, words))),
                "metadata": {"severity": finding.severity, "group": tag.group},
                "environment": trace.environment,
                "timestamp": trace.time.isoformat(timespec="milliseconds"),
            }
    if any_found and not any_traced:
        raise ExportError(
            f"No finding is on a turn with a {_TRACE}, so Langfuse would have nowhere to put them."
        )


class _Trace(NamedTuple):
    id: str
    environment: str
    time: datetime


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
        str(traced[_TRACE]), environment if _ENVIRONMENT.fullmatch(environment) else "default", time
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
        # People paste the address of a page in their project, or of the API.
        self._roots = [re.sub(r"/(project|api/public)(/.*)?$", "", self._url.path.rstrip("/"))]

    def _authorization(self) -> str:
        return f"Basic {self._credentials}"


def send(scores: Sequence[Score], server: Server, job: JobContext) -> int:
    """Send the scores, waiting where the server asks. Return how many it took before any stop."""
    retrying, sent = Retrying(server, RetryPolicy(_TIMEOUT_SECONDS, job)), 0
    try:
        while sent < len(scores):
            job.raise_if_stopped()
            doing = f"Sending scores to {server.host}: {sent:,} of {len(scores):,}"
            job.report(Progress.of(doing, sent, len(scores)))
            batch = [_event(score) for score in scores[sent : sent + _BATCH]]
            taken = _taken(server, retrying.send(_INGESTION, {"batch": batch}))
            refused = sum(event["id"] not in taken for event in batch)
            sent += len(batch) - refused
            if refused:
                raise FaultError(f"it refused {counted(refused, 'score')}")
    except StoppedError:
        pass
    except (FaultError, TooLongError) as error:
        raise ExportError(
            f"Sending to Langfuse at {server.host} stopped after {sent:,} of "
            f"{counted(len(scores), 'score')}: {error}. Sending again adds no duplicates."
        ) from error
    return sent


def _event(score: Score) -> dict[str, Any]:
    """The event's id is new each time, since Langfuse would skip an edit under a known one."""
    body = dict(score)
    time = body.pop("timestamp")
    return {"id": str(uuid.uuid4()), "type": "score-create", "timestamp": time, "body": body}


def _taken(server: Server, response: Response) -> set[str]:
    """The ids of the events that were stored. The server's own text could quote a comment."""
    if response.status == HTTPStatus.UNAUTHORIZED:
        raise FaultError("it does not know these keys. Check them, and the server's region")
    if response.status == HTTPStatus.FORBIDDEN:
        raise FaultError("it forbids this project to add data (HTTP 403)")
    if response.status == HTTPStatus.NOT_FOUND:
        raise FaultError("there is no Langfuse at that address (HTTP 404)")
    if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        raise FaultError("it, or a proxy before it, finds the request too large (HTTP 413)")
    if response.status == HTTPStatus.MULTI_STATUS:
        response = response._replace(status=HTTPStatus.OK)
    try:
        return {success["id"] for success in server.read(response)["successes"]}
    except MALFORMED as error:
        raise FaultError("its answer is not that of a Langfuse server") from error
