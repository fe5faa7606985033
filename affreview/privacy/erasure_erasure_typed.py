"""Erasure of text that the team may have copied from a conversation into tags, problems or filters.

Current text is for the team to edit, so erasure only reports it. They cannot edit earlier versions,
so erasure deletes those.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from affreview.insights import problems_problems
from affreview.workspace import codebook_tags, policies
from affreview.workspace.database import Database, among
from affreview.workspace.policies import MASKING

_SHORTEST_WORDS = 3
_SHORTEST_QUOTE = 12  # characters
_SENTENCE_END = re.compile(r"""[\n"“”.!?…:]""")


def scrub(database: Database, rows: Sequence[int]) -> None:
    """Delete old versions of the team's text. Call in the erasing transaction, before erasing."""
    _scrub_bookmarks(database, rows)
    database.rows(
        f"""DELETE FROM policies WHERE name = '{MASKING}'
                AND version < (SELECT max(version) FROM policies WHERE name = '{MASKING}');
            UPDATE tags SET example = '' WHERE version < (SELECT max(version) FROM tags);
            UPDATE problems p SET name = (
                SELECT arg_max(name, version) FROM problems WHERE problem = p.problem)"""
    )


def reword(backup: Database, workspace: Database) -> None:
    """Copy the workspace's current terms, examples and problem names into a backup.

    Nobody can edit them in the backup itself.
    """
    terms = policies.latest(workspace, MASKING)
    with backup.writing():
        backup.rows(
            "UPDATE policies SET value = ? WHERE name = ?",
            [json.dumps(terms.value if terms else {"hide": [], "keep": []}), MASKING],
        )
        backup.rows("UPDATE tags SET example = ''")
        for tag in codebook_tags.latest(workspace)[1]:
            backup.rows("UPDATE tags SET example = ? WHERE id = ?", [tag.example, tag.id])
        for problem in problems_problems.listed(workspace):
            named = [problem.name, problem.number]
            backup.rows("UPDATE problems SET name = ? WHERE problem = ?", named)


def problems_about(database: Database, keys: Sequence[str]) -> list[int]:
    """Return the numbers of the problems that ever held a finding of these conversations."""
    found = database.rows(
        """SELECT DISTINCT problem FROM problem_findings
           WHERE problem IS NOT NULL AND conversation_key IN (SELECT unnest(?::VARCHAR[]))
           ORDER BY 1""",
        [keys],
    )
    return [number for (number,) in found]


def tags_quoting(database: Database, rows: Sequence[int]) -> list[str]:
    """Return the names of tags whose example has a sentence found only in these conversations."""
    quoted = {
        tag.name: {
            part.strip()
            for part in _SENTENCE_END.split(tag.example)
            if len(part.strip()) >= _SHORTEST_QUOTE
        }
        for tag in codebook_tags.latest(database)[1]
    }
    private = only_in(database, rows, set().union(*quoted.values()))
    return [name for name, sentences in quoted.items() if sentences & private]


def only_in(database: Database, rows: Sequence[int], phrases: Iterable[str]) -> set[str]:
    """Return the phrases that occur in these conversations and in no other."""
    wanted = among("conversation", rows)

    def held(some: Collection[str], where: str) -> set[str]:
        found = database.rows(
            f"""SELECT phrase FROM (SELECT unnest(?::VARCHAR[]) AS phrase) SEMI JOIN (
                    SELECT lower(concat(text, ' ', metadata)) AS words FROM messages WHERE {where}
                    UNION ALL SELECT lower(concat(source_id, ' ', metadata))
                    FROM conversations WHERE {where}
                ) ON contains(words, lower(phrase))""",
            [list(some)],
        )
        return {phrase for (phrase,) in found}

    own = held({phrase for phrase in phrases if len(phrase) >= _SHORTEST_WORDS}, wanted)
    return own - held(own, f"NOT {wanted}") if own else own


def _scrub_bookmarks(database: Database, rows: Sequence[int]) -> None:
    """Delete saved positions, and saved filters with words found only in these conversations.

    Both hold what a reviewer searched for.
    """
    database.rows("DELETE FROM bookmarks WHERE name = 'place'")
    for row, stored in database.rows("SELECT rowid, value FROM bookmarks WHERE name = 'filters'"):
        saved = json.loads(stored)
        words = {name: {name, *_strings(chosen)} for name, chosen in saved.items()}
        private = only_in(database, rows, set().union(*words.values()))
        kept = {name: chosen for name, chosen in saved.items() if private.isdisjoint(words[name])}
        database.rows("UPDATE bookmarks SET value = ? WHERE rowid = ?", [json.dumps(kept), row])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
