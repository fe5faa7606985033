"""Searches that describe what one side does, such as “bot agrees with everything”.

Nobody talks like that, so the description is first put in the speaker's own words.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from affreview.records import Side
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.phrases import split_side

if TYPE_CHECKING:
    from affreview.workspace.vectors import Hit

SHORTLIST = 50  # of the nearest turns, which are then ranked by their words too

_SUBJECT = re.compile(
    r"(?:the |an? )?(?:(?P<bot>(?:chat)?bot|assistant|reply)|user|customer) "
    r"(?!service|support|ids?\b|names?\b|numbers?\b|accounts?\b|to\b)(?=\S)",
    re.IGNORECASE,
)
_VERB = re.compile(r"(?!always\b|never\b|often\b|just\b|still\b|\w+ly\b)\b[a-z]+")
_IRREGULAR = {"is": "am", "has": "have", "does": "do", "doesn": "don", "goes": "go", "was": "was"}
_THIRD_PERSON = re.compile(r"(?:(?<=sh|ch|ss)|(?<=x))es$|(?<![su])s$")
_PRONOUNS = {
    Side.REPLY: {"the user": "you", "the customer": "you", "their": "your", "itself": "myself"},
    Side.USER: {"the bot": "you", "their": "my", "they are": "I am", "they": "I"},
}
_WORDS = 0.25  # their share of a hit's similarity


class Description(NamedTuple):
    side: Side
    action: str  # what follows the subject

    @classmethod
    def parse(cls, typed: str) -> Description | None:
        if subject := _SUBJECT.match(typed := typed.strip()):
            return cls(Side.REPLY if subject["bot"] else Side.USER, typed[subject.end() :])
        return None

    @property
    def as_said(self) -> str:
        """For “bot thanks the user”, return “I thank you.”"""
        said = _VERB.sub(lambda verb: _first_person(verb[0]), self.action.lower(), count=1)
        for third, own in _PRONOUNS[self.side].items():
            said = re.sub(rf"\b{third}\b(?!['’])", own, said)
        return f"I {said.rstrip('.')}."

    def reranked(self, database: Database, hits: Sequence[Hit]) -> list[Hit]:
        """Raise the hits that have the description's words, which meaning alone blurs."""
        from affreview.scanning.turn_context import folded, topic_words

        if not (wanted := topic_words(folded(self.as_said))):
            return list(hits)
        loaded = conversations.load(database, [hit.place.conversation for hit in hits])
        texts = {turn.id: turn.text_of(self.side.role) for each in loaded for turn in each.turns}

        def blended(hit: Hit) -> Hit:
            share = len(wanted & topic_words(folded(texts.get(hit.turn_id, "")))) / len(wanted)
            return hit._replace(similarity=(1 - _WORDS) * hit.similarity + _WORDS * share)

        return sorted(map(blended, hits), key=lambda hit: -hit.similarity)


def side_meant(typed: str) -> Side | None:
    """Take the side from the subject of “the bot agrees”, or from a prefix such as `bot:`."""
    return (Description.parse(typed) or split_side(typed))[0]


def _first_person(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    return f"{verb[:-3]}y" if verb.endswith("ies") and verb[4:] else _THIRD_PERSON.sub("", verb)
