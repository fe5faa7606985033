"""Short ways to make what a judge reads."""

from affreview.inference.judge.case import Case, TagQuestion
from affreview.records import Message, Role

TAGS = [TagQuestion("rude", "Rude", "Is it rude?"), TagQuestion("long", "Long", "Is it long?")]


def case(*said):
    """Texts alternate between user and bot, and have their index as id. The last turn is read."""
    roles = (Role.USER, Role.ASSISTANT)
    messages = [Message(str(at), roles[at % 2], text) for at, text in enumerate(said)]
    last = (len(said) - 1) // 2 * 2
    return Case(messages[:last], messages[last:])
