"""Works out speakers' roles from the names that logs give them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from affreview.importing.logs.columns import Layout, plain
from affreview.importing.logs.mapping import NeedsMappingError
from affreview.importing.logs.pieces import Fields, as_id, is_blank, quoted_names
from affreview.records import Role

SERVICE: Literal["service"] = "service"
"""A name such as "agent", which one log gives to its bot and another to its staff."""

Side = Role | Literal["service"]

_NAMES: dict[Side, str] = {
    Role.USER: """user human customer client visitor patient member guest caller contact lead
        enduser consumer seeker helpseeker prompter requester student learner coachee usr
        humanmessage usermessage inbound incoming in question u h q""",
    Role.ASSISTANT: """assistant bot chatbot ai gpt chatgpt model llm claude gemini bard bing
        copilot virtualagent virtualassistant custombot supportbot robot machine asst answer
        aimessage""",
    Role.AGENT: """humanagent liveagent humansupport humanoperator operator admin staff teammate
        supervisor moderator representative rep csr""",
    Role.SYSTEM: "system sys developer systemprompt systemmessage",
    Role.TOOL: """tool function observation ipython functioncall functionresponse
        functioncalloutput toolcall toolcalls toolresult toolresponse tooluse toolmessage
        toolcallresult toolcallinvocation""",
    SERVICE: """agent support supportagent customersupport customerservice supporter helper
        advisor adviser counsellor counselor therapist coach tutor doctor nurse clinician business
        listener outbound outboundapi outboundreply outboundcall outgoing out""",
}
_SIDES = {name: side for side, names in _NAMES.items() for name in names.split()}
_BOT_WORDS = frozenset({"bot", "chatbot", "ai", "gpt", "chatgpt", "assistant"})
_ALSO_PEOPLE = frozenset({"claude", "gemini", "bard", "bing"})
_NOTES = frozenset({"note", "internalnote", "privatenote", "internal", "whisper"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INSIDE = ("role", "type", "name")  # of a speaker that is an object
_TRUTHS = {"true": True, "t": True, "yes": True, "y": True, "1": True}
_TRUTHS |= {"false": False, "f": False, "no": False, "n": False, "0": False}


@lru_cache(maxsize=4096)
def side_of(name: str) -> Side | None:
    """Return the side of a known name in any spelling, even "Customer 2" or "CoachBot"."""
    if side := _SIDES.get(plain(name).rstrip("0123456789")):
        return side
    words = [word.lower() for word in _WORD.findall(name[:40])]
    if not 1 < len(words) <= 3:
        return None
    if _BOT_WORDS.intersection(words):
        return Role.ASSISTANT
    return SERVICE if words[0] == "agent" else None


def speaker_of(entry: Fields, layout: Layout) -> tuple[str | None, str]:
    """Return the field that says who spoke a message, and the name in it."""
    known = _known_name(entry, layout)
    if known and layout.speaker_is_sure and known[0] == layout.speakers[0]:
        return known
    if (layout.is_bot or layout.is_user) and (flagged := _flagged(entry, layout, known)):
        return flagged
    if known:
        return known
    names = (speaker_name(entry[key]) for key in layout.speakers)
    # A name that is not a known one is worth keeping, so its field is not claimed.
    return None, next(filter(None, names), "")


def may_be_a_person(name: str) -> bool:
    return plain(name) in _ALSO_PEOPLE


def _known_name(entry: Fields, layout: Layout) -> tuple[str, str] | None:
    """Find a known speaker's name. One like Claude, who may be a customer, is the last resort."""
    doubtful = None
    for key in layout.speakers:
        value = entry[key]
        for name in map(value.get, _INSIDE) if isinstance(value, dict) else (value,):
            if not isinstance(name, str) or not (side := side_of(name)):
                continue
            if doubtful:
                return (key, name) if side is Role.USER else doubtful
            if layout.speaker_is_sure or not may_be_a_person(name):
                return key, name
            doubtful = key, name
    return doubtful


