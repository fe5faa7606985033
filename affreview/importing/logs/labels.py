"""Parses text in which a label, such as `User:`, opens each message.

Only confirmed labels count, or the `Note:` in a reply would become a person.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from affreview.importing.logs.columns import name_list, plain
from affreview.importing.logs.pieces import Said, is_blank
from affreview.importing.logs.speakers import SERVICE, side_of
from affreview.records import Role

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm])?(?:\s?(?:Z|UTC|[+-]\d\d:?\d\d))?"
_STAMP = rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}(?:,?[ ]|T))?{_CLOCK}"
_BRACKETED = r"[^\[\]()\n]{0,12}\d[^\[\]()\n]{0,40}"
_LINE = re.compile(
    rf"""[ \t\u200e\u200f]*(?:[-*>]\ |\#{{1,4}}\ |\d{{1,4}}[.)]\ )?
    (?:[\[(](?P<before>{_BRACKETED})[\])]\s*|(?P<bare>{_STAMP})\s+(?:[-–|]\s+)?)?
    (?:\[?(?:INFO|DEBUG)\]?[ :|-]+)?(?:\[(?P<session>[\w.=-]*\d[\w.-]*)\]\s+)?
    (?P<bold>\*\*)?
    (?:(?P<name>[^\W\d_][\w.'’-]{{0,24}}(?:\ [\w.'’-]{{1,20}}){{0,2}}?)(?:\ says)?
       (?:\ ?[\[(](?P<remark>[^\[\]()\n]{{1,50}})[\])])?(?(bold)(?:\*\*)?)\ ?[:：](?!//)
      |[\[<](?P<boxed>[^\W\d_][\w -]{{0,24}})[\]>]:?)
    (?(bold)(?:\*\*)?)[ \t]*""",
    re.VERBOSE,
)
_TIMED = re.compile(rf"([\[(])?({_STAMP})")
_OPENS_WITH_SAYS = re.compile(r"\w+ says:")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SAYS = re.compile(r"(?<=;)\s*(?=\w+ says:)")
_INLINE = re.compile(
    r"(?:\s{0,9}(?:[|;]|<br ?/?>|\\n)\s{0,9}|\s)"
    r"(?=(?:User|Human|Customer|Client|Visitor|Assistant|Bot|Chatbot|AI|Agent"
    r"|USER|HUMAN|CUSTOMER|ASSISTANT|BOT|AGENT): )"
    r"|\s{0,9}(?:[|;]|<br ?/?>|\\n)\s{0,9}(?=(?:user|human|customer|assistant|bot|agent): )"
)

# Names of speakers that also open lines inside a message.
_ALSO_WORDS = frozenset(
    name_list("""question answer q u h in out contact model support business lead member function
    observation tool machine staff helper developer student doctor nurse coach therapist patient
    client tutor advisor admin operator supervisor rep incoming outgoing inbound outbound""")
)
_NEVER_NAMES = frozenset(
    name_list("""note date time title subject id name email channel status topic example tip step
    session conversation chat transcript summary warning started ended duration source url""")
)
_ANSWERING = (Role.ASSISTANT, Role.AGENT, SERVICE)


class Line(NamedTuple):
    speaker: str
    text: str
    time: str | None
    session: str | None = None


def labelled(line: str) -> Line | None:
    """Parse a line that has any label, confirmed or not. Return None if it has none."""
    match = _LINE.match(line)
    if not match:
        return None
    name, remark = match["name"] or match["boxed"], match["remark"]
    time = match["before"] or match["bare"]
    if remark and re.search(_CLOCK, remark):
        time = remark
    elif remark and side_of(remark) and side_of(name) in (None, SERVICE):  # "Sam (agent)"
        name = remark
    if match["boxed"] and not side_of(name):
        return None
    return Line(name, line[match.end() :], time, match["session"])


def opens_with_time(line: str, like: str) -> bool:
    """Return whether a line starts with a time like `like`, and not a bare `10:30` in a reply."""
    match = _TIMED.match(line)
    return match is not None and _is_alike(match[2], like) and bool(match[1] or len(like) > 10)


def _is_alike(time: str, like: str) -> bool:
    return len(time) >= len(like) - 3 > 0


def opens_with_speaker(text: str) -> bool:
    line = labelled(tidied(text[:300]).lstrip())
    return line is not None and side_of(line.speaker) is not None


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels that name speakers in one file."""

    confirmed: frozenset[str]  # in plain form

    @classmethod
    def of(cls, lines: Iterable[str], given: Iterable[str] = ()) -> "Labels":
        """Confirm the commonest known name on each side or, failing that, the names that recur."""
        found = list(filter(None, map(labelled, lines)))
        counts = Counter(line.speaker for line in found)
        ranked = [name for name, _ in counts.most_common() if plain(name) not in _NEVER_NAMES]
        users = [name for name in ranked if side_of(name) is Role.USER][:1]
        answerers = [name for name in ranked if side_of(name) in _ANSWERING][:1]
        names = [*given, *users, *answerers]
        if not (users and answerers):
            unknown = [name for name in ranked if not side_of(name)]
            names += unknown[: 2 - len(users + answerers)]
            names += [name for name in unknown if counts[name] > 2 or name.istitle()]
        # Where the user's lines have times, a time written alike marks a message.
        like = next((line.time for line in found if line.speaker in users), None)
        names += [line.speaker for line in found if like and _is_alike(line.time or "", like)]
        # A name that answers the user, as a person who takes over from the bot does.
        names += [
            line.speaker
            for before, line, after in zip(found, found[1:], found[2:], strict=False)
            if before.speaker == after.speaker and before.speaker in users
            if line.speaker in ranked and counts[line.speaker] > 1 and line.speaker.istitle()
        ]
        return cls(frozenset(map(plain, names)))

    def read(self, line: str) -> Line | None:
        found = labelled(line)
        return found if found and self._is_speaker(found.speaker) else None

    def split(self, text: str) -> Iterator[Line]:
        """Split a transcript into messages. Text before the first label has no speaker."""
        speaker, time, lines = "", None, list[str]()
        for line in lines_of(text):
            if found := self.read(line):
                if speaker or any(lines):
                    yield Line(speaker, "\n".join(lines).strip(), time)
                speaker, time, lines = found.speaker, found.time, [found.text]
            else:
                lines.append(line)
        yield Line(speaker, "\n".join(lines).strip(), time)

    def _is_speaker(self, name: str) -> bool:
        word = plain(name)
        if word in self.confirmed:
            return True
        if "_" in name and side_of(name.partition("_")[0]):  # "Guest_family" is somebody else
            return True
        is_one_name = " " not in name or side_of(name) is not Role.ASSISTANT
        return side_of(name) is not None and word not in _ALSO_WORDS and is_one_name


@dataclass(frozen=True, slots=True)
class LabelledCells:
    """A column whose cells each hold a transcript, or each one message after its label."""

    labels: Labels
    are_transcripts: bool

    @classmethod
    def of(cls, sample: Sequence[str], given: Iterable[str] = ()) -> "LabelledCells":
        cells = [lines_of(cell) for cell in sample if cell.strip()]
        labels = Labels.of((line for lines in cells for line in lines), given)
        speakers = [
            {found.speaker for line in lines if (found := labels.read(line))} for lines in cells
        ]
        is_copilots = any(map(_OPENS_WITH_SAYS.match, sample))  # many hold only a greeting
        if is_copilots or sum(len(names) > 1 for names in speakers) > len(cells) / 3:
            return cls(labels, are_transcripts=True)
        return cls(Labels.of((lines[0] for lines in cells), given), are_transcripts=False)

    def said(self, cell: str) -> list[Said]:
        """Return a cell's messages: at least one, though it may lack a speaker or a text."""
        if self.are_transcripts:
            lines = list(self.labels.split(cell))
        else:
            lines = [labelled(cell.strip()) or self._without_colon(cell.strip())]
        return [Said(line.speaker, line.text, line.time) for line in lines]

    def _without_colon(self, cell: str) -> Line:
        name, _, text = cell.partition(" ")
        is_label = plain(name) in self.labels.confirmed
        return Line(name, text.strip(), None) if is_label else Line("", cell, None)


def holds_labels(cells: Sequence[Any], *, known: bool = True) -> bool:
    """Return whether half the cells have a label near the top, and two speakers are named."""
    texts = [cell for cell in cells if not is_blank(cell)]
    names: list[str] = []
    with_label = 0
    for text in texts:
        lines = lines_of(text[:3000])[:12] if isinstance(text, str) else []
        found = [line.speaker for line in map(labelled, lines) if line]
        found = [name for name in found if side_of(name) or not known]
        is_transcript = len(set(found)) > 1 and any(map(side_of, found))
        with_label += is_transcript or bool(found and labelled(lines[0]))
        names += found
    return with_label >= len(texts) / 2 and len(set(names)) > 1


def tidied(line: str) -> str:
    """Strip trailing space and terminal colour codes, which would hide a label."""
    return (_COLOUR.sub("", line) if "\x1b" in line else line).rstrip(" \t\r\n")


def lines_of(text: str) -> list[str]:
    """Split a transcript into lines, even if it was written on a single one."""
    text = "\n".join(map(tidied, text.strip().split("\n")))
    if _OPENS_WITH_SAYS.match(text):
        return [line for part in _SAYS.split(text) for line in part.removesuffix(";").split("\n")]
    return text.split("\n") if "\n" in text else _INLINE.split(text)
