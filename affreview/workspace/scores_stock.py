"""Stock sentences: those that the bot repeats to many different users.

Only logged conversations count, so that a stress lab run cannot change their scores.
"""

from collections.abc import Sequence

from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION

_SAMPLE = 5_000  # the latest conversations, which is where a stock sentence is looked for
_CONVERSATIONS = 3  # with different words from the user, that make a sentence stock
_MOST_AT_ONCE = 1_000
_IS_STOCK = f"least(count(DISTINCT conversation), count(DISTINCT t.preview)) >= {_CONVERSATIONS}"

_SENTENCES = r"""(
    SELECT conversation, turn,
           trim(unnest(regexp_extract_all(text, '[^.!?\n]{20,200}[.!?]')), ' *_->') AS sentence
    FROM messages WHERE role = 'assistant' AND NOT superseded AND @wanted)"""


def _sentences(wanted: str) -> str:
    return _SENTENCES.replace("@wanted", wanted)


def discover(database: Database) -> bool:
    """Add the sentences that have become stock. True if that put any scores out of date."""
    latest = f"conversation > {database.last_row() - _SAMPLE:d} AND {PRODUCTION}"
    new = database.rows(
        f"""SELECT sentence FROM {_sentences(latest)}
            JOIN turns t USING (conversation, turn) ANTI JOIN stock_sentences USING (sentence)
            GROUP BY sentence
            HAVING {_IS_STOCK} ORDER BY count(*) DESC, sentence LIMIT {_MOST_AT_ONCE}"""
    )
    if not new:
        return False
    # Only a reply to a feeling can be stock reassurance, which leaves most scores standing.
    felt = "conversation IN (SELECT conversation FROM scores WHERE len(feelings) > 0)"
    outdated = database.rows(
        f"SELECT DISTINCT conversation FROM {_sentences(felt)} "
        "WHERE sentence IN (SELECT unnest(?))",
        [[sentence for (sentence,) in new]],
    )
    with database.writing():
        database.append("stock_sentences", new)
        rows = among("conversation", [row for (row,) in outdated])
        database.rows(f"UPDATE scores SET scanner = '' WHERE {rows}")
    return bool(outdated)


def withdraw(database: Database) -> None:
    """Drop sentences that are no longer stock. Call in the transaction that removes messages."""
    if not database.value("SELECT count(*) FROM stock_sentences"):
        return
    uses = f"""(FROM {_sentences(PRODUCTION)} SEMI JOIN stock_sentences USING (sentence))
               JOIN turns t USING (conversation, turn)"""
    rare = database.rows(
        f"""SELECT sentence, list(DISTINCT conversation) FILTER (conversation IS NOT NULL)
            FROM stock_sentences LEFT JOIN (FROM {uses}) t USING (sentence)
            GROUP BY sentence HAVING NOT {_IS_STOCK}"""
    )
    sentences, rows = [sentence for sentence, _ in rare], [r for _, rs in rare for r in rs or ()]
    database.rows(
        "DELETE FROM stock_sentences WHERE list_contains(?::VARCHAR[], sentence)", [sentences]
    )
    database.rows(f"UPDATE scores SET scanner = '' WHERE {among('conversation', rows)}")


def used_in(database: Database, rows: Sequence[int]) -> frozenset[str]:
    """Return the stock sentences that occur word for word in these conversations."""
    found = database.rows(
        f"SELECT sentence FROM {_sentences(among('conversation', rows))} "
        "SEMI JOIN stock_sentences USING (sentence)"
    )
    return frozenset(sentence for (sentence,) in found)
