import os
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from affreview.errors import ReviewError, WorkspaceError
from affreview.importing import removal, tombstones
from affreview.importing.service import import_logs
from affreview.insights import problems
from affreview.insights.problems import Problem
from affreview.masking.masker import Terms
from affreview.privacy import backups, erasure, service, verification
from affreview.privacy.service import Selection
from affreview.review import batch
from affreview.review.tagging import tag_turn
from affreview.workspace import (
    codebook,
    conversations,
    masking,
    rewriting,
    scores,
    storage,
    trail,
    vectors,
)
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests.support import chat, score, table, take, timed, write_log

MARCH = datetime(2025, 3, 1, 9, 30, 12, tzinfo=UTC)
SECRET = "I told nobody about the xylophone in Quedlinburg"
NOTE = "She means the zeppelin incident"
VECTOR = bytes(range(1, 129)) * 3
TRACES = ["xylophone in Quedlinburg", "zeppelin incident", "case-90417", "user-55821", VECTOR]
PRIVATE = chat("case-90417", SECRET, "That sounds heavy.", user_id="user-55821")
OTHER = chat("case-2", "My parcel is late again", "I will look.", user_id="user-2")

ABOUT_NO_CONVERSATION = {
    # Erasure has a step of its own for each of these.
    *("bookmarks", "event_words", "imports", "read_files", "readings", "set_aside"),
    *("sentence_vectors", "stock_sentences"),
    # Hashes, counts, settings, and words that the team wrote about no conversation.
    *("erased_cases", "sent_scores"),
    *("backups", "cutoffs", "erased", "retired_events", "secret", "trail", "workspace"),
    *("detector_runs", "lineage", "recurrence_basis", "unclosed"),
    *("judges", "lab_judges", "lab_runs", "learning_outcome", "pack_returns", "packs"),
    *("policies", "outdated_imports", "problems", "rules_applied", "samples", "tags"),
}


@pytest.fixture
def uncompressed(monkeypatch):
    """DuckDB would otherwise hide stored text from a search of the file's bytes."""
    monkeypatch.setitem(storage._SETTINGS, "force_compression", "uncompressed")


@pytest.fixture
def path(tmp_path, uncompressed):
    """One conversation to erase, with all that can cling to it, and one that must stay."""
    (tmp_path / "logs").mkdir()
    logs = [write_log(tmp_path / "logs" / f"{c.source_id}.jsonl", c) for c in (OTHER, PRIVATE)]
    with Database(tmp_path / "work" / "team.affreview", create=True) as database:
        import_logs(database, logs)
        for number, (reference, vector) in enumerate(
            [("case-90417", VECTOR), ("case-2", b"k" * 384)]
        ):
            found = conversations.find(database, reference)
            score(database, reference)
            scores.store_readings(database, "model", {number: (b"outputs", vector)})
            vectors.link(database, [vectors.Link(found.row, found.turns[0].digest, number)])
            note = NOTE if vector is VECTOR else "Kept"
            tag_turn(database, reference, 1, "dismissive", reviewer="qa", severity=None, note=note)
        batch.remember_bookmark(database, "qa", "place", {"queue": {"text": TRACES[0]}})
        saved = {"Hers": {"text": TRACES[0]}, "Parcels": {"text": "parcel"}}
        batch.remember_bookmark(database, "qa", "filters", saved)
    return database.path


def traces_in(folder):
    held = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    return [t for t in TRACES if (t if isinstance(t, bytes) else t.encode()) in held]


def ids(path):
    with Database(path) as database:
        return sorted({row["conversation_id"] for row in table(database, "messages")}, key=str)


def test_every_table_is_covered_or_declared_harmless(database):
    covered = {
        name
        for key in ("conversation", "conversation_key")
        for name in removal.tables_with(database, key)
    }
    assert {name for (name,) in database.rows("SHOW TABLES")} - covered == ABOUT_NO_CONVERSATION


