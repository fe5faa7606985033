"""Merges tags that colleagues added into the lead's codebook, independently of merge order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from affreview.workspace.codebook import Codebook
from affreview.workspace.codebook_tags import Tag

Offered = Mapping[str, Tag]
"""Each added tag as the latest return has it, by its id."""


def taken_in(codebook: Codebook, earlier: Offered, offered: Offered) -> Codebook:
    """Add the `offered` tags to the codebook, keeping the lead's edits to `earlier` ones."""
    untouched = _placed([tag for tag in codebook.tags if tag.id not in earlier], earlier).tags
    kept = [tag for tag in codebook.tags if tag.id not in earlier or tag not in untouched]
    return _placed(kept, offered)


def _placed(kept: Sequence[Tag], offered: Offered) -> Codebook:
    """Add the offered tags. One whose name is taken is merged into the tag with that name."""
    book, targets = Codebook(0, kept), {}
    for id_ in sorted(offered.keys() - {tag.id for tag in kept}):
        tag = offered[id_]
        namesake = next((other for other in book.tags if other.name == tag.name), None)
        targets[id_] = namesake.id if namesake else tag.merged_into
        name = f"{tag.name}-{id_[:8]}" if namesake else tag.name
        book = book.with_tag(replace(tag, name=name, digit=None, merged_into=None))
    ids = {tag.id for tag in book.tags}
    for id_, target in targets.items():
        if target and target in ids and book.get(target).id != id_:
            book = book.merged(id_, target)
    return book
