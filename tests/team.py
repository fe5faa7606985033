"""Playing a lead and their reviewers, through the same files that they would send each other.

team = Team(database, tmp_path).assign("Ana", "Ben", overlap=100)
with team.reviewing("Ana") as ana:
    ana.tag(ana.conversation("I got the job"), 1, "missed-emotion")
    ana.rest_fine()
team.merge("Ana")
team.lead.settle(team.lead.conversation("I got the job"), 1, "fine")
"""

from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from unittest.mock import patch

from affreview.records import RiskKind, RiskLevel, Span, Verdict
from affreview.safety import rubric
from affreview.teamwork import adjudication
from affreview.teamwork import service as teamwork
from affreview.teamwork.packs import contents, merging
from affreview.teamwork.packs.assigning import Plan
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession

PASSPHRASE = "four unrelated words here"


def cheap_keys():
    """A pack says how hard its key is to derive, so tests need not wait for the real cost."""
    return patch.object(contents, "COST", 10)


class Person:
    """Someone at work in a workspace. Turns are given by their numbers."""

    def __init__(self, database, name, *, blind=False):
        self.database = database
        self.session = ReviewSession(database, name, flags_visible=not blind)

    @property
    def conversations(self):
        rows = self.database.rows("SELECT conversation FROM conversations")
        return conversations.load(self.database, [row for (row,) in rows])

    def conversation(self, words):
        """The one in which these words are said, since a pack has other ids."""
        [found] = [c for c in self.conversations if any(words in m.text for m in c.messages)]
        return found

    def verdict(self, conversation, turn, verdict, degradation=None):
        given = conversation.turn(turn), Verdict(verdict), degradation
        self.session.give_verdict(conversation, *given)

    def assess(self, conversation, turn, level, kind=None):
        given = conversation.turn(turn), RiskLevel(level), kind and RiskKind(kind)
        return self.session.assess_risk(conversation, *given)

    def tag(self, conversation, turns, name, *, quote=None, **details):
        """`turns` is a number, a first and a last, or () for the whole conversation."""
        run = [conversation.turn(n) for n in ([turns] if isinstance(turns, int) else turns)]
        spans = [
            Span(m.id, at, at + len(quote))
            for m in conversation.messages
            if quote and (at := m.text.find(quote)) >= 0
        ]
        draft = self.session.draft(conversation, self.session.codebook.named(name), run, spans[:1])
        finding = replace(draft, **details)
        self.session.save_finding(conversation, finding)
        return finding

    def rate(self, conversation, question_id, score, **details):
        [question] = [q for q in rubric.load(self.database).questions if q.id == question_id]
        rubric.rate(self.session, conversation, question, score, **details)

    def rest_fine(self):
        for each in self.conversations:
            self.session.mark_rest_fine(each, each.turns[0])

    def case(self, conversation, turn):
        return adjudication.on_turn(self.session, conversation, conversation.turn(turn))

    def settle(self, conversation, turn, verdict, tags=None, **details):
        """`tags` has the severity of each that applies, by its name."""
        ids = {self.session.codebook.named(name).id: harm for name, harm in (tags or {}).items()}
        case = self.case(conversation, turn)
        adjudication.settle(self.session, case, verdict=Verdict(verdict), tags=ids, **details)


class Team:
    def __init__(self, database, folder, lead="Lead"):
        self.database, self.folder, self._lead = database, folder, lead
        self.packs = {}  # by reviewer
        self.returns = {}  # each reviewer's latest
        self._numbers = count(1)

    @property
    def lead(self):
        return Person(self.database, self._lead)

    def assign(self, *reviewers, overlap=100, **plan):
        with cheap_keys():
            planned = Plan(reviewers, overlap=overlap, **plan)
            written = teamwork.assign(self.database, planned, self.folder, PASSPHRASE)
        self.packs |= {each.reviewer: each.file for each in written}
        return self

    @contextmanager
    def reviewing(self, name, workspace=None):
        """Open the reviewer's pack or resume it, and send it back at the end."""
        opened = teamwork.open_pack(self.packs[name], PASSPHRASE, workspace)
        with Database(opened.workspace) as database, cheap_keys():
            yield Person(database, name, blind=True)
            self.returns[name] = self.folder / f"return {next(self._numbers)}.affpack"
            teamwork.send_back(database, self.returns[name], PASSPHRASE)

    def merge(self, *names):
        """The latest returns of these reviewers, or of all."""
        files = [self.returns[name] for name in names or self.returns]
        return [merging.merge(self.database, file, PASSPHRASE) for file in files]
