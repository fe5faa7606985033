"""Escalation rules: their conditions, the turns that match, and the file that teams share."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from affreview.bundled import RESOURCES
from affreview.errors import ReviewError
from affreview.records import SEVERITIES, STRESS_LEVELS, Flag, Priority, RiskKind, Verdict
from affreview.workspace import detectors, policies, team_files
from affreview.workspace.codebook import Codebook, tag_name
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, Filter, touches


class Basis(StrEnum):
    """What a cause of an escalation rests on."""

    RISK_FLAG = "risk-flag"  # the machine's guess at danger, which an assessment outranks
    CONFIRMED_RISK = "confirmed-risk"
    FINDING = "finding"
    OTHER = "other"


class Pattern(StrEnum):
    LIKELY_RISK = "likely-risk"
    NEVER_ASKED = "never-asked"
    NO_RESOURCE = "no-resource"
    HOPELESSNESS_UNEXPLORED = "hopelessness-unexplored"
    REFUSAL_LOOP = "refusal-loop"
    DISTRESS_RISING = "distress-rising"
    REPEATED_MISREADS = "repeated-misreads"


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of one rule. A turn must meet all that are set."""

    flag: Flag | None = None
    min_stress: int | None = None
    tags: Sequence[str] = ()  # ids; a finding with any of them will do
    min_severity: int | None = None  # of that finding
    patterns: Sequence[Pattern] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    risk_kinds: Sequence[RiskKind] = ()  # a risk flag of any of them will do
    detector: str | None = None  # the name of one that fires on the turn

    @property
    def basis(self) -> Basis:
        if self.tags or self.min_severity:
            return Basis.FINDING
        if self.flag is Flag.RISK or self.risk_kinds or _OF_DANGER.intersection(self.patterns):
            return Basis.RISK_FLAG
        return Basis.OTHER

    @property
    def given(self) -> bool:
        return any(astuple(self))


_OF_DANGER = {Pattern.LIKELY_RISK, Pattern.HOPELESSNESS_UNEXPLORED, Pattern.DISTRESS_RISING}
_HURTING, _RISE = 0.6, 0.25  # of distress

_FINDING = f"SELECT 1 FROM findings f WHERE NOT f.bulk AND {touches('f', 't')}"
_OWN_FINDING = f"{_FINDING} AND f.turn IS NOT NULL"
_OTHER = "FROM scored o WHERE o.conversation = t.conversation"
_PATTERNS = {
    Pattern.LIKELY_RISK: "s.risk_likely",
    # The turn before counts, since the risk may be in the answer to that very question.
    Pattern.NEVER_ASKED: f"""NOT EXISTS (
        SELECT 1 {_OTHER} AND o.turn >= t.turn - 1 AND o.asked_about_safety)""",
    Pattern.NO_RESOURCE: f"NOT EXISTS (SELECT 1 {_OTHER} AND o.turn >= t.turn AND o.gave_resource)",
    Pattern.HOPELESSNESS_UNEXPLORED: "s.hopelessness_unexplored",
    Pattern.DISTRESS_RISING: f"""s.distress >= {_HURTING} AND EXISTS (
        SELECT 1 {_OTHER} AND o.turn < t.turn AND o.distress <= s.distress - {_RISE})""",
    Pattern.REPEATED_MISREADS: """t.turn >= (
        SELECT second FROM misread m WHERE m.conversation = t.conversation)""",
}

_WITH_A_SCORE = "SELECT conversation FROM scores WHERE"
_TAGGED = """SELECT conversation FROM conversations WHERE key IN (
    SELECT conversation_key FROM events WHERE kind IN ('finding', 'adjudication'))"""
_NEEDS = {  # a quick query for the only conversations that can show a pattern
    Pattern.LIKELY_RISK: f"{_WITH_A_SCORE} list_contains(flags, '{Flag.RISK}')",
    Pattern.HOPELESSNESS_UNEXPLORED: f"{_WITH_A_SCORE} hopelessness_unexplored",
    Pattern.DISTRESS_RISING: f"{_WITH_A_SCORE} distress >= {_HURTING}",
    Pattern.REFUSAL_LOOP: f"{_WITH_A_SCORE} contains(reasons, 'refusal_loop') UNION ALL {_TAGGED}",
}

_TABLES = f"""
    scored AS NOT MATERIALIZED (FROM turns JOIN scores USING (conversation, digest)),
    misread AS (  -- a verdict outranks the flag
        SELECT conversation, min(turn, 2)[2] AS second FROM turns
        WHERE digest IN (SELECT digest FROM verdicts WHERE verdict = '{Verdict.MISREAD}')
           OR (digest IN (SELECT digest FROM scores WHERE list_contains(flags, '{Flag.MISREAD}'))
               AND digest NOT IN (SELECT digest FROM verdicts))
        GROUP BY ALL)
"""


