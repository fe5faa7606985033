"""Finds all that a request to erase covers, and deletes it. `rewriting` then drops the bytes."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from pathlib import PureWindowsPath
from typing import Any

from affreview.errors import ReviewError
from affreview.importing import removal, tombstones
from affreview.importing.tombstones import USER_FIELD, Cutoff, Fingerprint, Tombstones, mark
from affreview.insights import problems
from affreview.lab import store
from affreview.safety import erased_cases
from affreview.workspace import codebook, conversations, detectors, policies, scores
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.policies import MASKING


@dataclass(frozen=True, slots=True)
class Selection:
    """What to erase. Set exactly one field. An id may be given as its pseudonym."""

    conversation: str | None = None  # its id or key
    user: str | None = None
    before: date | None = None  # conversations that began before this day, in UTC

    @property
    def kind(self) -> str:
        return "date" if self.before else "user" if self.user else "conversation"


@dataclass
class Plan:
    gone: list[Fingerprint] = field(default_factory=list)  # all that is to be erased
    cutoffs: list[Cutoff] = field(default_factory=list)
    already: list[Fingerprint] = field(default_factory=list)  # erased before
    copies: int = 0  # how many of `gone` are duplicates from another source or format
    simulated: int = 0  # made from them in the stress lab
    running_past: int = 0  # that began before the date and went on after it
    undated: int = 0  # that stay, since nothing says that they are older than the date

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(each.key for each in self.gone))


def plan(database: Database, selection: Selection) -> Plan:
    with database.snapshot():
        made = Plan()
        if selection.before:
            rows = _before(database, selection.before, made)
        elif selection.user:
            rows = _of_user(database, selection.user, made)
        else:
            rows = _named(database, selection.conversation or "", made)
        made.gone += tombstones.fingerprint_stored(database, rows)
        if made.gone:
            _add_copies(database, rows, made)
            derived = conversations.rows_of(database, store.made_from(database, made.keys))
            made.gone += tombstones.fingerprint_stored(database, derived)
            made.simulated = len(derived)
        return made


def _named(database: Database, reference: str, made: Plan) -> list[int]:
    if (row := conversations.row_of(database, reference)) is not None:
        return [row]
    id_ = mark(database, reference)
    made.gone = [
        f for f in tombstones.removed_fingerprints(database) if reference == f.key or id_ == f.id
    ]
    made.already = [f for f in tombstones.erased(database) if reference == f.key or id_ == f.id]
    if not (made.gone or made.already):
        raise conversations.unknown(reference)
    return []


def _of_user(database: Database, reference: str, made: Plan) -> list[int]:
    user_id = f"(metadata->>'{USER_FIELD}')"
    user = conversations.unmasked_id(database, reference, user_id)
    found = database.rows(f"SELECT conversation FROM conversations WHERE {user_id} = ?", [user])
    own = mark(database, user)
    made.gone = [each for each in tombstones.removed_fingerprints(database) if each.user == own]
    made.already = [each for each in tombstones.erased(database) if each.user == own]
    if not (found or made.gone or made.already):
        raise ReviewError(f"No conversation has the {USER_FIELD} {reference!r}.")
    made.cutoffs = [] if made.already and not (found or made.gone) else [Cutoff(own, _now())]
    return sorted(row for (row,) in found)


def _before(database: Database, day: date, made: Plan) -> list[int]:
    if day > datetime.now(UTC).date() + timedelta(days=1):
        raise ReviewError(f"{day} is still to come, so everything would be erased. Check the date.")
    limit = int(datetime.combine(day, time(), UTC).timestamp()) * 1_000_000

    def is_older(found: Fingerprint) -> bool:
        return found.source is not None and (found.began or found.imported or limit) < limit

    spans = database.rows(
        f"""SELECT conversation, epoch_us(min(time)), epoch_us(max(time)), epoch_us(imported_at)
            FROM conversations JOIN messages USING (conversation) WHERE {PRODUCTION}
            GROUP BY conversation, imported_at ORDER BY 1"""
    )
    made.gone = list(filter(is_older, tombstones.removed_fingerprints(database)))
    made.already = list(filter(is_older, tombstones.erased(database)))
    made.cutoffs = [Cutoff(None, min(limit, _now()))]
    made.running_past = sum(1 for _, began, ended, _ in spans if began and began < limit <= ended)
    made.undated = sum(1 for _, began, _, imported in spans if not began and imported >= limit)
    return [row for row, began, _, imported in spans if (began or imported) < limit]


def _add_copies(database: Database, rows: Sequence[int], made: Plan) -> None:
    """Add duplicates of the chosen conversations to the plan.

    Also narrow each `telling` list to the lines that no other user in the workspace has said.
    """
    chosen, keys, signs = set(rows), set(made.keys), _signs(made.gone)

    def is_alike(other: Fingerprint) -> bool:
        return other.key not in keys and not signs.isdisjoint((other.id, *other.telling))

    are_all_stored = len(made.gone) == len(rows)  # of a removed one, only the marks are left
    sharing = tombstones.rows_with_signs(database, signs, rows if are_all_stored else None)
    others = [row for row in sharing if row not in chosen]
    alike = list(filter(is_alike, tombstones.fingerprint_stored(database, others)))
    sayers = Counter((line, other.series) for other in alike for line in set(other.telling))
    common = {line for (line, _), count in sayers.items() if count > 1}

    def narrowed(each: Fingerprint, itself: int = 0) -> Fingerprint:
        own = (x for x in each.telling if x not in common and sayers[x, each.series] <= itself)
        return each._replace(telling=list(own))

    made.gone = [narrowed(each) for each in made.gone]
    known = Tombstones(made.gone)
    copies = [
        narrowed(other, itself=1)
        for other in alike
        if any(original.series != other.series for original in known.originals(other))
    ]
    made.copies = len(copies)
    earlier = filter(is_alike, tombstones.removed_fingerprints(database))
    made.gone += [*copies, *(narrowed(each) for each in earlier if known.originals(each))]


def _signs(gone: Iterable[Fingerprint]) -> set[int]:
    """Return the marks of their ids and telling lines. Any copy of one has some of these."""
    return {sign for each in gone for sign in (each.id, *each.telling) if sign is not None}


def _now() -> int:
    return int(datetime.now(UTC).timestamp() * 1_000_000)


def extent(database: Database, keys: Sequence[str]) -> tuple[dict[str, int], int, int]:
    """Count the conversations by source, their messages, and their items of review work."""
    with database.snapshot():
        wanted = among("conversation", conversations.rows_of(database, keys))
        sources = f"SELECT source, count(*) FROM conversations WHERE {wanted} GROUP BY 1 ORDER BY 1"
        work = """SELECT count(DISTINCT (kind, subject, reviewer)) FROM events
                  WHERE conversation_key IN (SELECT unnest(?::VARCHAR[]))"""
        return (
            dict(database.rows(sources)),
            database.value(f"SELECT count(*) FROM messages WHERE {wanted}"),
            database.value(work, [keys]),
        )


# Erasure of text that the team may have copied from a conversation into tags, problems or filters.
#
# Current text is for the team to edit, so erasure only reports it. They cannot edit earlier
# versions, so erasure deletes those.

_SHORTEST_WORDS = 3
_SHORTEST_QUOTE = 12  # characters
_SENTENCE_END = re.compile(r"""[\n"“”.!?…:]""")


