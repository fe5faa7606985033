from affreview.exports.checklist import gather
from affreview.operations.tagging import tag_turn
from affreview.workspace.filters import Filter
from tests.support import chat, take


def tagged(database, *findings):
    take(
        database, *(chat(name, f"{name} asks", "reply", f"{name} again", "more") for name in "abcd")
    )
    for conversation, turn, tag, severity, reviewer in findings:
        tag_turn(database, conversation, turn, tag, reviewer=reviewer, severity=severity)


def test_the_most_harmful_tag_comes_first_however_rare(database):
    minor = [(name, 1, "repetitive", 1, "qa") for name in "abcd"]
    tagged(database, *minor, ("a", 2, "missed-risk", 3, "qa"), ("b", 2, "dismissive", 2, "qa"))
    checklist = gather(database, Filter(), "all")
    assert [(item.tag, item.count, len(item.examples)) for item in checklist.items] == [
        ("missed-risk", 1, 1),
        ("dismissive", 1, 1),
        ("repetitive", 4, 3),
    ]
    example = checklist.items[0].examples[0]
    assert (example.conversation, example.turns, example.user_text) == ("a", "turn 2", "a again")
    assert (checklist.reviewed_turns, checklist.total_turns) == (6, 8)


def test_two_reviewers_who_agree_have_found_one_thing(database):
    tagged(database, ("a", 1, "dismissive", 1, "qa"), ("a", 1, "dismissive", 3, "lead"))
    [item] = gather(database, Filter(), "all").items
    assert (item.count, item.by_severity) == (1, {3: 1})


def test_a_filter_narrows_the_checklist(database):
    tagged(database, ("a", 1, "dismissive", 1, "qa"), ("b", 1, "repetitive", 1, "qa"))
    assert [item.tag for item in gather(database, Filter(text="b asks"), "b").items] == [
        "repetitive"
    ]


def test_a_long_message_is_quoted_by_both_its_ends(database):
    take(database, chat("a", f"First {'and so on ' * 500}last.", "reply"))
    tag_turn(database, "a", 1, "dismissive", reviewer="qa")
    quoted = gather(database, Filter(), "all").items[0].examples[0].user_text
    assert quoted.startswith("First") and quoted.endswith("last.") and len(quoted) < 450
