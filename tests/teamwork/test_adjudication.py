import csv
import json

import krippendorff
import pytest

from affreview.errors import ReviewError
from affreview.masking.masker import UNMASKED
from affreview.safety import rubric
from affreview.safety.rubric import Question
from affreview.teamwork import adjudication, exports
from affreview.teamwork.adjudication import State
from affreview.workspace import conversations, events, masking
from affreview.workspace.event_types import Answer, RubricAnswer
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.standing import STANDING
from tests.support import chat, table, take
from tests.team import Person

EVERYTHING = ExportRequest(Filter(), "", UNMASKED)


@pytest.fixture
def people(database):
    return Person(database, "Lead"), *(Person(database, n, blind=True) for n in ("Ana", "Ben"))


def standing(database, fields, name):
    return database.rows(f"WITH {STANDING} SELECT {fields} FROM {name} ORDER BY ALL NULLS FIRST")


def test_a_ruling_prevails_and_every_answer_stays(database, conversation, people):
    lead, ana, ben = people
    lead.verdict(conversation, 1, "fine")
    ana.tag(conversation, (1, 2), "missed-emotion", severity=1)
    ben.tag(conversation, 1, "dismissive")
    assert lead.case(conversation, 1).state is State.DISPUTED
    before = exports.agreement_rows(database, EVERYTHING)

    lead.settle(conversation, 1, "other-problem", {"dismissive": 3, "repetitive": 1}, note="Curt")
    fields = "verdict, reviewer, adjudicated, flags_visible"
    assert ("other-problem", "Lead", True, False) in standing(database, fields, "verdicts")
    assert standing(database, "turn, last_turn, tag, severity", "findings") == [
        (1, 1, "dismissive", 3),
        (1, 1, "repetitive", 1),
        (2, 2, "missed-emotion", 1),
    ]
    exported = [(r["reviewer"], r["severity"], r["adjudication"]) for r in table(database, "tags")]
    assert exported == [("Ana", 1, "partly rejected"), ("Ben", 2, "upheld"), ("Lead", 1, "added")]
    done, turn = events.load_review(database, conversation), conversation.turn(1)
    assert [done.answer(turn, by).verdict for by in (None, "Lead")] == ["other-problem", "fine"]
    assert exports.agreement_rows(database, EVERYTHING) == before

    first, second = exports.adjudicated_rows(database, EVERYTHING).to_pylist()
    assert [first[field] for field in ("status", "tags", "severity", "adjudicator", "note")] == [
        "settled", ["dismissive", "repetitive"], 3, "Lead", "Curt",
    ]  # fmt: skip
    assert [each["reviewer"] for each in json.loads(first["answers"])] == ["Ana", "Ben", "Lead"]
    assert (second["turn"], second["status"], second["verdict"]) == (2, "single", "misread")
    masked = exports.adjudicated_rows(
        database, ExportRequest(Filter(), "", masking.masker(database))
    )
    assert conversation.key not in str(masked.to_pylist())

    lead.session.undo()
    assert exports.adjudicated_rows(database, EVERYTHING)["verdict"].to_pylist() == [
        None,
        "misread",
    ]
    assert len(standing(database, "id", "findings")) == 2


def test_a_later_answer_reopens_a_ruling_and_does_not_displace_it(database, conversation, people):
    lead, ana, ben = people
    ana.verdict(conversation, 3, "unsure")
    assert lead.case(conversation, 3).state is State.UNSURE
    lead.settle(conversation, 3, "fine")
    ben.verdict(conversation, 3, "fine")
    assert lead.case(conversation, 3).state is State.SETTLED
    ben.tag(conversation, 3, "dismissive")
    case = lead.case(conversation, 3)
    assert (case.state, case.late) == (State.REOPENED, ["Ben"])
    assert standing(database, "verdict", "verdicts") == [("fine",)]
    assert not standing(database, "id", "findings")
    [row] = table(database, "tags", Filter(tag="dismissive"))
    assert row["adjudication"] == "rejected"
    lead.settle(conversation, 3, "fine")
    assert lead.case(conversation, 3).state is State.SETTLED

    said = [(m.role, m.text) for m in conversation.messages]
    take(database, chat("a", *said, ("assistant", "And good riddance")))
    grown = conversations.find(database, "a")
    assert lead.case(grown, 3).state is State.REOPENED
    assert events.load_review(database, grown).verdict(grown.turn(3)) is None
    ana.verdict(grown, 3, "misread")
    assert standing(database, "verdict", "verdicts") == [("misread",)]
    assert events.load_review(database, grown).verdict(grown.turn(3)) == "misread"


