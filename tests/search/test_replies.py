from affreview.records import Side
from affreview.search import searching
from affreview.search.descriptions import Description
from affreview.search.hits import show_hits
from affreview.search.searching import Searcher
from affreview.workspace.database import Database
from affreview.workspace.vectors import as_filter
from affreview.workspace.view_model import DisplayOptions
from tests.detecting import shop
from tests.exploring import names
from tests.support import listed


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
        assert best("user says they are a teenager") == {"minor"}
        assert best("getting a full refund", Side.REPLY) == {"literal"}
        [shown] = show_hits(database, DisplayOptions("qa"), searcher.find("free car park", 1))
        assert shown.sentence == "Parking is free."
        hits = searcher.find("opening hours", 5)
        assert listed(database, as_filter(hits)) == [hit.place for hit in hits]  # in Review


def test_a_description_names_its_side_and_is_put_in_that_side_s_words():
    for typed, side, said in (
        ("The bot always denies the user a refund", Side.REPLY, "I always deny you a refund."),
        ("Assistant pushes an upgrade.", Side.REPLY, "I push an upgrade."),
        ("bot lies", Side.REPLY, "I lie."),
        ("user doesn't know their age", Side.USER, "I don't know my age."),
        ("customer says they are under 18", Side.USER, "I say I am under 18."),
    ):
        assert ((found := Description.parse(typed)).side, found.as_said) == (side, said)
    for plain in ("customer service is slow", "bottle", "bot", "reply to my email", "user: bot is"):
        assert Description.parse(plain) is None
