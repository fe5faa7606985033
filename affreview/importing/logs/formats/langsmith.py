"""LangSmith's runs, from its API, its bulk export or a batch on its way in."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.calls import payloads
from affreview.importing.logs.calls.call import Call, Kind
from affreview.importing.logs.lookup import decoded, get, objects, word
from affreview.importing.logs.pieces import Record, as_id, filled

_KINDS = {"llm": Kind.MODEL, "chain": Kind.STEP, "": Kind.STEP}


def fits(keys: Set[str]) -> bool:
    return not keys.isdisjoint({"runtype", "dottedorder", "parentrunid"})


def read(record: Record) -> list[Call]:
    return _runs(record, record.value, None)


def _runs(record: Record, run: dict[str, Any], parent: Call | None) -> list[Call]:
    kind = _KINDS.get(word(run, "run_type"), Kind.TOOL)
    is_dialogue = kind is not Kind.TOOL
    extra = decoded(get(run, "extra.metadata", "metadata"))
    stats = decoded(get(run, "feedback_stats"))
    scores = stats.items() if isinstance(stats, dict) else []
    metadata = {
        "user_id": get(extra, "user_id"),
        "model": get(run, "outputs.model") or get(extra, "ls_model_name"),
        "bot_version": get(extra, "bot_version", "version", "revision_id"),
        "tags": None if get(run, "parent_run_id") else decoded(get(run, "tags")),
        **ratings.from_scores((name, _score(stat)) for name, stat in scores),
    }
    own_id = as_id(get(run, "id", "run_id"))
    parent_id = as_id(get(run, "parent_run_id")) or (parent.id if parent else None)
    call = Call(
        record,
        payloads.sent(get(run, "inputs")) if is_dialogue else [],
        payloads.received(get(run, "outputs")) if is_dialogue else [],
        time=get(run, "start_time"),
        end_time=get(run, "end_time"),
        id=own_id,
        # The run's own `session_id` is its project.
        session=as_id(get(extra, "session_id", "thread_id", "conversation_id")),
        metadata=filled(metadata),
        trace=as_id(get(run, "trace_id")) or (parent.trace if parent else parent_id or own_id),
        parent=parent_id,
        name=get(run, "name"),
        kind=kind,
    )
    return [call, *(one for run in objects(run, "child_runs") for one in _runs(record, run, call))]


def _score(stat: Any) -> Any:
    average, values = get(stat, "avg"), get(stat, "values")
    return next(iter(values)) if average is None and isinstance(values, dict) else average
