"""A workspace's tags. Every edit stores a whole new version, so old findings keep their meaning."""

from __future__ import annotations

import re
import tomllib
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from difflib import get_close_matches
from functools import cache, cached_property
from itertools import count

from affreview.bundled import RESOURCES
from affreview.errors import ReviewError
from affreview.records import Verdict
from affreview.workspace import policies, state, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import TagMerges

OTHER = "other"
"""The id of the tag that means nothing without a note."""


@dataclass(frozen=True, slots=True)
class Tag:
    id: str  # what findings refer to; it outlives any name
    name: str
    group: str
    test: str  # the one-line question that decides whether the tag applies
    example: str
    fix: str
    severity: int = 2  # that a new finding starts with
    digit: int | None = None  # its key
    retired: bool = False
    merged_into: str | None = None  # the id of the tag that its findings now count under


def latest_version(database: Database) -> tuple[int, list[Tag]]:
    """Return the newest codebook version and its tags, or version 0 if none is stored."""
    rows = database.rows(
        """SELECT * EXCLUDE (edited_by, edited_at, position) FROM tags
           WHERE version = (SELECT max(version) FROM tags) ORDER BY position"""
    )
    return (rows[0][0] if rows else 0), [Tag(*row[1:]) for row in rows]


def store_version(database: Database, tags: Sequence[Tag], editor: str | None) -> None:
    with database.writing(Topic.CODEBOOK, urgent=True):
        version = database.value("SELECT coalesce(max(version), 0) + 1 FROM tags")
        edit = version, editor, now()
        rows = [(*edit, position, *astuple(tag)) for position, tag in enumerate(tags)]
        places = ", ".join(f"({', '.join('?' * len(row))})" for row in rows)
        database.rows(f"INSERT INTO tags VALUES {places}", [v for row in rows for v in row])
        state.refresh(database)
        if editor is not None:  # the starter codebook is nobody's change
            trail.add(database, "codebook changed", actor=editor, version=version)


INTERPRETATION = "Interpretation"
"""The group whose tags mean that the reply misread the user."""

UNGROUPED = "Other"


def tag_name(typed: str) -> str:
    """Normalise a tag's name for storage: `Missed emotion` becomes `missed-emotion`."""
    return "-".join(re.findall(r"[^\W_]+", typed.casefold()))


def title(tag: Tag) -> str:
    return tag.name.replace("-", " ").capitalize()


@dataclass(frozen=True)
class Codebook:
    version: int
    tags: Sequence[Tag]

    @property
    def in_use(self) -> list[Tag]:
        return [tag for tag in self.tags if not tag.retired and not tag.merged_into]

    @cached_property
    def merges(self) -> TagMerges:
        return {tag.id: tag.merged_into for tag in self.tags if tag.merged_into}

    def get(self, tag_id: str) -> Tag:
        """Return the tag with this id, or the tag that it has been merged into."""
        tag = next(tag for tag in self.tags if tag.id == tag_id)
        return self.get(tag.merged_into) if tag.merged_into else tag

    def named(self, typed: str) -> Tag:
        name = tag_name(typed)
        for tag in self.tags:
            if tag.name == name:
                return self.get(tag.id)
        names = [tag.name for tag in self.in_use]
        close = get_close_matches(name, names, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The tags are: {', '.join(names)}."
        raise ReviewError(f"The codebook has no tag {typed!r}. {hint}")

    def on_digit(self, digit: int) -> Tag | None:
        return next((tag for tag in self.in_use if tag.digit == digit), None)

    def implied_verdict(self, tag_ids: Iterable[str]) -> Verdict | None:
        groups = {self.get(tag_id).group for tag_id in tag_ids}
        if not groups:
            return None
        return Verdict.MISREAD if INTERPRETATION in groups else Verdict.OTHER_PROBLEM

    def with_tag(self, tag: Tag) -> Codebook:
        """Add a tag, or replace the one with its id. It takes its digit from any other tag."""
        tag = replace(tag, name=tag_name(tag.name), digit=None if tag.retired else tag.digit)
        if not tag.name:
            raise ReviewError("A tag needs a name.")
        if any(other.name == tag.name and other.id != tag.id for other in self.tags):
            raise ReviewError(f"The name {tag.name} is taken. Choose another, or merge the tags.")
        edited = {
            other.id: replace(other, digit=None) if other.digit == tag.digit else other
            for other in self.tags
        }
        return replace(self, tags=list((edited | {tag.id: tag}).values()))

    def merged(self, tag_id: str, into_id: str) -> Codebook:
        target = self.get(into_id)
        if target.id == tag_id:
            raise ReviewError("A tag cannot be merged into itself.")
        return replace(
            self,
            tags=[
                replace(tag, merged_into=target.id, digit=None)
                if tag_id in (tag.id, tag.merged_into)
                else tag
                for tag in self.tags
            ],
        )


def new_tag(codebook: Codebook, group: str = UNGROUPED) -> Tag:
    """Return a blank tag with an unused name. By default it does not count as a misread."""
    taken = {tag.name for tag in codebook.tags}
    name = next(f"new-tag-{n}" for n in count(1) if f"new-tag-{n}" not in taken)
    return Tag(uuid.uuid4().hex, name, group, test="", example="", fix="")


def load(database: Database) -> Codebook:
    """Load the workspace's codebook, first adding any starter tags that it has never had.

    A tag is never deleted, so a team's edits and retirements stay. A name that the team has used
    stays theirs, and the codebook of a review pack stays as the lead sent it.
    """
    version, tags = latest_version(database)
    taken = {name for tag in tags for name in (tag.id, tag.name)}
    new = [tag for tag in _starter() if tag.id not in taken]
    if not new or (tags and policies.latest(database, policies.ASSIGNMENT)):
        return Codebook(version, tags)
    for tag in new:
        group = [place for place, other in enumerate(tags, 1) if other.group == tag.group]
        is_free = all(other.digit != tag.digit for other in tags)
        tags.insert(max(group, default=len(tags)), tag if is_free else replace(tag, digit=None))
    store_version(database, tags, None)
    return load(database)


@cache
def _starter() -> list[Tag]:
    written = tomllib.loads((RESOURCES / "codebook.toml").read_text(encoding="utf-8"))
    return [Tag(name, name, **tag) for name, tag in written.items()]


def save(database: Database, codebook: Codebook, editor: str) -> Codebook:
    store_version(database, codebook.tags, editor)
    return load(database)
