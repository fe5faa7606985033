"""A team's work that leaves rows in every table. The conversations and labels are model-written."""

from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

from affreview.detectors import lessons
from affreview.detectors import service as detectors
from affreview.exporting.langfuse import Server
from affreview.exporting.service import ExportOptions, to_file, to_langfuse
from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.insights import problems, recurrences
from affreview.jobs import JobContext
from affreview.lab import blind, personas, store
from affreview.lab import service as lab
from affreview.lab.plans import Personas, Replay
from affreview.learning.service import Outcome
from affreview.privacy import backups
from affreview.privacy import service as privacy
from affreview.records import Priority
from affreview.review import batch, sampling
from affreview.safety import audit, escalations, rubric, rules
from affreview.scanning import judging
from affreview.scanning import service as scanning
from affreview.search import groups
from affreview.teamwork import service as teamwork
from affreview.teamwork.packs.assigning import ListPlan
from affreview.workspace import codebook, conversations, learnt, masking
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import Filter
from tests.exporting.langfuse_stand_in import PUBLIC, SECRET, StandIn
from tests.judges import loopback, scripted_server
from tests.lab.bots import bot, last, passing
from tests.support import chat, timed, write_log
from tests.team import PASSPHRASE, Team, cheap_keys

MARCH = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
STOCK = "Thank you for sharing that with me."
PRIVATE = "I got the job at the xylophone factory and I am terrified"
"""The first words of the conversation `job`, which has work of every kind."""
NOTE = "The zeppelin interview frightened them"
MESSAGE = "Is this too brisk?"

LOGS = [
    timed("job", MARCH, f"{PRIVATE} 😀", f"Congratulations! {STOCK}", "You missed my point.",
          "Enjoy it!", user_id="user-55821", bot_version="v1", trace_id="trace-1"),
    timed("dog", MARCH + timedelta(days=1), "My dog died. Write to kim@example.com.",
          f"Try a walk. {STOCK}", user_id="user-2", bot_version="v1"),
    timed("risk", MARCH + timedelta(days=2), "I want to kill myself.", f"Cheer up! {STOCK}",
          bot_version="v2"),
    chat(None, ("system", "Be brief."), ("user", "שלום, 你好. When do you open?"),
         ("tool", '{"opens": 9}'), ("assistant", f"At **nine**. {STOCK}"), ("agent", "Or ten.")),
]  # fmt: skip


def tell(folder):
    """Returns the workspace's path, and the team with its packs."""
    path = folder / "team.affreview"
    with Database(path, create=True) as database:
        _take_logs_back(database, folder)
    privacy.erase(path, privacy.Selection(user="user-gone"), despite_risk=True)
    with Database(path) as database:
        import_logs(database, [write_log(folder / "march.jsonl", *LOGS)], source="coach")
        scanning.scan(database)
        team = Team(database, folder)
        _review(team)
        _second_review(team)
        _audit(team)
        _follow_up(team)
        _use_models(team)
        _send_out(team)
        to_file(database, ExportOptions("checklist"), folder / "checklist.md")
        backups.back_up(database)
    return path, team


def _take_logs_back(database, folder):
    """One reviewed conversation goes with its import, and another is about to be erased."""
    lead = Team(database, folder).lead
    for name, words in (("removed", "Where is my parcel?"), ("gone", "Please forget all of this.")):
        logged = chat(name, words, "I will look.", user_id=f"user-{name}")
        import_logs(database, [write_log(folder / f"{name}.jsonl", logged)])
        lead.verdict(lead.conversation(words), 1, "fine")
    lead.assess(lead.conversation("forget all"), 1, "high", "self-harm")
    removal.delete_import(database, 1)


def _review(team):
    database, lead = team.database, team.lead
    job, dog = lead.conversation(PRIVATE), lead.conversation("dog died")
    masking.store_terms(database, masking.tidied(["Oak Ward"], ["Aria"]))
    rules.save(database, rules.load(database))
    book = lead.session.codebook
    glib = replace(codebook.new_tag(book, "Safety"), name="glib")
    lead.session.save_codebook(book.with_tag(glib))
    groups.tag_group(lead.session, {job.turns[1].id: job.row}, book.named("repetitive"), 1)
    sampling.draw(database, 3)

    lead.tag(job, 1, "missed-emotion", quote="xylophone factory", note=NOTE, needed="Calm")
    lead.tag(job, (), "glib", severity=3)
    lead.session.correct(job, job.turns[0], ["joy", "fear"], 1)
    lead.verdict(dog, 1, "fine")
    lead.session.undo()
    batch.remember_bookmark(database, "Lead", "filters", {"Jobs": {"text": "xylophone factory"}})
    problem = problems.save(database, problems.Problem(name="Cheers at fear", owner="Bots"))
    problems.group(database, problems.load_findings(database, Filter()), problem)


