"""Numbering the conversations that share an identity. The two together make a key."""

from collections import defaultdict
from collections.abc import Sequence

from affreview.importing.alignment_evidence import is_telling
from affreview.importing.identity import as_revisions, key_of, message_ids
from affreview.importing.matching.matcher import WANTED
from affreview.importing.prepared import Arrival
from affreview.workspace.database import Database, Row


class Occurrences:
    """For the identities of one batch.

    A removed conversation with review work keeps its number, and so does an erased one.
    """

    def __init__(self, database: Database, identities: Sequence[int]) -> None:
        self._database = database
        self._highest: dict[int, int] = {}
        self._set_aside: defaultdict[int, list[Row]] = defaultdict(list)
        self.include(identities)

    def include(self, identities: Sequence[int]) -> None:
        wanted = {"wanted": [each for each in identities if each not in self._highest]}
        highest = self._database.rows(
            f"""SELECT identity, max(occurrence) FROM (
                    SELECT identity, occurrence FROM conversations
                    UNION ALL SELECT identity, occurrence FROM set_aside
                    UNION ALL SELECT identity, occurrence FROM erased)
                WHERE identity IN {WANTED} GROUP BY identity""",
            wanted,
        )
        if not highest:
            return
        self._highest.update(highest)
        for identity, *values in self._database.rows(
            f"""SELECT identity, occurrence, copy, message_ids
                FROM set_aside ANTI JOIN conversations USING (identity, occurrence)
                WHERE identity IN {WANTED} ORDER BY occurrence""",
            wanted,
        ):
            self._set_aside[identity].append(tuple(values))

    def __contains__(self, identity: int) -> bool:
        return identity in self._highest

    def take(self, arrival: Arrival) -> int:
        """The number it had before it was removed, if work was done on it then; else the next."""
        identity = arrival.identity
        if (former := self._former(arrival)) is not None:
            self._set_aside[identity] = [r for r in self._set_aside[identity] if r[0] != former]
            return former
        self._highest[identity] = self._highest.get(identity, -1) + 1
        return self._highest[identity]

    def _former(self, arrival: Arrival) -> int | None:
        removed = self._set_aside.get(arrival.identity, ())
        for occurrence, copy, _ in removed:
            if copy == arrival.copy:
                return int(occurrence)
        # With an id to go by, it may also have grown or been edited since.
        for occurrence, _, ids in removed if arrival.source_id is not None else ():
            logged = as_revisions(arrival.messages)
            own = message_ids(key_of(arrival.identity, occurrence), (m.content for m in logged))
            shared = [message for message, id_ in zip(logged, own, strict=True) if id_ in ids]
            shorter = min(len(own), len(ids))
            # A stranger shares the bot's script, and none of the user's own words.
            if 0 < len(shared) == shorter or (
                2 * len(shared) > shorter and any(map(is_telling, shared))
            ):
                return int(occurrence)
        return None
