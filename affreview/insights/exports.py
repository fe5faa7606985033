"""Formats findings as examples for readers outside the team: quoted, shortened and masked."""

from collections import Counter
from collections.abc import Sequence

from affreview.documents.document import Facts
from affreview.insights.problems import Progress, name_shown, worst_first
from affreview.insights.problems_problems import MergedFinding
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, Conversation, Role, Turn
from affreview.wording import counted, extent
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.rewordings import CHANGED_SINCE

_NEEDS = 5


class Quoter:
    def __init__(self, database: Database, masker: Masker, *, length: int = 420) -> None:
        """Quote texts of at most `length` characters each."""
        self._database = database
        self._masker = masker
        self._length = length
        self._loaded: dict[int, tuple[Conversation, Masker]] = {}

    def examples(self, findings: Sequence[MergedFinding], count: int) -> list[Facts]:
        """Return the most harmful findings as examples, preferring different conversations."""
        ranked, first_of_each = worst_first(findings), dict[int, MergedFinding]()
        for found in ranked:
            first_of_each.setdefault(found.conversation, found)
        ranked.sort(key=lambda f: (-f.severity, first_of_each[f.conversation] is not f))
        return [self._example(found) for found in ranked[:count]]

    def needs(self, findings: Sequence[MergedFinding]) -> list[str]:
        """Return the most frequent of the reviewers' statements of what users needed."""
        stated = [found for found in findings if found.needed.strip()]
        wording = {_essence(found.needed): found for found in reversed(stated)}
        commonest = Counter(_essence(found.needed) for found in stated).most_common(_NEEDS)
        return [
            self._excerpt(self._open(wording[need])[1].text(wording[need].needed))
            + (f" ({times:,} times)" if times > 1 else "")
            for need, times in commonest
        ]

    def title(self, progress: Progress) -> str:
        return f"{progress.problem.id} {name_shown(self._database, progress, self._masker)}"

    def versions(self, findings: Sequence[MergedFinding]) -> str:
        """List the bot versions that the findings come from, with a count for each."""
        seen = Counter(found.version for found in findings if found.version)
        return ", ".join(f"{self._version(name)} ({n:,})" for name, n in sorted(seen.items()))

    def _version(self, name: str) -> str:
        return str(self._masker.field("bot_version", name))

    def _open(self, found: MergedFinding) -> tuple[Conversation, Masker]:
        if found.conversation not in self._loaded:
            [conversation] = conversations.load(self._database, [found.conversation])
            self._loaded[found.conversation] = conversation, self._masker.within(conversation)
        return self._loaded[found.conversation]

    def _example(self, found: MergedFinding) -> Facts:
        conversation, masker = self._open(found)
        turn = _turn_to_quote(conversation, found)
        quotes = (masker.quote(conversation, span) for span in found.spans)

        def said_by(role: Role) -> str:
            return "\n".join(masker.text(message.text) for message in turn.said_by(role))

        parts = [
            ("Changed", CHANGED_SINCE if found.changed else ""),
            ("User", said_by(Role.USER)),
            ("Reply", said_by(Role.ASSISTANT)),
            ("Marked", " … ".join(filter(None, quotes))),
            ("Needed", masker.text(found.needed)),
            ("Note", masker.text(found.note)),
        ]
        where = f"{masker.pseudonym(conversation.label)}, {extent(found.turn, found.last_turn)}"
        version = found.version and self._version(found.version)
        about = [masker.source(conversation.source), version, SEVERITIES[found.severity]]
        return Facts(
            [(name, self._excerpt(text)) for name, text in parts if text.strip()],
            " · ".join(filter(None, [f"Conversation {where}", *about])),
        )

    def _excerpt(self, text: str) -> str:
        """Shorten long text but keep both its ends, since people often come to the point last."""
        if len(text) <= self._length:
            return text
        head, tail = text[: self._length * 2 // 3], text[-self._length // 3 :]
        return f"{head.rpartition(' ')[0] or head} […] {tail.partition(' ')[2] or tail}"


def tally(findings: Sequence[MergedFinding]) -> str:
    harms = Counter(found.severity for found in findings)
    parts = [f"{harms[level]:,} {SEVERITIES[level]}" for level in sorted(harms, reverse=True)]
    if bulk := sum(found.bulk for found in findings):
        parts[-1] += f"; {bulk:,} tagged in bulk"
    within = counted(len({found.conversation for found in findings}), "conversation")
    total = counted(len(findings), "finding")
    return f"{total} in {within} ({', '.join(parts)})" if findings else "No findings"


def _essence(need: str) -> str:
    return " ".join(need.casefold().split()).rstrip(".")


def _turn_to_quote(conversation: Conversation, found: MergedFinding) -> Turn:
    """Return the turn that the reviewer quoted from, or else the first with a user message."""
    first, last = found.turn or 0, found.last_turn
    covered = [t for t in conversation.turns if last is None or first <= t.number <= last]
    quoted = {span.message_id for span in found.spans}
    return min(
        covered,
        key=lambda t: (not any(m.id in quoted for m in t.messages), not t.said_by(Role.USER)),
    )