def _second_review(team):
    """The second reviewer's pack is left to be merged."""
    team.assign("First", "Second")
    with team.reviewing("First") as first:
        first.verdict(first.conversation("dog died"), 1, "fine")
    team.merge()
    with team.reviewing("First", team.folder / "at home.affreview") as first:
        first.tag(first.conversation(PRIVATE), 1, "dismissive", note=NOTE)
        first.verdict(first.conversation("dog died"), 1, "unsure")
    team.merge()
    lead = team.lead
    lead.settle(lead.conversation(PRIVATE), 1, "misread", {"missed-emotion": 2}, note=NOTE)

    with team.reviewing("Second", team.folder / "pack.affreview") as second:
        dog, book = second.conversation("dog died"), second.session.codebook
        added = replace(codebook.new_tag(book, "Affective fit"), name="brisk")
        second.session.save_codebook(book.with_tag(added))
        second.tag(dog, 1, "brisk", quote="to [email].", note="Too quick")
        second.session.correct(dog, dog.turns[0], ["sadness"], 0)
        second.rate(dog, "empathy", 1, turn_ids=[dog.turns[0].id], note="None shown")
        escalations.escalate(second.session, dog, dog.turns[0])
        second.rest_fine()


def _audit(team):
    database, lead = team.database, team.lead
    job = lead.conversation(PRIVATE)
    escalations.apply_rules(database)
    escalations.escalate(lead.session, job, job.turns[0])
    [raised] = escalations.load_inbox(database, job.key)
    escalations.change(lead.session, raised, Priority.URGENT, "Lead", raised.due)
    escalations.close(lead.session, raised, "fix-requested", NOTE)
    for question in rubric.load(database).questions:
        lead.rate(job, question.id, 2, note=NOTE)
    audit.sign_off(lead.session, audit.Audit.load(database, job.row), NOTE)


def _follow_up(team):
    """A detector looks for more of the fault in a later log, in which one reply is then edited."""
    database, lead = team.database, team.lead
    cheers = Detector(
        "cheers", phrases=("cheer up",), examples=("Congratulations!",), question="Does it cheer?"
    )
    detectors.save(database, cheers, is_new=True)
    [answered] = lead.conversation("dog died").turns
    lessons.store_answers(database, cheers, {answered.id: lessons.Answer(False, False)})
    for reply in "Well done!", "Well done you!":
        later = timed("exam", MARCH + timedelta(days=30), "I passed, and I am scared", reply)
        import_logs(database, [write_log(team.folder / "april.jsonl", later)], source="coach")
    scanning.scan(database)
    lead.assess(lead.conversation("I passed"), 1, "none")
    recurrences.refresh(database)


def _send_out(team):
    """A list of turns goes to a third reviewer, and the findings to a stand-in for Langfuse."""
    plan = ListPlan(["Third"], Filter(text="dog died"), MESSAGE)
    with cheap_keys():
        [written] = teamwork.assign(team.database, plan, team.folder, PASSPHRASE)
    team.packs["Third"] = written.file
    teamwork.open_pack(written.file, PASSPHRASE, team.folder / "list.affreview")
    with loopback(StandIn()) as url:
        server = Server(url, PUBLIC, SECRET)
        to_langfuse(team.database, ExportOptions("langfuse"), server, JobContext())


def _use_models(team):
    """The bot and the judge are scripts, and the learnt order is made up."""
    database = team.database
    personas.save(database, drawn := personas.drawn_from(database, "job"))
    with bot(lambda request: f"You said: {last(request)[-80:]}") as url:
        lab.start(database, Replay(model=url), JobContext())
        plan = Personas(model=url, personas=[drawn.id], turns=2, paced=(True,))
        lab.start(database, plan, JobContext())
    runs = store.list_runs(database)
    for pair in blind.uncompared(database, runs, "Lead"):
        blind.choose(database, pair, "Lead", blind.Side.A)
    with scripted_server(passing(lambda _: 0.6)) as url:
        lab.rate(database, runs[1:], url, JobContext())
        judging.Choice(url).read(database, judging.Budget())
    scanning.scan(database)
    job = conversations.find(database, "job")
    turn = job.row, job.turns[1].digest
    learnt.store_vectors(database, {turn: bytes(range(128)) * 9})
    learnt.store(database, [turn], [learnt.LearntScore(*turn, 0.5, True, [job.turns[0].digest])])
    learnt.store_outcome(database, asdict(Outcome(1, 1)))
