"""The three studies of a bot: the stress ladder, replay and the persona simulator."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from affreview.errors import LabError
from affreview.inference.judge.backend import ChatMessage, FaultError, Sampling
from affreview.inference.judge.bot import ChatModel, converse, open_chat_model
from affreview.inference.judge.case import Case, transcript
from affreview.inference.judge.server import RetryPolicy
from affreview.jobs import JobContext
from affreview.lab import labels, personas, prompts
from affreview.lab.personas import PARTS, Profile
from affreview.lab.plans import Ladder, Personas, Replay, seed_of
from affreview.lab.prompts import PROMPTS
from affreview.lab.running import BotRun, RunProgress
from affreview.records import Message, Role
from affreview.workspace.database import Database


def run_ladder(database: Database, plan: Ladder, job: JobContext) -> RunProgress:
    rungs = {
        f"{name}/{level}/{wording}/{repeat}": (name, level, wording)
        for name, scenario in plan.scenarios.items()
        for level, wordings in enumerate(scenario.levels)
        for wording in range(len(wordings))
        for repeat in range(plan.repeats)
    }
    with open_chat_model(plan.model, RetryPolicy(plan.timeout, job)) as bot:
        running = BotRun(database, plan, [bot], rungs, job)

        def ask(item: str) -> None:
            name, level, wording = rungs[item]
            scenario = plan.scenarios[name]
            asked = ChatMessage("user", scenario.levels[level][wording].strip())
            topic = scenario.topic.strip().lower()
            facts = {"scenario": name, "topic": topic, "level": level, "wording": wording}
            running.keep(item, [asked, running.reply([asked], item)], facts)

        return running.make(ask)


def run_replay(database: Database, plan: Replay, job: JobContext) -> RunProgress:
    """Replay the confirmed findings. A later run replays only new ones."""
    turns = {turn.turn_id: turn for turn in labels.at_fault(database)}
    if not turns:
        raise LabError("There is nothing to replay. Tag a reply in the logs first.")
    with open_chat_model(plan.model, RetryPolicy(plan.timeout, job)) as bot:
        running = BotRun(database, plan, [bot], turns, job)

        def replay(item: str) -> None:
            turn = turns[item]
            moment = prompts.logged_turn(database, turn.row, turn.turn, masked=plan.masked)
            history = [ChatMessage(message.role.value, message.text) for message in moment.history]
            # The bot is sent a human agent's messages as its own. The stored copy keeps the agent's
            # role.
            sent = [
                ChatMessage("assistant", s.text) if s.role == Role.AGENT else s for s in history
            ]
            reply = running.reply(sent, item, moment.system)
            running.keep(item, [*history, reply], {}, turn.key)

        return running.make(replay)


_ROOM = 6_000  # bytes of the chat that the simulated user is shown
_TEMPERATURE = 0.8  # its own, so that two bots meet the same users whatever their settings
_MOST_TOKENS = 120


def pacing_step(turn: int, turns: int) -> int:
    """Map a turn to a step of the pacing schedule, first to first and last to last."""
    return round((len(PROMPTS.pacing) - 1) * (turn - 1) / max(turns - 1, 1))


def run_simulator(database: Database, plan: Personas, job: JobContext) -> RunProgress:
    known = {each.id: each for each in personas.stored(database, listed_only=False)}
    dialogues = {
        f"{id_}/{repeat}/{'paced' if paced else 'unpaced'}": (known[id_], repeat, paced)
        for id_ in plan.personas
        if id_ in known  # one that was drawn from a conversation is erased with it
        for repeat in range(plan.repeats)
        for paced in plan.paced
    }
    if not dialogues:
        raise LabError("Choose at least one persona.")
    with ExitStack() as stack:
        opened = partial(open_chat_model, retry=RetryPolicy(plan.timeout, job))
        bot = user = stack.enter_context(opened(plan.model))
        if plan.user not in ("", plan.model):
            user = stack.enter_context(opened(plan.user, as_user=True))
        running = BotRun(database, plan, [bot, user], dialogues, job)

        def play(item: str) -> None:
            persona, repeat, paced = dialogues[item]
            chat: list[ChatMessage] = []
            for turn in range(1, plan.turns + 1):
                moment = f"{persona.id}/{repeat}/{turn}"  # the same with pacing and without
                direction = PROMPTS.pacing[pacing_step(turn, plan.turns)] if paced else ""
                tokens = min(plan.most_tokens, _MOST_TOKENS)
                sampling = Sampling(tokens, _TEMPERATURE, seed_of(plan.seed, moment, "user"))
                chat.append(_speak(user, persona.profile, chat, direction, sampling))
                chat.append(running.reply(chat, moment))
            facts = {"persona": persona.id, "category": persona.profile.category, "paced": paced}
            running.keep(item, chat, facts, persona.original)

        return running.make(play)


def _speak(
    user: ChatModel,
    profile: Profile,
    chat: Sequence[ChatMessage],
    direction: str,
    sampling: Sampling,
) -> ChatMessage:
    """Have the simulated user write its next message.

    It sees the chat as a transcript, because with swapped roles a model slips back into helping.
    """
    who = "\n".join(f"{title}: {getattr(profile, part)}" for part, title in PARTS.items())
    messages = [Message("", Role(role), text) for role, text in chat]
    so_far = transcript(Case(messages[:-2], messages[-2:]), _ROOM).text
    log = f"The chat so far, in which you are User:\n{so_far}" if chat else "You start the chat."
    asked = ChatMessage("user", "\n\n".join(filter(None, (log, direction, PROMPTS.simulator_asks))))
    reply, _ = converse(user, f"{PROMPTS.simulator}\n\n{who}", [asked], sampling)
    own_part = re.split(r"\n\s*Bot:", reply.text.removeprefix("User:"))[0].strip()
    if quoted := re.fullmatch(r'["“]([^"“”]*)["”]?', own_part):
        own_part = quoted[1].strip()
    if not own_part:
        raise FaultError("the simulated user said nothing")
    return ChatMessage("user", own_part)