def _flagged(
    entry: Fields, layout: Layout, known: tuple[str, str] | None
) -> tuple[str, str] | None:
    """Find the speaker from is-bot and is-user fields, which a name can refine but not override."""
    side = side_of(known[1]) if known else None
    is_bot = truth_of(entry[layout.is_bot]) if layout.is_bot else None
    is_user = truth_of(entry[layout.is_user]) if layout.is_user else None
    if side in (Role.SYSTEM, Role.TOOL):
        return known
    if layout.is_bot and is_bot:
        return known if side is Role.ASSISTANT else (layout.is_bot, "bot")
    is_staff = side in (Role.AGENT, SERVICE)
    if layout.is_bot and is_bot is False and (is_user is False or (is_staff and not is_user)):
        return layout.is_bot, "human agent"
    if layout.is_user and is_user is False:
        return known if side and side is not Role.USER else (layout.is_user, "agent")
    if is_user is None and is_bot is None:
        return None
    return known if side is Role.USER else (layout.is_user or layout.is_bot or "", "user")


def is_private(entry: Fields, layout: Layout) -> bool:
    """Return whether it is an internal note, which the user never saw."""
    if layout.is_private and truth_of(entry[layout.is_private]):
        return True
    if layout.is_public and truth_of(entry[layout.is_public]) is False:
        return True
    return any(is_note(entry[kind]) for kind in layout.kinds)


def is_note(kind: Any) -> bool:
    return plain(str(kind)) in _NOTES


def speaker_name(value: Any) -> str:
    """Convert a speaker's value to text, whether it is a name, a number or a boolean."""
    if isinstance(value, dict):
        value = next((value[key] for key in _INSIDE if not is_blank(value.get(key))), None)
    return str(value).lower() if isinstance(value, bool) else as_id(value) or ""


def truth_of(value: Any) -> bool | None:
    return _TRUTHS.get(plain(str(value).removesuffix(".0")))


def name_key(name: str) -> str:
    """Normalise a speaker's name by case and Unicode form, and a spreadsheet's `1.0` to `1`."""
    return unicodedata.normalize("NFKC", name.strip()).casefold().removesuffix(".0")


class GivenRoles:
    """The roles that a mapping gives, by names however they are typed."""

    def __init__(self, roles: Iterable[tuple[str, Role | None]]) -> None:
        self._roles = {name_key(name): role for name, role in roles}

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._roles

    def __getitem__(self, name: str) -> Role | None:
        return self._roles[name_key(name)]


@dataclass(frozen=True, slots=True)
class SpeakerRoles:
    """The roles of one file's speakers, where the names alone leave them open."""

    service: Role = Role.AGENT
    system_replies: bool = False
    unknown: Role | None = None

    @classmethod
    def of(
        cls, sides: Set[Side], unknown: Sequence[str], system_follows_user: bool
    ) -> "SpeakerRoles":
        has_user = Role.USER in sides
        if Role.ASSISTANT in sides or SERVICE in sides:
            service = Role.AGENT if Role.ASSISTANT in sides else Role.ASSISTANT
            return cls(service, unknown=None if has_user else Role.USER)
        if has_user and Role.AGENT in sides:
            return cls()
        if has_user and len(unknown) == 1:
            return cls(unknown=Role.ASSISTANT)
        if unknown:
            # Where columns have slipped, the speaker's cell holds somebody's words.
            names = quoted_names([name for name in unknown if name.count(" ") < 2])
            raise NeedsMappingError(
                f"The speakers' names do not tell the user from the bot. Names found: {names}."
            )
        return cls(system_replies=system_follows_user)

    def role_of(self, name: str, *, after_user: bool) -> tuple[Role | None, str | None]:
        """Return the speaker's role, and a notice for the user if it was inferred."""
        side = side_of(name)
        if side is None:
            if not name or self.unknown is None:
                return None, None
            if self.unknown is Role.USER:
                return Role.USER, "Only the bot has a known name, so all others are read as users."
            return Role.ASSISTANT, "The only speaker besides the user is read as the bot."
        if isinstance(side, Role):
            if side is Role.SYSTEM and self.system_replies and after_user:
                return Role.ASSISTANT, "Only “system” answers the user, so it is read as the bot."
            return side, None
        if self.service is Role.ASSISTANT:
            return self.service, "No speaker is named as a bot, so the agent is read as the bot."
        return self.service, None