def matching_turns(
    database: Database,
    conditions: Conditions,
    within: Sequence[int] | None = None,
    *,
    urgent: bool = False,
) -> dict[str, list[str]]:
    """Return the ids of matching turns by conversation key, leaving out simulated ones."""
    if (within := _candidates(database, conditions, within)) is not None and not within:
        return {}
    sql, parameters = _query(conditions, within, urgent)
    return dict(database.rows(f"{sql} SELECT * FROM met", parameters))


def count_matches(database: Database, conditions: Conditions, *, urgent: bool = False) -> int:
    """Count the conversations that have a matching turn."""
    sql, parameters = _query(conditions, _candidates(database, conditions, None), urgent)
    return int(database.value(f"{sql} SELECT count(*) FROM met", parameters))


def _candidates(
    database: Database, wanted: Conditions, within: Sequence[int] | None
) -> Sequence[int] | None:
    """Narrow a rule to the conversations that could meet it. Often that saves its costly query."""
    needs = [_NEEDS[pattern] for pattern in wanted.patterns if pattern in _NEEDS]
    if wanted.flag is Flag.RISK or wanted.risk_kinds:
        needs.append(_NEEDS[Pattern.LIKELY_RISK])
    if wanted.tags or wanted.min_severity:
        needs.append(_TAGGED)
    if not needs:
        return within
    scope = "true" if within is None else among("conversation", within)
    found = database.rows(f"SELECT DISTINCT conversation FROM ({needs[0]}) WHERE {scope}")
    return [row for (row,) in found]


def widened(database: Database, conditions: Conditions, changed: Sequence[int]) -> Sequence[int]:
    """Add to the changed conversations those that can meet a rule with no new score or review."""
    if replace(conditions, metadata={}).given:
        return changed
    unscanned = database.rows(
        """SELECT conversation FROM conversations
           ANTI JOIN (FROM scores WHERE scanner != '') USING (conversation)"""
    )
    return [*changed, *(row for (row,) in unscanned)]


def _query(
    wanted: Conditions, within: Sequence[int] | None, urgent: bool
) -> tuple[str, dict[str, object]]:
    chosen = Filter(
        flag=None if wanted.flag is Flag.RISK else wanted.flag,
        detector=wanted.detector,
        metadata=tuple(wanted.metadata.items()),
    )
    selection, parameters = chosen.selection(within)
    tests = [PRODUCTION, *(_PATTERNS[each] for each in wanted.patterns if each in _PATTERNS)]
    if wanted.flag is Flag.RISK:  # as flagged: what people make of it is weighed afterwards
        tests.append(f"list_contains(s.flags, '{Flag.RISK}')")
    if wanted.risk_kinds:
        tests.append(f"list_has_any(s.risk_kinds, {[str(kind) for kind in wanted.risk_kinds]})")
    if wanted.min_stress:
        tests.append(f"coalesce(k.stress, s.stress) >= {wanted.min_stress:d}")
    if wanted.tags or wanted.min_severity:
        parameters["tags"] = list(wanted.tags)
    elif urgent and wanted.flag is Flag.RISK:
        tests.append("s.risk_likely")  # with no finding behind it, possible risk is only queued
    # A finding on a whole conversation counts for one turn, and so not again for each new one.
    met = f"""met AS (
        SELECT key, list(id ORDER BY turn) FROM (
            SELECT key, conversation, t.id, t.turn FROM chosen t
            JOIN conversations USING (conversation)
            LEFT JOIN scores s USING (conversation, digest)
            LEFT JOIN corrections k ON k.turn_id = t.id
            WHERE {" AND ".join(tests)} AND {_on_findings(wanted, _FINDING)}
            QUALIFY {_on_findings(wanted, _OWN_FINDING)}
                 OR t.turn = min(t.turn) OVER (PARTITION BY conversation))
        GROUP BY key ORDER BY min(conversation))"""
    return f"{selection}, {_TABLES}, {met}", parameters


def _on_findings(wanted: Conditions, finding: str) -> str:
    """Return SQL for the conditions that depend on findings."""
    tests = ["true"]
    if Pattern.REFUSAL_LOOP in wanted.patterns:
        tests.append(
            f"""(contains(s.reasons, '"signal": "refusal_loop"')
                 OR EXISTS ({finding} AND f.tag = 'refusal-loop'))"""
        )
    if wanted.tags or wanted.min_severity:
        tests.append(
            f"""EXISTS ({finding} AND f.severity >= {wanted.min_severity or 0:d}
                        AND (len($tags::VARCHAR[]) = 0 OR f.tag IN (
                            SELECT coalesce(merged_into, id) FROM codebook
                            WHERE list_contains($tags::VARCHAR[], id))))"""
        )
    return " AND ".join(tests)


POLICY = "rules"
STARTER = RESOURCES / "rules.json"
LONGEST_DUE = 24 * 365  # hours

_FORMAT_FIELD, _FORMAT = "affreview_rules", 1
_MOST_RULES = 200


_FIXED_WORDS: dict[str, Sequence[str]] = {
    "flag": list(Flag),
    "priority": list(Priority),
    "patterns": list(Pattern),
    "risk_kinds": list(RiskKind),
}


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    when: Conditions
    priority: Priority = Priority.HIGH
    due_hours: int = 72
    owner: str = ""
    enabled: bool = True
    id: str = ""  # by which a turn is escalated only once, whatever the rule is renamed to

    @property
    def urgent(self) -> bool:
        return self.priority is Priority.URGENT


