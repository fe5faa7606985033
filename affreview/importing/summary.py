"""The summary of an import, and its wording for the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from affreview.importing.writer import Doubt, Remark, Tally
from affreview.records import Notice, NoticeKind
from affreview.wording import counted

_PROBLEMS_KEPT = 10_000
_PATH_LISTS = ("unreadable", "ambiguous_dates", "unrecognised", "doubtful")
_DOUBTS = {
    Doubt.REUSED: "{} had the id of a different one, and went in beside it: {}. "
    "If these logs are from another system, name it as the source.",
    Doubt.GUESSED: "{} matched a stored one only by near times or by words that anyone might say, "
    "and went in as part of it: {}. Check that each is one person's. An export with user ids, "
    "or with ids that are never reused, leaves no doubt.",
    Doubt.UNJOINED: "{} may be in several parts, since the requests do not show what belongs "
    "together: {}. Import request logs oldest first, with a session id if they have one.",
    Doubt.EDITED: "{} had a user's message in a new wording, which is now shown: {}. "
    "The earlier wording returns if this import is removed.",
    Doubt.KEPT_BOTH: "{} had other words where a user's message is stored, and nothing shows "
    "that it was edited. Both are kept: {}.",
    Doubt.CORRECTED: "Corrected {} that version 0.1.0 had read differently: {}. Review work has "
    "moved with its messages, and a turn whose words changed is unread again.",
    Doubt.SHORTENED: "{} had a turn that the log no longer gives as speech: {}. Any review work "
    "on that turn has left the queue and the exports with it.",
}


@dataclass
class ImportSummary(Tally):
    id: int | None = None  # of its record; an import that met no conversation has none
    files: int = 0  # that gave conversations, now or when they were last read
    unchanged: int = 0  # those of them that were not read again
    skipped: int = 0  # records
    unreadable: list[Path] = field(default_factory=list)
    ambiguous_dates: list[Path] = field(default_factory=list)  # unreadable without a date order
    unrecognised: list[Path] = field(default_factory=list)  # in whole or part, without a mapping
    # unrecognised files that parse, but look wrong
    doubtful: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each names its file, and its line if any
    mappings: list[str] = field(default_factory=list)  # the saved ones that files were read with
    share: float = 0  # of the files' bytes, that has been read
    stopped: bool = False
    failure: str | None = None  # why it stopped, unless the user asked

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        paths = {name: [*map(Path, stored.get(name, ()))] for name in _PATH_LISTS}
        return cls(**{**stored, **paths})

    def progress(self) -> str:
        return f"Importing · {self.share:.0%} · {counted(self.conversations, 'conversation')}"

    def sentence(self) -> str:
        parts = [f"{counted(self.new, 'new conversation')} and {counted(self.messages, 'message')}"]
        for number, noun, outcome in (
            (self.changed, "conversation", "updated"),
            (self.known, "conversation", "already there"),
            (self.kept_out, "erased conversation", "kept out"),
            (self.unchanged, "file", "unchanged"),
            (self.skipped, "record", "skipped"),
            (len(self.unreadable), "file", "not read"),
        ):
            if number:
                parts.append(f"{counted(number, noun)} {outcome}")
        parts += [f"read with the mapping “{name}”" for name in self.mappings]
        if not (self.new or self.messages):
            parts[0] = "nothing new"
        return f"{'Stopped after importing' if self.stopped else 'Imported'} {'; '.join(parts)}."

    def pass_over(self, conversations: int) -> None:
        """Count a file that is as it was when it was last read."""
        self.files += 1
        self.unchanged += 1
        self.known += conversations

    def hear(self, path: Path, notice: Notice) -> None:
        self.skipped += notice.skipped
        if notice.kind is NoticeKind.NEEDS_ROLE and path not in self.unrecognised[-1:]:
            self.unrecognised.append(path)
        where = f"{path.name}, line {notice.line}" if notice.line else path.name
        self.note(f"{where}: {'skipped. ' * notice.skipped}{notice.reason}")

    def note_remarks(self, remarks: Sequence[Remark]) -> None:
        """Put the matching warnings first, since messages may be attributed to the wrong person."""
        for doubt, sentence in reversed(_DOUBTS.items()):
            if ids := [remark.label for remark in remarks if remark.doubt is doubt]:
                examples = ", ".join(repr(each[:60]) for each in ids[:5]) + ", …" * (len(ids) > 5)
                self.problems.insert(
                    0, sentence.format(counted(len(ids), "conversation"), examples)
                )

    def note(self, problem: str) -> None:
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(problem)
        elif len(self.problems) == _PROBLEMS_KEPT:
            self.problems.append("There were more problems, which are not listed.")