def scrub(database: Database, rows: Sequence[int]) -> None:
    """Delete old versions of the team's text. Call in the erasing transaction, before erasing."""
    _scrub_bookmarks(database, rows)
    _scrub_detectors(database, rows)
    database.rows(
        f"""DELETE FROM policies WHERE name = '{MASKING}'
                AND version < (SELECT max(version) FROM policies WHERE name = '{MASKING}');
            UPDATE tags SET example = '' WHERE version < (SELECT max(version) FROM tags);
            UPDATE problems p
            SET name = latest.name, description = latest.description, fix = latest.fix
            FROM (FROM problems QUALIFY version = max(version) OVER (PARTITION BY problem)) latest
            WHERE latest.problem = p.problem"""
    )


def reword(backup: Database, workspace: Database) -> None:
    """Copy the workspace's current terms, examples and problems' wording into a backup.

    Nobody can edit them in the backup itself.
    """
    terms = policies.latest(workspace, MASKING)
    with backup.writing():
        backup.rows(
            "UPDATE policies SET value = ? WHERE name = ?",
            [json.dumps(terms.value if terms else {"hide": [], "keep": []}), MASKING],
        )
        backup.rows("UPDATE tags SET example = ''")
        for tag in codebook.latest_version(workspace)[1]:
            backup.rows("UPDATE tags SET example = ? WHERE id = ?", [tag.example, tag.id])
        for problem in problems.list_problems(workspace):
            backup.rows(
                "UPDATE problems SET name = ?, description = ?, fix = ? WHERE problem = ?",
                [problem.name, problem.description, problem.fix, problem.number],
            )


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
    tags = codebook.latest_version(database)[1]
    private = _quoting(database, rows, [tag.example for tag in tags])
    return [tag.name for tag in tags if tag.example in private]