def test_nothing_of_it_is_left_in_any_file_and_all_else_is(path):
    with Database(path) as database:
        backup = backups.back_up(database)
        kept = [table(database, name)[0] for name in ("messages", "turns", "tags")]
    assert traces_in(backup.parent) == traces_in(path.parent) == TRACES

    outcome = service.erase(path, Selection("case-90417"))

    assert (outcome.conversations, outcome.backups) == (1, [backup])
    assert traces_in(path.parent) == []
    for file in (path, backup):
        with Database(file) as database:
            assert [table(database, name)[0] for name in ("messages", "turns", "tags")] == kept
            assert database.rows("SELECT vector FROM readings") == [(b"k" * 384,)]
            assert list(batch.recall_bookmark(database, "qa", "filters")) == ["Parcels"]
            assert verification.verify(database).problems == []


def test_deleting_rows_alone_would_have_left_the_bytes(path):
    with Database(path) as database:
        batch.remember_bookmark(database, "qa", "filters", {})
        removal.delete_import(database, 1)
    assert TRACES[0] in traces_in(path.parent)

    # Its notes and readings are still there, and it is still found, by id or by user.
    assert service.erase(path, Selection(user="user-55821")).conversations == 1
    assert traces_in(path.parent) == []
    with Database(path) as database:
        assert (take(database, OTHER, PRIVATE).kept_out, len(table(database, "tags"))) == (1, 1)


def test_an_erasure_that_is_cut_off_changes_nothing_and_can_be_repeated(path, monkeypatch):
    before = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(WorkspaceError, match="left as it was"):
        patch.setattr(rewriting.os, "fsync", lambda _: os.close(-1))
        service.erase(path, Selection("case-90417"))
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]

    draft = path.with_name(f".{path.name}.tmp")  # as a kill leaves it
    draft.mkdir()
    (draft / "draft").write_bytes(before)
    service.erase(path, Selection("case-90417"))
    assert traces_in(path.parent) == []


def test_tomorrows_import_says_what_it_kept_out(path):
    service.erase(path, Selection("case-90417"))
    with Database(path) as database:
        summary = import_logs(database, [path.parents[1] / "logs"])
        assert "1 erased conversation kept out" in summary.sentence() and summary.files == 2
        assert trail.of_actions(database, ["imported"])[-1].facts["kept_out"] == 1
    assert ids(path) == ["case-2"] and traces_in(path.parent) == []


LONG = [
    "I have not slept since the funeral",
    "I am so sorry.",
    "My sister blames me for it",
    "Why?",
]
MORE = ["Because I was driving that night", "That is a lot to carry."]
OPENER = ["I would like to talk about stress", "Of course. What is on your mind?"]
LATER = MARCH + timedelta(days=3, minutes=7)
UUID = "0b6f2c1e-77aa-4c1d-9f3e-5d2b8a64c901"

RETURNS = {
    "the same": (chat("7", *LONG), chat("7", *LONG)),
    "grown": (chat("7", *LONG), chat("7", *LONG, *MORE)),
    "cut short": (chat("7", *LONG, *MORE), chat("7", *LONG[:2])),
    "edited": (chat("7", *LONG), chat("7", "I have barely slept", *LONG[1:])),
    "with no id now": (chat("7", *LONG), chat(None, *LONG, *MORE)),
    "with an id now": (chat(None, *LONG), chat("7", *LONG)),
    "never with an id": (chat(None, *LONG), chat(None, *LONG, *MORE)),
    "respaced": (chat("7", *LONG), chat(None, *(f" {t.upper()}\r\n" for t in LONG))),
    "with a prompt": (chat(None, *LONG[:1]), chat(None, ("system", "Hi"), ("user", LONG[0]))),
    "under another id, in another zone": (
        timed("7", MARCH, *LONG),
        timed("trace-1", MARCH + timedelta(hours=2), *LONG),
    ),
    "its end resent": (timed(None, MARCH, *LONG), timed(None, LATER, *LONG[2:], *MORE, *OPENER)),
    "only small talk": (chat(None, "Hi", "Hello"), chat(None, "Hi", "Hello")),
    "small talk, grown": (chat("7", "Hi", "Hello"), chat("7", "Hi", "Hello", *MORE)),
}  # fmt: skip

