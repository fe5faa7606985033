"""Reduces the spans of a trace to what the user said and saw.

Inner calls include routers, guardrails and filled-in prompts. So each side of the dialogue comes
from the outermost span that has it, on the way from the root down to the last model call.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from affreview.importing.logs.calls.call import (
    Call,
    Kind,
    Utterance,
    has,
    last_index,
    speech,
    time_order,
)
from affreview.importing.logs.content import is_object_dump
from affreview.importing.logs.pieces import as_id, filled
from affreview.records import Role


def distinct_turns(traces: Iterable[list[Call]]) -> list[Call]:
    """Return the traces' turns without duplicates, which two callbacks may each have logged."""
    distinct: dict[object, Call] = {}
    for turn in (turn for spans in traces for turn in turns(spans)):
        owner = turn.session or as_id(turn.metadata.get("user_id"))
        is_told_apart = owner and turn.started and turn.sent
        key = (owner, turn.started, *turn.sent, *turn.received) if is_told_apart else id(turn)
        if (first := distinct.setdefault(key, turn)) is not turn:
            first.metadata = turn.metadata | first.metadata
    return list(distinct.values())


def turns(records: list[Call]) -> list[Call]:
    """Return a trace's turns, nearly always one. A turn is empty if no text was logged."""
    trace = _Trace(_merged(records))
    turn, asker = trace.turn(trace.spans)
    repeats = [
        span
        for span in trace.spans
        if asker.kind is span.kind is Kind.STEP
        and (span.parent, span.name) == (asker.parent, asker.name)
        and has(span.sent, Role.USER)
    ]
    if len(repeats) < 2:
        return [turn]
    # The trace holds a whole conversation, with a span for each turn.
    session = turn.session or turn.trace
    return [
        replace(trace.turn(trace.under(span))[0], session=session, metadata=turn.metadata)
        for span in repeats
    ]


def _merged(records: list[Call]) -> list[Call]:
    """Merge the records of each span, which may be logged at its start and end, or by event."""
    spans: dict[Any, Call] = {}
    for number, record in enumerate(records):
        span = spans.setdefault(record.id or number, record)
        if span is record:
            continue
        if record.is_fragment:
            span.kind = Kind.MODEL
            span.sent = span.sent + record.sent
        span.fill_from(record, "end_time", "parent", "name")
    merged = list(spans.values())
    return [merged[at] for at in time_order(span.started for span in merged)]


class _Trace:
    def __init__(self, spans: list[Call]) -> None:
        self.spans = spans
        self._by_id = {span.id: span for span in spans if span.id}

    def under(self, top: Call) -> list[Call]:
        return [span for span in self.spans if any(one is top for one in self._ancestry(span))]

    def turn(self, spans: list[Call]) -> tuple[Call, Call]:
        """Return the turn that these spans make, and the span that has the user's words."""
        outermost = sorted(spans, key=lambda span: len(list(self._ancestry(span))))
        models = [
            span for span in spans if span.kind is Kind.MODEL and (span.sent or span.received)
        ]
        last = models[-1] if models else None
        way = outermost
        if last:
            inside = {id(span) for span in spans}
            roots = [span for span in spans if span.parent is None and span.kind is Kind.STEP]
            above = [span for span in self._ancestry(last) if id(span) in inside]
            way = [*roots[-1:], *reversed(above), *reversed(models)]
        askers = [span for span in way if has(span.sent, Role.USER)]
        asker = min(askers, key=_is_asked_by_a_program, default=last or way[0])
        answerer = next((span for span in way if has(span.received, Role.ASSISTANT)), last or asker)
        sent, received = asker.sent, answerer.received
        if last and asker is not last:
            sent, received = _with_model_call(sent, received, last)
        metadata: dict[str, Any] = {}
        for span in *reversed(outermost), *models[-1:], outermost[0]:
            metadata |= filled(span.metadata)
        turn = replace(
            asker,
            sent=sent,
            received=received,
            end_time=answerer.end_time,
            id=asker.trace,
            session=next((span.session for span in outermost if span.session), None),
            metadata=metadata | {"trace_id": asker.trace},
        )
        return turn, asker

    def _ancestry(self, span: Call) -> Iterator[Call]:
        """Yield the span and its ancestors. This ends even if the parents form a cycle."""
        for _ in range(min(len(self.spans), 100)):
            yield span
            if (parent := self._by_id.get(span.parent or "")) is None or parent is span:
                return
            span = parent


def _is_asked_by_a_program(span: Call) -> bool:
    return is_object_dump(span.sent[last_index(span.sent, Role.USER) or 0].text)


def _with_model_call(
    sent: list[Utterance], received: list[Utterance], model: Call
) -> tuple[list[Utterance], list[Utterance]]:
    """Add the model call's system prompt, and the tool use that led to the same reply."""
    if not has(sent, Role.SYSTEM):
        sent = [one for one in model.sent[:1] if one.role is Role.SYSTEM] + sent
    asked, model_asked = last_index(sent, Role.USER), last_index(model.sent, Role.USER)
    if asked is None or model_asked is None or sent[asked] != model.sent[model_asked]:
        return sent, received
    between = model.sent[model_asked + 1 :]
    is_bare = asked == len(sent) - 1 and received == speech(model.received)
    if is_bare and has(between, Role.TOOL) and has(speech(between) + received, Role.ASSISTANT):
        return sent, [one for one in between if one.role is not Role.SYSTEM] + received
    return sent, received