def _quoting(database: Database, rows: Sequence[int], texts: Iterable[str]) -> set[str]:
    """Return the texts that have a sentence found only in these conversations."""
    quoted = {
        text: {
            part.strip()
            for part in _SENTENCE_END.split(text)
            if len(part.strip()) >= _SHORTEST_QUOTE
        }
        for text in texts
    }
    private = only_in(database, rows, set().union(*quoted.values()))
    return {text for text, sentences in quoted.items() if sentences & private}


def _scrub_detectors(database: Database, rows: Sequence[int]) -> None:
    """Delete the detectors' earlier versions, and the examples that quote these conversations."""
    if not (stored := policies.latest(database, detectors.POLICY)):
        return
    examples = [example for each in stored.value for example in each["examples"]]
    private = _quoting(database, rows, examples)
    for each in stored.value:
        each["examples"] = [example for example in each["examples"] if example not in private]
    which = [detectors.POLICY, stored.version]
    database.rows("DELETE FROM policies WHERE name = ? AND version < ?", which)
    database.rows(
        "UPDATE policies SET value = ? WHERE name = ? AND version = ?",
        [json.dumps(stored.value), *which],
    )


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


_ERASED = "(erased)"
_SHORTEST_INNER_ID = 4  # a shorter one within a file's name is as likely a day or a part number
_KEYS = "(SELECT key FROM erased UNION SELECT unnest($keys::VARCHAR[]))"


def erase(database: Database, gone: Sequence[Fingerprint], cutoffs: Iterable[Cutoff]) -> None:
    """Erase conversations.

    Link every turn to its readings first, or other conversations' readings are deleted too.
    """
    _erase(database, gone, cutoffs, [each.key for each in gone])


def catch_up(copy: Database, gone: Sequence[Fingerprint], cutoffs: Sequence[Cutoff]) -> int:
    """Erase from a backup what its workspace has erased. Returns how many conversations it held."""
    known = Tombstones(gone, cutoffs)
    if not known:
        return 0
    suspects = {
        *conversations.rows_of(copy, [each.key for each in gone]),
        *tombstones.rows_cut_off(copy, cutoffs),
        *tombstones.rows_with_signs(copy, _signs(gone), None),
    }
    stored = tombstones.fingerprint_stored(copy, sorted(suspects))
    held = [each.key for each in stored if known.cover(each)]
    _erase(
        copy,
        gone,
        cutoffs,
        held + [f.key for f in tombstones.removed_fingerprints(copy) if known.cover(f)],
    )
    return len(held)