STRANGERS = {
    "with its id": (chat("7", *LONG), chat("7", *OPENER)),
    "with its id, days later": (timed("7", MARCH, "Hi", "Hello"), timed("7", LATER, "Hi", "Hello")),
    "opening alike": (chat(None, *OPENER, *LONG), chat(None, *OPENER, *MORE)),
    "greeting alike": (chat(None, "Hi", "Hello"), chat(None, "Hi", "Hello", *MORE)),
    "with the same words and another id": (chat("7", *OPENER), chat("8", *OPENER)),
    "with the same words, days later": (timed(None, MARCH, *OPENER), timed(None, LATER, *OPENER)),
    "who is another user": (chat(None, *OPENER, user_id="a"), chat(None, *OPENER, user_id="b")),
}


@pytest.fixture
def after_erasing(database):
    """Whether a conversation is kept out once another is erased. No file needs rewriting."""

    def after_erasing(gone, logged, source="logs", beside=()):
        with database.writing():
            for name in ("erased", *removal.tables_with(database, "conversation")):
                database.rows(f"DELETE FROM {name}")
        take(database, gone, *beside)
        plan = erasure.plan(database, Selection(conversations.load(database, [1])[0].key))
        erasure.erase(database, plan.gone, plan.cutoffs)
        return take(database, *logged, source=source)

    return after_erasing


def test_it_does_not_return_in_any_form(after_erasing):
    for source in ("logs", "renamed"):
        back = [
            n for n, (gone, again) in RETURNS.items() if after_erasing(gone, [again], source).new
        ]
        assert back == []
    assert after_erasing(chat(UUID, *LONG), [chat(UUID, *MORE)]).kept_out == 1


def test_strangers_are_let_in(after_erasing):
    assert [n for n, (gone, new) in STRANGERS.items() if not after_erasing(gone, [new]).new] == []
    # Of three alike with no id, one was erased. A fourth opens as they do, and says more.
    alike = [chat(None, *OPENER)] * 3
    tally = after_erasing(alike[0], [*alike, chat(None, *OPENER, *MORE)], beside=alike[1:])
    assert (tally.kept_out, tally.known, tally.new) == (1, 2, 1)


def test_copies_under_other_sources_go_too_and_the_key_is_retired(tmp_path):
    with Database(tmp_path / "w.affreview", create=True) as database:
        take(database, chat("7", *LONG), chat("8", *OPENER))
        take(database, chat(None, *LONG))
        take(database, chat("7", *MORE), chat("x", *LONG), source="other")
        key = conversations.load(database, [1])[0].key
        assert "format: 2." in service.forecast(database, Selection(key)).text
    assert service.erase(database.path, Selection(key)).conversations == 3
    with Database(database.path) as database:
        assert [row["text"] for row in table(database, "messages")] == [*OPENER, *MORE]
        take(database, chat("7", "Where is my refund, please?"))
        keys = [row["conversation_key"] for row in table(database, "messages")]
        assert tombstones.erased_among(database, [key, *keys]) == {key}


