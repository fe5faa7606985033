"""The workspace's masker, and the team's terms for it."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from affreview.errors import ReviewError
from affreview.masking.masker import Masker, Terms
from affreview.masking.omitting import OmittingMasker
from affreview.workspace import policies
from affreview.workspace.database import Database
from affreview.workspace.standing import SAFETY, STANDING

MOST_TERMS = 2_000
LONGEST_TERM = 200

_masker = lru_cache(maxsize=4)(Masker)


def masker(database: Database) -> Masker:
    return _masker(database.secret, terms(database))


def for_outsiders(database: Database, included: Collection[str] = ()) -> OmittingMasker:
    """Return the masker for what leaves the team.

    No masking is complete, so it omits the user's words from each conversation with confirmed
    risk or a safety finding. `included` are the codes of words that were previewed and let in.
    """
    found = database.rows(
        f"""WITH {STANDING} SELECT key FROM conversations WHERE conversation IN (
                SELECT conversation FROM confirmed_risk UNION ALL
                SELECT conversation FROM findings JOIN codebook ON codebook.id = tag
                WHERE tag_group = '{SAFETY}')"""
    )
    return OmittingMasker(database.secret, terms(database), {key for (key,) in found}, included)


def terms(database: Database) -> Terms:
    policy = policies.latest(database, policies.MASKING)
    return Terms(tuple(policy.value["hide"]), tuple(policy.value["keep"])) if policy else Terms()


def tidied(hide: Iterable[str], keep: Iterable[str]) -> Terms:
    """Clean up typed terms, dropping blanks and repeats."""
    return Terms(_tidied(hide), _tidied(keep))


def amended(old: Terms, hide: Sequence[str], keep: Sequence[str], drop: Sequence[str]) -> Terms:
    """Add and drop terms. A term that is added to one list is removed from the other."""
    named = {term.casefold() for term in _tidied([*hide, *keep, *drop])}
    hidden, kept = ([t for t in each if t.casefold() not in named] for each in (old.hide, old.keep))
    return tidied([*hidden, *hide], [*kept, *keep])


def store_terms(database: Database, chosen: Terms) -> None:
    if chosen != terms(database):
        policies.store(database, policies.MASKING, {"hide": chosen.hide, "keep": chosen.keep})


def _tidied(typed: Iterable[str]) -> tuple[str, ...]:
    spaced = (" ".join(term.split()) for term in typed)
    found = tuple({term.casefold(): term for term in spaced if term}.values())
    if len(found) > MOST_TERMS:
        raise ReviewError(f"A list can hold {MOST_TERMS:,} terms, and this has {len(found):,}.")
    if any(len(term) > LONGEST_TERM for term in found):
        raise ReviewError(f"A term can be {LONGEST_TERM} characters long. Put one on each line.")
    return found
