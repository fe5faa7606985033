from dataclasses import replace

from affreview.detectors import service
from affreview.documents.document import Check, Facts
from affreview.documents.rendering import markdown
from affreview.exporting import checklist
from affreview.insights import problems
from affreview.insights.exports import problem_rows
from affreview.insights.problems import Problem, Status
from affreview.masking.masker import UNMASKED
from affreview.records import Span
from affreview.review.tagging import tag_turn
from affreview.workspace import conversations
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.masking import masker
from affreview.workspace.session import ReviewSession
from tests.support import EVERYTHING, chat, take

PLAIN = ExportRequest(EVERYTHING, "Everything", UNMASKED)


def tagged(database, *findings):
    logged = (
        chat(name, f"{name} asks", "reply", f"{name} again", "more", bot_version=f"v{n}")
        for n, name in enumerate("abcd", 1)
    )
    take(database, *logged)
    for conversation, turn, tag, severity, reviewer in findings:
        tag_turn(database, conversation, turn, tag, reviewer=reviewer, severity=severity)


def blocks(database, kind, request=PLAIN):
    return [block for block in checklist.build(database, request).blocks if isinstance(block, kind)]


def tally(check):
    return check.evidence.partition(".")[0]


def examples(database):
    return [facts for facts in blocks(database, Facts) if facts.caption]


def test_the_most_harmful_tag_comes_first_however_rare(database):
    minor = [(name, 1, "repetitive", 1, "qa") for name in "abcd"]
    tagged(database, *minor, ("a", 2, "missed-risk", 3, "qa"), ("b", 2, "dismissive", 2, "qa"))
    assert [(check.text, tally(check)) for check in blocks(database, Check)] == [
        ("missed-risk", "1 finding in 1 conversation (1 serious)"),
        ("dismissive", "1 finding in 1 conversation (1 moderate)"),
        ("repetitive", "4 findings in 4 conversations (4 minor)"),
    ]
    first, *others = examples(database)
    assert first.caption == "Conversation a, turn 2 · logs · v1 · serious"
    assert len(others) == 4 and first.rows == [
        ("Earlier user", "a asks"),
        ("Earlier reply", "reply"),
        ("User", "a again"),
        ("Reply", "more"),
    ]
    text = markdown(checklist.build(database, PLAIN))
    for wanted in ("6 of 8 turns", "not rates", "safety protocol", "tags export has 1 more"):
        assert wanted in text


def test_an_empty_checklist_says_what_to_do(database):
    assert "Tag a turn" in markdown(checklist.build(database, PLAIN))


def test_two_reviewers_who_agree_have_found_one_thing(database):
    tagged(database, ("a", 1, "dismissive", 1, "qa"), ("a", 1, "dismissive", 3, "lead"))
    [check] = blocks(database, Check)
    assert tally(check) == "1 finding in 1 conversation (1 serious)"


def test_a_filter_narrows_the_checklist(database):
    tagged(database, ("a", 1, "dismissive", 1, "qa"), ("b", 1, "repetitive", 1, "qa"))
    [check] = blocks(database, Check, replace(PLAIN, filter=Filter(text="b asks")))
    assert check.text == "repetitive"


def test_a_long_message_is_quoted_by_both_its_ends(database):
    take(database, chat("a", f"First {'and so on ' * 500}last.", "reply"))
    tag_turn(database, "a", 1, "dismissive", reviewer="qa")
    quoted = dict(examples(database)[0].rows)["User"]
    assert quoted.startswith("First") and quoted.endswith("last.") and len(quoted) < 500


def test_a_long_reply_keeps_the_sentence_that_a_detector_found(database):
    filler = "Here are the details of the booking. " * 20
    take(database, chat("a", "Can I move it?", f"{filler}It cannot be changed. {filler}Goodbye."))
    tag_turn(database, "a", 1, "dismissive", reviewer="qa")
    assert "cannot be changed" not in dict(examples(database)[0].rows)["Reply"]
    service.save(database, Detector("d", phrases=("cannot be changed",)), is_new=True)
    service.apply(database)
    assert "cannot be changed" in dict(examples(database)[0].rows)["Reply"]


def test_problems_come_first_with_their_status_words_and_what_users_needed(database):
    tagged(database, ("d", 2, "repetitive", 3, "qa"))
    session = ReviewSession(database, "qa", flags_visible=True)
    for name, needed in zip("abc", ("To be heard.", "to be  heard", "A refund"), strict=True):
        conversation = conversations.find(database, name)
        turns = [] if name == "c" else conversation.turns[:1]
        draft = session.draft(conversation, session.codebook.named("dismissive"), turns)
        session.save_finding(conversation, replace(draft, needed=needed))
    fixed = Problem(name="Brushes off", owner="Dialogue", status=Status.FIXED, fixed_in="v3")
    fixed = replace(fixed, description="Says hm to bad news.", fix="Ask one question.")
    findings = problems.load_findings(database, Filter(tag="dismissive"))
    problems.group(database, findings, problems.save(database, fixed))
    problems.save(database, Problem(name="Long gone", status=Status.FIXED))
    problems.save(database, Problem(name="Too rare", status=Status.WONT_FIX))

    assert [(check.done, check.text) for check in blocks(database, Check)] == [
        (False, "Recurred: P-1 Brushes off"),
        (False, "Not checked: P-2 Long gone"),
        (True, "Won't fix: P-3 Too rare"),
        (False, "repetitive"),
    ]
    text = markdown(checklist.build(database, PLAIN))
    for wanted in (
        "released in v3. Found again since the fix: 1 finding. Owner: Dialogue",
        "Says hm to bad news.",
        "Fix: Ask one question.",
        "To be heard. (2 times)",
    ):
        assert wanted in text
    ticket, *_ = problem_rows(database, PLAIN).to_pylist()
    assert ticket["needed"] == "To be heard. (2 times)\nA refund"
    assert "Conversation c, whole conversation" in ticket["description"]
    expected = {
        "id": "P-1",
        "status": "recurred",
        "first_seen": None,
        "assignee": "Dialogue",
        "findings": 3,
    }
    assert expected.items() <= ticket.items()
    [narrowed] = problem_rows(database, replace(PLAIN, filter=Filter(text="a asks"))).to_pylist()
    assert (narrowed["findings"], narrowed["status"]) == (1, "recurred")


def test_notes_quotes_needs_and_ids_are_masked(database):
    said = "My name is Zephrine. Ring me on +44 20 7946 0958"
    take(database, chat("case-4821", said, "Goodbye Zephrine"))
    session = ReviewSession(database, "qa", flags_visible=True)
    conversation = conversations.find(database, "case-4821")
    half_a_number = Span(conversation.messages[0].id, len(said) - 9, len(said))
    tag = session.codebook.named("dismissive")
    draft = session.draft(conversation, tag, conversation.turns, [half_a_number])
    session.save_finding(
        conversation, replace(draft, note="zephrine left", needed="zephrine's call")
    )
    findings = problems.load_findings(database, EVERYTHING)
    problems.group(
        database,
        findings,
        problems.save(
            database, Problem(name="Hangs up", description="On Zephrine", fix="Ring Zephrine")
        ),
    )

    def written(request):
        ticket = problem_rows(database, request).to_pylist()
        return markdown(checklist.build(database, request)).lower(), str(ticket).lower()

    masked = written(replace(PLAIN, masker=masker(database)))
    for detail in ("zephrine", "0958", "4821"):
        assert all(detail in text for text in written(PLAIN))
        assert not any(detail in text for text in masked)