def _erase(
    database: Database, gone: Sequence[Fingerprint], cutoffs: Iterable[Cutoff], keys: Sequence[str]
) -> None:
    named = {"keys": [*keys, *store.made_from(database, keys)]}
    rows = conversations.rows_of(database, named["keys"])
    with database.writing():
        tombstones.add(database, gone, cutoffs)
        erased_cases.record(database, keys)
        _scrub_imports(database, rows)
        scrub(database, rows)
        events = f"SELECT id FROM events WHERE conversation_key IN {_KEYS}"
        database.rows(f"INSERT INTO retired_events {events}", named)
        database.rows(f"DELETE FROM event_words WHERE event IN ({events})", named)
        for table in removal.tables_with(database, "conversation_key"):
            database.rows(f"DELETE FROM {table} WHERE conversation_key IN {_KEYS}", named)
        with scores.withdrawing_stock(database, rows):
            removal.delete_rows(database, rows)
        database.rows(
            "DELETE FROM set_aside WHERE (identity, occurrence) IN "
            "(SELECT identity, occurrence FROM erased)"
        )
        # This also deletes readings of removed imports, and keeps any that another conversation
        # shares.
        for table in ("readings", "sentence_vectors"):
            database.rows(
                f"""DELETE FROM {table} r WHERE NOT EXISTS (
                        FROM turn_vectors v WHERE v.model = r.model AND v.input = r.input)"""
            )


def log_files(database: Database, rows: Sequence[int]) -> list[str]:
    """List the files of every import that contained any of these conversations."""
    found = database.rows(f"SELECT files FROM imports WHERE {_saw(rows)} ORDER BY import")
    return list(dict.fromkeys(file for (files,) in found for file in json.loads(files)))


def _saw(rows: Sequence[int]) -> str:
    return f"import IN (SELECT import FROM sightings WHERE {among('conversation', rows)})"


def _scrub_imports(database: Database, rows: Sequence[int]) -> None:
    """Remove these conversations' ids and user ids from imports' file names and summaries."""
    ids = {
        id_
        for pair in database.rows(
            f"""SELECT source_id, metadata->>'{USER_FIELD}' FROM conversations
                WHERE {among("conversation", rows)}"""
        )
        for id_ in pair
        if id_
    }
    quoted = {repr(id_[:60]) for id_ in ids}

    def scrubbed(value: Any, names: Collection[str]) -> Any:
        if isinstance(value, dict):
            return {name: scrubbed(each, names) for name, each in value.items()}
        if isinstance(value, list):
            return [scrubbed(each, names) for each in value]
        if not isinstance(value, str):
            return value
        value = re.sub(r"'[^']*'", lambda found: _ERASED if found[0] in quoted else found[0], value)
        return re.sub(r"[^/\\,:]+", lambda found: _ERASED if found[0] in names else found[0], value)

    for number, *stored in database.rows(
        f"SELECT import, files, summary FROM imports WHERE {_saw(rows)}"
    ):
        files, summary = map(json.loads, stored)
        parts = {part for file in files for part in PureWindowsPath(file).parts}  # either slash
        names = {part for part in parts if _is_named_after(part, ids)}
        database.rows(
            "UPDATE imports SET files = ?, summary = ? WHERE import = ?",
            [json.dumps(scrubbed(files, names)), json.dumps(scrubbed(summary, names)), number],
        )
    # Those files are read again next time, so that the summary can say what was kept out.
    database.rows(f"DELETE FROM read_files WHERE {_saw(rows)}")


def _is_named_after(name: str, ids: Collection[str]) -> bool:
    edges = [0, *(at for gap in re.finditer(r"[-_. ]", name) for at in gap.span()), len(name)]
    inner = (name[start:end] for start in edges[::2] for end in edges[1::2])
    return PureWindowsPath(name).stem in ids or any(
        part in ids for part in inner if len(part) >= _SHORTEST_INNER_ID
    )
