"""Replay: the history behind each confirmed finding, put to another version of the bot."""

from affreview.errors import LabError
from affreview.inference.judge.backend import Said
from affreview.inference.judge.bot import open_talker
from affreview.inference.judge.server_retrying import RetryPolicy
from affreview.jobs import JobContext
from affreview.lab import labels, prompts
from affreview.lab.plans_plans import Replay
from affreview.lab.running import BotRun, RunProgress
from affreview.records import Role
from affreview.workspace.database import Database


def run(database: Database, plan: Replay, job: JobContext) -> RunProgress:
    """Replay the confirmed findings. A later run replays only new ones."""
    turns = {turn.turn_id: turn for turn in labels.at_fault(database)}
    if not turns:
        raise LabError("There is nothing to replay. Tag a reply in the logs first.")
    with open_talker(plan.model, RetryPolicy(plan.timeout, job)) as bot:
        running = BotRun(database, plan, [bot], turns, job)

        def replay(item: str) -> None:
            turn = turns[item]
            moment = prompts.moment(database, turn.row, turn.turn, masked=plan.masked)
            history = [Said(message.role.value, message.text) for message in moment.history]
            # The bot is sent a human agent's messages as its own. The stored copy keeps the agent's
            # role.
            sent = [Said("assistant", s.text) if s.role == Role.AGENT else s for s in history]
            reply = running.reply(sent, item, moment.system)
            running.keep(item, [*history, reply], {}, turn.key)

        return running.make(replay)
