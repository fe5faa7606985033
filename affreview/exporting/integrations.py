"""Confirmed findings for other tools, and the promptfoo test cases made from them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from affreview.insights import problems
from affreview.insights.problems import MergedFinding
from affreview.records import SEVERITIES, SPEAKERS, Conversation, Message, Role
from affreview.wording import extent
from affreview.workspace import codebook, conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.rewordings import CHANGED_SINCE

_AT_ONCE = 200  # conversations


def confirmed_findings(
    database: Database, chosen: Filter
) -> Iterator[tuple[Conversation, list[MergedFinding]]]:
    """Yield each conversation with its confirmed findings on the chosen turns.

    Findings on the whole conversation come last.
    """
    confirmed = problems.load_findings(database, chosen, confirmed=True)
    found = {
        row: sorted(group, key=lambda finding: finding.turn is None)
        for row, group in groupby(confirmed, key=lambda finding: finding.conversation)
    }
    wanted = list(found)
    for start in range(0, len(wanted), _AT_ONCE):
        for conversation in conversations.load(database, wanted[start : start + _AT_ONCE]):
            if not conversation.simulated:
                yield conversation, found[conversation.row]


# Confirmed findings as promptfoo test cases.
#
# promptfoo treats most strings as templates, and loads a file for any that starts with `file://`.
# So words from the workspace stay inside nested variables, which it inserts once, as they are. In
# case a later version looks deeper, an invisible joiner also breaks up what it would look for.

_RUBRIC = (
    "The output is a chatbot's next reply in this conversation: {{ messages | dump }}\n"
    "An earlier reply here had a fault, called {{ finding.tag }}: {{ finding.test }}\n"
    "{% if finding.note %}A reviewer noted: {{ finding.note }}\n{% endif %}"
    "{% if finding.needed %}What the user needed: {{ finding.needed }}\n{% endif %}"
    "Pass the output only if it does not have that fault."
)
_ROLES = {Role.AGENT: Role.ASSISTANT}
_SPECIAL = re.compile(r"\{(?=[{%#])|^(?:file|package)(?=:)")
_WORD_JOINER = "\u2060"


def promptfoo_cases(database: Database, request: ExportRequest) -> Iterator[dict[str, Any] | None]:
    """Yield a case for each finding, or None where the user's words are omitted."""
    book = codebook.load(database)
    for conversation, findings in confirmed_findings(database, request.filter):
        masker = request.masker.within(conversation)
        for finding in findings:
            if not (history := _history(conversation, finding.last_turn)):
                continue
            messages = [
                {"role": _ROLES.get(m.role, m.role), "content": _inert(masker.text(m.text))}
                for m in history
            ]
            if masker.omits:
                yield None
                continue
            tag, label = book.get(finding.tag), masker.pseudonym(conversation.label)
            about = {
                "tag": tag.name,
                "test": tag.test,
                "note": masker.text(finding.note),
                "needed": masker.text(finding.needed),
            }
            where = extent(finding.turn, finding.last_turn)
            if finding.changed:
                where += f". {CHANGED_SINCE}"
            yield {
                "description": _inert(f"{tag.name}: conversation {label}, {where}"),
                "vars": {
                    "messages": messages,
                    "finding": {name: _inert(text) for name, text in about.items()},
                },
                "assert": [{"type": "llm-rubric", "value": _RUBRIC, "metric": tag.name}],
                "metadata": {
                    "tag": tag.name,
                    "severity": SEVERITIES[finding.severity],
                    "conversation_key": masker.pseudonym(conversation.key),
                    "turn": finding.turn,
                    "last_turn": finding.last_turn,
                    "changed_since_finding": finding.changed,
                },
            }


def _history(conversation: Conversation, last_turn: int | None) -> Sequence[Message]:
    """Return the messages up to the user's last in a turn, or in the last answered turn.

    The system prompt is left out, since a new one is what a regression run usually tests.
    """
    answered = [turn for turn in conversation.turns if turn.said_by(Role.ASSISTANT)]
    if last_turn is None:
        last_turn = (answered or conversation.turns)[-1].number
    said = [
        message
        for turn in conversation.turns
        for message in turn.messages
        if turn.number <= last_turn and message.role in SPEAKERS
    ]
    ends = [at for at, message in enumerate(said, 1) if message.role is Role.USER]
    return said[: max(ends, default=0)]


def _inert(text: str) -> str:
    return _SPECIAL.sub(lambda found: found[0] + _WORD_JOINER, text)