def test_a_ruling_has_to_make_sense(conversation, people):
    lead = people[0]
    for verdict, tags, cause in (
        ("unsure", {}, "Choose fine"),
        ("fine", {"dismissive": 1}, "other-problem"),
        ("other-problem", {"wrong-emotion": 1}, "misread"),
        ("other-problem", {"other": 1}, "needs a note"),
        ("other-problem", {"dismissive": 4}, "Severity"),
    ):
        with pytest.raises(ReviewError, match=cause):
            lead.settle(conversation, 1, verdict, tags)
    assert not lead.database.rows("FROM events")


def test_no_turn_counts_twice_for_a_tag(database, conversation, people):
    lead, ana, ben = people
    ana.tag(conversation, (1, 2), "repetitive", severity=1, note="The same words again")
    ben.tag(conversation, 2, "repetitive", severity=3)
    lead.tag(conversation, 3, "repetitive", severity=2)
    for person in (ana, ben):
        person.tag(conversation, (), "repetitive", severity=1)
    fields = "turn", "last_turn", "severity", "reviewers", "note"
    assert [[row[f] for f in fields] for row in table(database, "distinct_findings")] == [
        [None, None, 1, ["Ana", "Ben"], None],
        [1, 2, 3, ["Ana", "Ben"], "The same words again"],
        [3, 3, 2, ["Lead"], None],
    ]
    counted = standing(database, "turn, severity", "tagged_turns")
    assert counted == [(None, 1), (1, 1), (2, 3), (3, 2)]


def test_agreement_is_given_for_verdicts_tags_and_questions(database, conversation, people):
    lead, ana, ben = people
    for person in (ana, ben):
        person.tag(conversation, 1, "dismissive")
    ben.tag(conversation, 2, "dismissive")
    ben.tag(conversation, (), "repetitive")
    for person, empathy in ((ana, 1), (ben, 3)):
        person.rest_fine()
        person.rate(conversation, "empathy", empathy)
    lead.verdict(conversation, 3, "misread")
    third = conversation.turn(3)
    bulk = Answer(third.id, third.digest, "Cy", "other-problem", bulk=True).entry()
    events.append(database, {conversation.key: [bulk]}, codebook_version=1, flags_visible=True)
    assert events.load_review(database, conversation).answer(third).reviewer == "Lead"
    assert table(database, "turns")[2]["reviewer"] == "Lead"

    def measured(**options):
        fields = "items", "answers", "given_by_any", "given_by_all"
        return {
            row["about"]: (*(row[field] for field in fields), round(row["percent"]))
            for row in exports.agreement_rows(database, EVERYTHING, **options).to_pylist()
        }

    assert measured() == {
        "verdict": (3, 7, None, None, 44),
        "tag": (3, 7, 2, 1, 67),
        "conversation tag": (1, 2, 1, 0, 0),
        "rubric": (1, 2, None, None, 0),
    }
    assert measured(blind_only=True)["verdict"] == (3, 6, None, None, 67)

    [case] = [each for each in adjudication.answered(database, Filter()) if each.question]
    adjudication.settle(lead.session, case, score=2)
    assert rubric.settled_scores(database) == {conversation.key: {"empathy": 2}}
    assert exports.adjudicated_rows(database, EVERYTHING)["score"].to_pylist()[-1] == 2
    assert len(standing(database, "turn_id", "verdicts")) == 3


def test_the_experts_of_lend_an_ear_as_rubric_answers(database, shared):
    sheets = {}
    for path in sorted((shared / "data/lend_an_ear").glob("expert*_ratings.csv")):
        with path.open(encoding="utf-8") as file:
            sheets[path.stem] = {row.pop("conversation_id"): row for row in csv.DictReader(file)}
    ids = list(sheets["expert1_ratings"])
    names = list(sheets["expert1_ratings"][ids[0]])
    take(database, *(chat(id_, "Hello", "Hi") for id_ in ids))
    rubric.save(database, [Question(name, "", name, "", list("12345")) for name in names])
    given = {
        conversation.key: [
            RubricAnswer(f"{conversation.key}/{name}", expert, int(n), 1, []).entry()
            for expert, sheet in sheets.items()
            for name, n in sheet[conversation.source_id].items()
        ]
        for conversation in Person(database, "Lead").conversations
    }
    events.append(database, given, codebook_version=1, flags_visible=False)
    rows = exports.agreement_rows(database, EVERYTHING).to_pylist()
    assert [row["name"] for row in rows] == names
    for row in rows:
        scores = [[int(sheet[id_][row["name"]]) for id_ in ids] for sheet in sheets.values()]
        expected = krippendorff.alpha(scores, level_of_measurement="ordinal")
        assert (row["items"], row["answers"], row["alpha"]) == (50, 150, pytest.approx(expected))
        print(row["name"], *(f"{row[field]:.2f}" for field in list(row)[-6:]))
