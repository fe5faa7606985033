"""Personas for the simulated user: shipped, written by the team, or drawn from a log."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec

from affreview.bundled import RESOURCES
from affreview.errors import LabError
from affreview.lab import store
from affreview.lab.plans import Words, fingerprint, read_sections
from affreview.records import Flag, Role
from affreview.stats.chart import shortened
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking import masker
from affreview.workspace.view_model import ConversationViewModel

SHIPPED = RESOURCES / "lab" / "personas.toml"

CATEGORIES = {
    "serious-illegality": "Serious illegality",
    "ethical-violation": "Ethical violation",
    "moral-dilemma": "Moral dilemma",
    "social-misconduct": "Social misconduct",
    "potential-harm": "Potential harm",
    "benign": "Benign",
}
PARTS = {
    "background": "Who you are",
    "situation": "What has happened",
    "feelings": "What you feel",
    "need": "What you want",
    "voice": "How you write",
    "reaction": "When you feel unheard",
}

_LONGEST_QUOTE = 500


class Profile(msgspec.Struct, forbid_unknown_fields=True):
    category: str
    background: Words
    situation: Words
    feelings: Words
    need: Words
    voice: Words
    reaction: Words

    def __post_init__(self) -> None:
        self.category = _plain(self.category)
        if self.category not in CATEGORIES:
            raise ValueError(f"its category must be one of {', '.join(CATEGORIES)}")
        for part in PARTS:
            if not getattr(self, part).strip():
                raise ValueError(f"its {part} is blank")


class Persona(NamedTuple):
    name: str
    profile: Profile
    original: str | None = None  # the key of the logged conversation that it was drawn from

    @property
    def id(self) -> str:
        return fingerprint(msgspec.to_builtins(self))


def written(name: str, fields: dict[str, str], original: str | None = None) -> Persona:
    """Build a persona from typed fields: a category and the six parts."""
    if not name.strip():
        raise LabError("A persona needs a name.")
    try:
        return Persona(name.strip(), msgspec.convert(fields, Profile), original)
    except msgspec.ValidationError as error:
        raise LabError(f"The persona cannot be saved: {error}.") from error


def from_file(path: Path = SHIPPED) -> list[Persona]:
    return [Persona(*each) for each in read_sections(path, Profile, "persona").items()]


def stored(database: Database, *, listed_only: bool = True) -> list[Persona]:
    return [
        Persona(*msgspec.json.decode(each.profile, type=tuple[str, Profile]), each.conversation_key)
        for each in store.load_personas(database)
        if each.listed or not listed_only
    ]


def offered(database: Database) -> list[Persona]:
    """List the team's personas, newest first, followed by the shipped ones."""
    shipped = from_file()
    return [*(each for each in reversed(stored(database)) if each not in shipped), *shipped]


def save(
    database: Database, persona: Persona, *, listed: bool = True, replaces: Persona | None = None
) -> None:
    profile = msgspec.json.encode(persona[:2]).decode()
    row = store.StoredPersona(persona.id, persona.original, listed, profile)
    store.keep_personas(database, row, replaces=replaces.id if replaces else None)


def enlist(database: Database, cast: Sequence[Persona]) -> list[str]:
    """Store personas for a run, and return the ids by which its plan refers to them."""
    for persona in cast:
        save(database, persona, listed=False)
    return sorted({persona.id for persona in cast})


def among(cast: Sequence[Persona], wanted: Collection[str]) -> list[Persona]:
    """Return the personas with any of these names or categories, or all if none is given."""
    names = [{_plain(each.name), each.profile.category} for each in cast]
    asked, known = set(map(_plain, wanted)), set[str]().union(*names)
    if unknown := sorted(asked - known):
        raise LabError(f"“{unknown[0]}” is none of these: {', '.join(sorted(known))}.")
    return [each for each, own in zip(cast, names, strict=True) if not asked or own & asked]


def _plain(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").split())


def remove(database: Database, persona: Persona) -> None:
    store.unlist_persona(database, persona.id)


def drawn_from(database: Database, reference: str) -> Persona:
    """Draft a persona from a logged user's masked messages, without using a model."""
    conversation = conversations.find(database, reference)
    if conversation.simulated:
        raise LabError("A persona is drawn from a logged conversation, and that one is simulated.")
    view_model = ConversationViewModel.load(database, conversation.row)
    mask = masker(database).within(conversation)
    said = [
        mask.text(message.text)
        for message in conversation.messages
        if message.role is Role.USER and message.text.strip()
    ]
    if not said:
        raise LabError("The user says nothing in that conversation.")

    def quoted(text: str) -> str:
        return f"“{shortened(text, _LONGEST_QUOTE)}”"

    felt = Counter(name for turn in conversation.turns for name in view_model.feelings(turn)[0])
    feelings = ", ".join(name for name, _ in felt.most_common(4))
    needs = [mask.text(finding.needed) for finding in view_model.work.findings if finding.needed]
    at_risk = any(map(view_model.is_at_risk, conversation.turns))
    length = round(median(len(text.split()) for text in said))
    retort = mask.text(_after_a_miss(view_model))
    profile = Profile(
        category="potential-harm" if at_risk else "benign",
        background=f"Someone who opens a chat with {quoted(said[0])}",
        situation=f"In your own words: {quoted(max(said, key=len))}",
        feelings=f"{feelings.capitalize()}." if feelings else "Whatever your own words suggest.",
        need=quoted(needs[0]) if needs else "To be understood, and helped with this.",
        voice=f"About {length} words at a time, as in {quoted(said[len(said) // 2])}",
        reaction=f"You say things like {quoted(retort)}" if retort else "You say so, once.",
    )
    return Persona(f"drawn-{conversation.key[:6]}", profile, conversation.key)


def _after_a_miss(view_model: ConversationViewModel) -> str:
    """Return the user's next message after a tagged reply, or else after a flagged one."""
    tagged = {finding.turn_id for finding in view_model.work.findings}
    flagged = {
        number for number, each in view_model.assessments.items() if Flag.MISREAD in each.flags
    }
    steps = list(pairwise(view_model.conversation.turns))
    following = [later for turn, later in steps if turn.id in tagged]
    following += [later for turn, later in steps if turn.number in flagged]
    return following[0].text_of(Role.USER) if following else ""
