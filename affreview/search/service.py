"""Search results and themes that leave the workspace, which the audit trail records."""

from typing import BinaryIO

from affreview.errors import ReviewError
from affreview.records import Flag, Side
from affreview.search.query_reader import QueryReader
from affreview.workspace import trail
from affreview.workspace.database import Database

_SCAN_OR_EMBED = " Run `affreview scan`, or `affreview embed` with a multilingual model."


def write_matches(
    database: Database,
    text: str,
    stream: BinaryIO,
    *,
    limit: int,
    side: Side | None,
    mask: bool,
    started: QueryReader | None = None,
) -> list[str]:
    """Write the turns nearest in meaning as JSON Lines. Returns what the search may have missed."""
    from affreview.search.searching import LONG_REPLIES, Searcher, left_out

    with Searcher(database, started) as searcher:
        # The model loads in its own process meanwhile, so all that can do without it comes first.
        from affreview.documents.tables import write_jsonl
        from affreview.workspace import tables

        if missing := left_out(database, searcher.space):
            missing += " Run `affreview embed`." if searcher.space.model else _SCAN_OR_EMBED
        if not (hits := searcher.find(text, limit, side)):
            raise ReviewError(f"No turn can be searched yet. {missing or 'Import logs first.'}")
        _record(database, "search", mask)
        with tables.read_hits(database, hits) as found:
            if mask:
                from affreview.workspace.masked_tables import mask_rows
                from affreview.workspace.masking import masker

                found = mask_rows(database, found, masker(database))
            write_jsonl(found, stream)
        # Telling the language takes longer than the search, so plain ASCII passes for English.
        doubt = "" if text.isascii() else searcher.doubt(text)
        partly = f"{LONG_REPLIES} `affreview embed` reads the rest." * searcher.skipped_long_replies
        return list(filter(None, (doubt, missing, partly)))


def list_themes(
    database: Database, flag: Flag | None, tag: str | None, *, mask: bool
) -> tuple[list[dict[str, object]], str]:
    """Return a row for each theme of the flagged turns, or else of the findings, and a summary."""
    from affreview.masking.masker import UNMASKED
    from affreview.search.groups import Pick
    from affreview.search.themes import themes
    from affreview.workspace import codebook, masking
    from affreview.workspace.view_model import DisplayOptions

    pick = Pick(flag, tag and codebook.load(database).named(tag).id)
    masker = masking.masker(database) if mask else UNMASKED
    grouping = themes(database, pick, DisplayOptions(database.actor, masker))
    if grouping.themes:
        _record(database, "themes", mask)
    rows: list[dict[str, object]] = [
        {
            "label": theme.label,
            "turns": len(theme.members),
            "examples": theme.examples,
            "turn_ids": [masker.pseudonym(hit.turn_id) for hit in theme.members],
        }
        for theme in grouping.themes
    ]
    nothing = "No turn has this flag." if flag else "There are no such findings. Try --flag."
    return rows, str(grouping) if grouping.total else nothing


def _record(database: Database, what: str, masked: bool) -> None:
    trail.record(database, "exported", what=what, masked=masked, file="standard output")