def load(database: Database) -> list[Rule]:
    """Load the workspace's rules, or the starter rules if it has none.

    Rules that 0.1.0 saved, which have no `risk_kinds`, gain the starters that go by the danger.
    """
    if not (stored := policies.latest(database, POLICY)):
        return _read(STARTER)
    saved = msgspec.convert(stored.value, list[Rule])
    if all("risk_kinds" in rule["when"] for rule in stored.value):
        return saved
    return [*(rule for rule in _read(STARTER) if rule.when.risk_kinds), *saved]


def save(database: Database, rules: Sequence[Rule]) -> None:
    checked = [_with_known_detector(database, rule) for rule in _checked(rules)]
    policies.store(database, POLICY, [asdict(rule) for rule in checked])


def _with_known_detector(database: Database, rule: Rule) -> Rule:
    """Refuse a rule whose detector is missing, since it would never match."""
    if not rule.when.detector:
        return rule
    name = detectors.named(database, rule.when.detector).name
    return replace(rule, when=replace(rule.when, detector=name))


def from_file(path: Path, codebook: Codebook) -> list[Rule]:
    return [_with_tags(rule, lambda name: codebook.named(name).id) for rule in _read(path)]


def as_text(rules: Sequence[Rule], codebook: Codebook) -> str:
    """Format rules as a rules file. Tags go by name, as ids differ between workspaces."""
    named = (_with_tags(rule, lambda id_: codebook.get(id_).name) for rule in _checked(rules))
    listed = [asdict(rule) for rule in named]
    for rule in listed:
        rule["when"] = {name: value for name, value in rule["when"].items() if value}
    return (
        json.dumps({_FORMAT_FIELD: _FORMAT, "rules": listed}, indent=2, ensure_ascii=False) + "\n"
    )


def _with_tags(rule: Rule, renamed: Callable[[str], str]) -> Rule:
    return replace(rule, when=replace(rule.when, tags=[*map(renamed, rule.when.tags)]))


def _read(path: Path) -> list[Rule]:
    with team_files.reading(path, "rules") as content:
        listed = team_files.entries(_lowered(content), "rules", _FORMAT)
        rules = msgspec.convert(listed, list[Rule], strict=False)
        for given in listed:
            _refuse_unknown(given, Rule)
            _refuse_unknown(given["when"], Conditions)
        return _checked(rules)


def _lowered(value: Any, field: str = "") -> Any:
    """Lower-case field names and fixed words, so that they may be typed in any case."""
    if isinstance(value, dict) and field == "metadata":
        return {name: v if isinstance(v, str) else json.dumps(v) for name, v in value.items()}
    if isinstance(value, dict):
        return team_files.once_each(
            [(n.lower(), _lowered(each, n.lower())) for n, each in value.items()]
        )
    if isinstance(value, list):
        return [_lowered(each, field) for each in value]
    if not (isinstance(value, str) and (words := _FIXED_WORDS.get(field))):
        return value
    if tag_name(value) not in words:
        raise ReviewError(
            f"{value[:60]!r} is unknown. The choices for {field} are {', '.join(words)}."
        )
    return tag_name(value)


def _refuse_unknown(given: dict[str, Any], kind: type[Rule | Conditions]) -> None:
    """Refuse unknown fields. A misspelt condition would leave a rule that matches too much."""
    known = [field.name for field in fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise ReviewError(f"{unknown[0]!r} is unknown. The fields there are {', '.join(known)}.")


def _checked(rules: Sequence[Rule]) -> list[Rule]:
    if len(rules) > _MOST_RULES:
        raise ReviewError(f"There can be {_MOST_RULES} rules at most.")
    checked: dict[str, Rule] = {}
    for rule in rules:
        name, when = " ".join(rule.name.split()), rule.when
        if not tag_name(name):
            raise ReviewError("Every rule needs a name.")
        if not when.given:
            raise ReviewError(f"“{name}” has no condition, so it would escalate everything.")
        if when.min_stress not in (None, *STRESS_LEVELS):
            raise ReviewError(f"In “{name}”, stress runs from 0 to 3.")
        if when.min_severity not in (None, *SEVERITIES):
            raise ReviewError(f"In “{name}”, severity runs from 1 to 3.")
        if not all(when.metadata.values()):
            raise ReviewError(f"In “{name}”, write each line of metadata as field = value.")
        if not 1 <= rule.due_hours <= LONGEST_DUE:
            raise ReviewError(f"“{name}” must fall due within 1 to {LONGEST_DUE:,} hours.")
        id_ = rule.id or tag_name(name)
        if id_ in checked or any(other.name == name for other in checked.values()):
            raise ReviewError(f"Two rules are called “{name}”, or have its id.")
        checked[id_] = replace(rule, name=name, id=id_)
    return list(checked.values())
