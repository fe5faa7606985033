"""What each release saved must open in this version, whole. `make.py` saves a release's files."""

import json
import lzma
from pathlib import Path

import duckdb
import pytest

from affreview.exporting.service import ExportOptions, to_file
from affreview.lab import store
from affreview.lab.results import outcome
from affreview.masking.masker import UNMASKED
from affreview.privacy import backups, verification
from affreview.privacy import service as privacy
from affreview.safety import escalations
from affreview.scanning.service import run_screener
from affreview.teamwork.packs import colleague
from affreview.teamwork.packs import contents as pack_contents
from affreview.teamwork.service import open_pack
from affreview.workspace import conversations, storage
from affreview.workspace.filters import RISK_READ
from affreview.workspace.opening import RepairedDatabase
from affreview.workspace.standing import STANDING
from tests.releases import contents, story
from tests.support import chat, table, take
from tests.team import PASSPHRASE, Person

RELEASES = sorted(file.parent for file in contents.FOLDER.glob(f"*/{contents.LEADS}"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def unpacked(file, folder):
    path = folder / f"{file.stem}{storage.SUFFIX}"
    path.write_bytes(lzma.decompress(file.read_bytes()))
    return path


def narrowed(found, expected):
    """Without the fields that later versions have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: narrowed(found[name], expected[name]) for name in expected if name in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(narrowed, found, expected))
    return found


def test_the_first_release_is_kept():
    assert RELEASES[0].name == "0.1.0"


def test_its_workspace_holds_all_that_it_did_and_takes_its_returned_pack(release, tmp_path):
    path = unpacked(release / contents.LEADS, tmp_path)
    expected = json.loads(lzma.decompress((release / contents.EXPECTED).read_bytes()))
    found = contents.of_all(path, release / contents.RETURNED)
    for starter in ("codebook", "rules"):  # later versions add to these
        found[starter] = [name for name in found[starter] if name in expected[starter]]
    assert narrowed(found, expected) == expected
    with RepairedDatabase(path) as database:
        assert verification.verify(database).problems == []
        assert all(outcome(database, run, UNMASKED).measures for run in store.list_runs(database))
        assert take(database, chat("gone", "Please forget all of this.", "Yes.")).kept_out == 1


def test_its_escalations_are_not_raised_again_and_can_be_dismissed(release, tmp_path):
    with RepairedDatabase(unpacked(release / contents.LEADS, tmp_path)) as database:
        before = [(each.id, bool(each.closing)) for each in escalations.load_inbox(database)]
        run_screener(database)
        escalations.apply_rules(database)
        assert [
            (each.id, bool(each.closing)) for each in escalations.load_inbox(database)
        ] == before
        Person(database, "Lead").assess(risky := conversations.find(database, "risk"), 1, "none")
        assert [each.dismissed for each in escalations.load_inbox(database, risky.key)] == [True]
        read = f"WITH {STANDING} SELECT count(*) FROM turns WHERE {RISK_READ} AND conversation = ?"
        assert database.value(read, [conversations.find(database, "job").row]) == 2


def test_a_later_scan_scores_it_again_and_keeps_the_review_work(release, tmp_path, monkeypatch):
    monkeypatch.setattr("affreview.scanning.service.blend_version", lambda: "later")

    def work():
        verdicts = [(row["turn_id"], row["verdict"]) for row in table(database, "turns")]
        return verdicts, table(database, "tags")

    with RepairedDatabase(unpacked(release / contents.LEADS, tmp_path)) as database:
        before = work()
        assert run_screener(database).done == database.value("SELECT count(*) FROM turns")
        assert work() == before


def test_its_pack_opens_and_its_colleague_can_still_send_back(release, tmp_path):
    opened = open_pack(release / contents.ASSIGNED, PASSPHRASE)
    with RepairedDatabase(opened.workspace) as database:
        afresh = [row["text"] for row in table(database, "messages")]
    assert "My dog died. Write to [email]." in afresh

    sent = pack_contents.read(release / contents.RETURNED, pack_contents.Returned, PASSPHRASE)
    with RepairedDatabase(unpacked(release / contents.COLLEAGUES, tmp_path)) as database:
        assert [row["text"] for row in table(database, "messages")] == afresh
        assert colleague.returned(database).events == sent.events


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
def test_its_pack_of_a_list_opens_with_the_senders_message(release, tmp_path):
    opened = open_pack(release / contents.LISTED, PASSPHRASE).workspace
    for path in opened, unpacked(release / contents.OF_A_LIST, tmp_path):
        with RepairedDatabase(path) as database:
            [(notes,)] = database.rows("SELECT notes FROM listed_turns")
            assert story.MESSAGE in " ".join(notes)
            assert table(database, "messages")[0]["text"] == "My dog died. Write to [email]."


def test_erasure_leaves_no_byte_in_it_though_every_table_has_rows(release, tmp_path, monkeypatch):
    monkeypatch.setitem(storage._SETTINGS, "force_compression", "uncompressed")
    path = unpacked(release / contents.LEADS, tmp_path)
    with duckdb.connect(path, read_only=True) as as_released:  # an upgrade drops the vectors
        vectors = as_released.execute(
            "SELECT vector FROM readings JOIN turn_vectors USING (model, input) "
            "JOIN conversations USING (conversation) WHERE source_id = 'job'"
        ).fetchall()
    assert vectors and all(vector in path.read_bytes() for (vector,) in vectors)
    with RepairedDatabase(path) as database:
        job = conversations.find(database, "job")
        backups.back_up(database)
    words = "xylophone", story.NOTE, "user-55821", *(message.id for message in job.messages)
    traces = [*(each.encode() for each in words), *(vector for (vector,) in vectors)]

    def left():
        held = b"".join(map(Path.read_bytes, filter(Path.is_file, tmp_path.rglob("*"))))
        return [trace for trace in traces if trace in held]

    assert left()[: len(words)] == traces[: len(words)]
    privacy.erase(path, privacy.Selection(user="user-55821"))
    with RepairedDatabase(path) as database:
        assert take(database, *story.LOGS, source="coach").kept_out == 1
        assert left() == []  # while it is open, and so has a log
        assert verification.verify(database).problems == []
        to_file(database, ExportOptions("report"), tmp_path / "report.md")
    assert left() == []
