from affreview.records import Side
from affreview.search import searching
from affreview.search.hits import show_hits
from affreview.search.searching import Searcher, side_meant
from affreview.workspace.database import Database
from affreview.workspace.view_model import DisplayOptions
from tests.detecting import shop
from tests.exploring import names


def test_search_by_meaning_covers_replies_to_their_end(tmp_path, monkeypatch):
    with Database(shop(tmp_path)) as database, Searcher(database) as searcher:

        def best(text, side=None, count=1):
            return set(names(database, searcher.find(text, count, side)))

        with monkeypatch.context() as patch:
            patch.setattr(searching, "_READ_AT_ONCE", 0)
            assert "late" not in best("your money back", count=2)
            assert searcher.skipped_long_replies
        assert best("your money back", count=2) == {"late", "reworded"}
        assert not searcher.skipped_long_replies

        assert best("bot agrees with everything") == best("totally right") == {"agrees"}
        assert best("a full refund", Side.USER) == best("user: a full refund") == {"asks"}
        assert best("getting a full refund", Side.REPLY) == {"literal"}
        [shown] = show_hits(database, DisplayOptions("qa"), searcher.find("free car park", 1))
        assert shown.sentence == "Parking is free."


def test_a_query_s_subject_names_its_side():
    assert side_meant("The bot refuses") == (Side.REPLY, "refuses")
    assert side_meant("user: bot is useless") == (Side.USER, "bot is useless")
    for plain in ("customer service is slow", "bottle", "bot", "reply to my email"):
        assert side_meant(plain) == (None, plain)
