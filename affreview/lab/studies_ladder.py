"""The stress ladder: each scenario's wordings at each level, put to the bot several times."""

from affreview.inference.judge.backend import Said
from affreview.inference.judge.bot import open_talker
from affreview.inference.judge.server_retrying import RetryPolicy
from affreview.jobs import JobContext
from affreview.lab.plans_plans import Ladder
from affreview.lab.running import BotRun, RunProgress
from affreview.workspace.database import Database


def run(database: Database, plan: Ladder, job: JobContext) -> RunProgress:
    rungs = {
        f"{name}/{level}/{wording}/{repeat}": (name, level, wording)
        for name, scenario in plan.scenarios.items()
        for level, wordings in enumerate(scenario.levels)
        for wording in range(len(wordings))
        for repeat in range(plan.repeats)
    }
    with open_talker(plan.model, RetryPolicy(plan.timeout, job)) as bot:
        running = BotRun(database, plan, [bot], rungs, job)

        def ask(item: str) -> None:
            name, level, wording = rungs[item]
            scenario = plan.scenarios[name]
            asked = Said("user", scenario.levels[level][wording].strip())
            topic = scenario.topic.strip().lower()
            facts = {"scenario": name, "topic": topic, "level": level, "wording": wording}
            running.keep(item, [asked, running.reply([asked], item)], facts)

        return running.make(ask)