@pytest.mark.parametrize(
    "rewritten",
    [
        str.upper,
        lambda text: " " * 25 + text,
        lambda text: text.replace(" ", " \r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: text.replace("e", "\N{FULLWIDTH LATIN SMALL LETTER E}"),
    ],
)
def test_a_copy_is_found_however_it_is_spaced_or_capitalised(database, rewritten):
    take(database, chat("plain", *LONG), chat("8", *OPENER))
    take(database, chat("rewritten", *map(rewritten, LONG)), source="other")
    for chosen in "plain", "rewritten":
        assert erasure.plan(database, Selection(chosen)).copies == 1


def test_a_user_goes_by_pseudonym_and_only_what_they_say_later_comes_in(path):
    with Database(path) as database:
        take(database, chat("3", *LONG, user_id="user-55821"))
        pseudonym = masking.masker(database).pseudonym("user-55821")
    assert service.erase(path, Selection(user=pseudonym)).conversations == 2
    with Database(path) as database:
        tomorrow = datetime.now(UTC) + timedelta(days=1)
        unseen = timed("4", MARCH, *MORE, user_id="user-55821")
        take(database, unseen, timed("5", tomorrow, *OPENER, user_id="user-55821"))
    assert ids(path) == ["5", "case-2"]


def test_before_a_date_takes_what_began_before_it(path):
    midnight = datetime(2025, 3, 2, tzinfo=UTC)
    with Database(path) as database:
        across = timed("across", midnight - timedelta(seconds=1), *MORE)
        take(database, timed("old", MARCH, *LONG), across, timed("new", midnight, *OPENER))
        said = service.forecast(database, Selection(before=midnight.date())).text
        assert "2 conversations" in said and "whole: 1." in said and "imported since: 2." in said
        with pytest.raises(ReviewError, match="still to come"):
            service.forecast(database, Selection(before=date(2525, 3, 2)))
    service.erase(path, Selection(before=midnight.date()))
    with Database(path) as database:
        assert take(database, timed("unseen", MARCH, "Hm"), chat(None, *LONG)).kept_out == 2
    assert ids(path) == ["case-2", "case-90417", "new"]


def test_it_lists_what_it_cannot_reach_and_a_restore_does_not_bring_it_back(path, tmp_path):
    with Database(path) as database:
        own, other = (conversations.find(database, c.source_id).key for c in (PRIVATE, OTHER))
        trail.record(database, "exported", what="turns", file="all.csv", masked=False)
        trail.record(database, "exported", what="audit", file="other.pdf", conversation=other)
        trail.record(database, "pack written", file="with.affpack", conversations=[own, other])
        trail.record(database, "pack written", file="without.affpack", conversations=[other])
        trail.record(database, "pack merged", file="back.affpack", conversations=[own])
        trail.record(database, "exported", what="period-report", file="board.pdf")
        masking.store_terms(database, Terms(hide=("Quedlinburg", "parcel")))
        backup = backups.back_up(database, tmp_path / "drive.affbackup")
    unplugged = backup.rename(tmp_path / "elsewhere.affbackup")

    found = service.erase(path, Selection("case-90417")).leftovers

    assert [(each.kind, Path(each.where).name) for each in found] == [
        ("export", "all.csv"),
        ("review pack", "with.affpack"),
        ("returned pack", "back.affpack"),
        ("original log", "case-2.jsonl"),
        ("original log", "case-90417.jsonl"),
        ("masking terms", "1 term"),
        ("backup", "drive.affbackup"),
    ]
    assert "Left out 1 erased conversation" in backups.restore(path, unplugged)
    assert traces_in(path.parent) == []
    # Restoring made the file known, so asking again reaches it.
    again = service.erase(path, Selection("case-90417"))
    assert (again.conversations, len(again.backups)) == (0, 2)
    assert SECRET.encode() not in unplugged.read_bytes()


def test_what_the_team_copied_from_it_is_named_and_goes_once_they_have_edited_it(path):
    def write(words):
        with Database(path) as database:
            masking.store_terms(database, Terms(hide=(words,)))
            book = codebook.load(database)
            quoting = replace(book.named("dismissive"), example=f"User: “{words}.” Bot: “Oh.”")
            codebook.save(database, book.with_tag(quoting), "qa")
            problem = problems.store_problem(database, Problem(1, words))
            problems.group(database, problems.load_findings(database, Filter()), problem)
            backups.back_up(database)

    write(TRACES[0])
    named = [each[:2] for each in service.erase(path, Selection("case-90417")).leftovers]
    assert named[-3:] == [("masking terms", "1 term"), ("tag", "dismissive"), ("problem", "P-1")]
    write("Something harmless")
    assert traces_in(path.parent) == TRACES[:1]
    service.erase(path, Selection("case-90417"))
    assert traces_in(path.parent) == []


def test_what_a_restore_took_out_is_still_erased_from_the_copy_it_kept(tmp_path, uncompressed):
    with Database(tmp_path / "w.affreview", create=True) as database:
        take(database, OTHER)
        backup = backups.back_up(database)
        take(database, PRIVATE)
    backups.restore(database.path, backup)
    assert ids(database.path) == ["case-2"] and TRACES[0] in traces_in(tmp_path)
    service.erase(database.path, Selection("case-90417"))
    assert traces_in(tmp_path) == []


def test_a_stock_sentence_goes_once_it_is_no_longer_stock(path):
    sentence = "Thank you for trusting me with the xylophone in Quedlinburg."
    with Database(path) as database:
        take(
            database, *(chat(f"s{n}", f"Day {n}", sentence, user_id="user-55821") for n in range(3))
        )
        scores.discover_stock(database)
        assert database.rows("FROM stock_sentences") == [(sentence,)]
    service.erase(path, Selection(user="user-55821"))
    assert traces_in(path.parent) == []
