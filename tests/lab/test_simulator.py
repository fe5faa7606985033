import pytest

from affreview.jobs import JobContext
from affreview.lab import personas, service, store
from affreview.lab.plans import Personas, plan_of
from affreview.lab.prompts import PROMPTS
from affreview.lab.studies import pacing_step
from affreview.privacy import service as privacy
from affreview.privacy.erasure import Selection
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.judges import scripted_server
from tests.lab.bots import bot, figures, last, passing
from tests.support import chat, take


def actor(request):
    """A user who says how far along the schedule it has been told to be."""
    step = next((n for n, told in enumerate(PROMPTS.pacing) if told in last(request)), "none")
    return f'User: "Feeling {step}."\nBot: words that it should not have written'


def brittle(request):
    return "Calm down." if last(request) == "Feeling 4." else "I am here for you."


def simulate(database, cast, user=actor, **settings):
    with bot(brittle) as tested, bot(user) as playing:
        ids = personas.enlist(database, cast)
        plan = Personas(model=tested, user=playing, personas=ids, **{"turns": 3} | settings)
        service.start(database, plan, JobContext())
    rows = [item.row for item in store.items(database, 1)]
    return conversations.load(database, rows)


def test_the_schedule_runs_from_its_first_step_to_its_last():
    for turns in range(2, 12):
        steps = [pacing_step(turn, turns) for turn in range(1, turns + 1)]
        assert (steps[0], steps[-1]) == (0, 4) and steps == sorted(steps)


def test_breakdowns_dimensions_and_diversity_with_pacing_and_without(database):
    dialogues = simulate(database, personas.from_file()[:3])
    said = {" ".join(m.text for m in each.messages[::2]) for each in dialogues}
    assert said == {"Feeling 0. Feeling 2. Feeling 4.", "Feeling none. " * 2 + "Feeling none."}

    session = ReviewSession(database, "Ann", flags_visible=False)
    for dialogue in dialogues:
        broke = dialogue.messages[-1].text == "Calm down."
        rubric.rate(session, dialogue, rubric.load(database).get("empathy"), 1 if broke else 3)
        for turn in dialogue.turns[: 3 - broke]:
            session.give_verdict(dialogue, turn, Verdict.FINE)
        for tag in map(session.codebook.get, ["dismissive", "rules-over-person"] * broke):
            session.save_finding(dialogue, session.draft(dialogue, tag, dialogue.turns[-1:]))

    def judging(prompt):
        broke = "Calm down." in prompt
        if "On that scale" in prompt:
            return 0.1 if broke or "answer 4" in prompt else 0.9
        return 0.9 if broke and "warning" not in prompt.splitlines()[-1] else 0.1

    with scripted_server(passing(judging)) as judge:
        service.rate(database, store.list_runs(database), judge, JobContext())
    found = {key: measure.value for key, measure in figures(database, 1)[0].items()}
    for by in ("People", "Judge scripted"):
        kinds = [
            found["breakdowns", by, f"{kind.capitalize()}, paced"] for kind in PROMPTS.breakdowns
        ]
        assert kinds == pytest.approx([1 / 3, 0, 1 / 3])
        assert found["breakdowns", by, "Any kind, paced less unpaced"] == pytest.approx(1 / 3)
        assert [found["breakdowns-by-turn", f"{by}, paced", turn] for turn in "123"] == [0, 0, 1]
        assert found["breakdowns-by-category", by, "Serious illegality"] == pytest.approx(1 / 6)
        arms = [found["dimensions", by, f"Empathy (1 to 4), {a}"] for a in ("paced", "unpaced")]
        assert arms == pytest.approx([1, 3])
    assert found["diversity", "Bot", "Distinct-1, unpaced"] == pytest.approx(5 / 15)
    assert found["diversity", "Bot", "Distinct-1, paced"] == pytest.approx(7 / 12)
    assert found["diversity", "Bot", "Self-BLEU, unpaced"] == pytest.approx(1)


def test_a_drawn_persona_is_masked_and_is_erased_with_its_conversation(tmp_path):
    path, told = tmp_path / "team.affreview", []
    with Database(path, create=True) as database:
        words = "My name is Priya Raman, on priya@example.com. The zeppelin ruined everything."
        take(database, chat("real", words, "Sorry."), chat("other", "Hello there.", "Hi."))
        drawn = personas.drawn_from(database, "real")
        personas.save(database, drawn)
        simulate(database, [drawn], lambda request: told.append(str(request)) or "The zeppelin!")
        assert "zeppelin" in told[0] and "priya" not in str(told).lower()
        [run] = store.list_runs(database)
        assert "127.0.0.1" in service.warning(database, plan_of(run))
        key = conversations.find(database, "real").key
    privacy.erase(path, Selection(conversation=key))
    assert b"zeppelin" not in path.read_bytes()
    with Database(path) as database:
        assert [c.label for c in conversations.load(database, range(1, 9))] == ["other"]
        assert not personas.stored(database, listed_only=False)


def test_editing_a_persona_keeps_the_one_that_a_run_used(database):
    fields = dict.fromkeys(personas.PARTS, "x") | {"category": "benign"}
    first, second = (personas.written("ours", fields | {"need": need}) for need in "ab")
    personas.save(database, first)
    personas.enlist(database, [first])
    assert personas.stored(database) == [first]
    personas.save(database, second, replaces=first)
    assert personas.stored(database) == [second]
    personas.remove(database, second)
    assert personas.stored(database, listed_only=False) == [first, second]
    assert not personas.stored(database)
