"""A finding whose text an import has changed says so wherever it is shown."""

import io

from affreview.exporting import service
from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.workspace.rewordings import CHANGED_SINCE
from affreview.workspace.view_model import ConversationViewModel
from tests.support import chat, table, write_log
from tests.team import Team

OPENING = "My order never arrived and I am upset", "I am sorry. What is the number?"
BEFORE = chat("a", *OPENING, "It is 4471, placed a week ago", "Not my problem.", trace_id="t")
AFTER = chat("a", *OPENING, "It is 4471, placed a week ago", "It is on its way.", trace_id="t")


def bring(database, folder, logged):
    return import_logs(database, [write_log(folder / "log.jsonl", logged)]).id


def changed(database):
    return {row["tag"]: row["changed_since_finding"] for row in table(database, "tags")}


def test_only_findings_from_before_the_change_say_so_until_it_is_undone(database, tmp_path):
    bring(database, tmp_path, BEFORE)
    lead = Team(database, tmp_path).lead
    lead.tag(lead.conversation("4471"), 1, "repetitive")
    finding = lead.tag(lead.conversation("4471"), 2, "dismissive")
    number = bring(database, tmp_path, AFTER)
    lead.tag(lead.conversation("4471"), 2, "repetitive")

    assert [row["changed_since_finding"] for row in table(database, "tags")] == [False, True, False]
    assert ConversationViewModel.load(database, 1).change_notice(finding) == CHANGED_SINCE
    for what in "checklist", "report":
        service.to_file(database, service.ExportOptions(what), file := tmp_path / f"{what}.md")
        assert file.read_text(encoding="utf-8").count(CHANGED_SINCE[:-1]) == 1
    for what in "promptfoo", "langfuse":
        service.to_stream(database, service.ExportOptions(what), stream := io.BytesIO())
        assert stream.getvalue().decode().count(CHANGED_SINCE) == 1

    removal.remove_import(database, number)
    assert [row["changed_since_finding"] for row in table(database, "tags")] == [False, False, True]


def test_a_finding_from_a_pack_is_about_the_text_that_was_packed(database, tmp_path):
    bring(database, tmp_path, BEFORE)
    team = Team(database, tmp_path).assign("Kim")
    bring(database, tmp_path, AFTER)
    with team.reviewing("Kim") as kim:
        kim.tag(kim.conversation("4471"), 1, "repetitive")
        kim.tag(kim.conversation("4471"), 2, "dismissive")
    team.merge()
    assert changed(database) == {"repetitive": False, "dismissive": True}
