import pytest

from affreview.review.session import ReviewSession
from affreview.workspace import conversations
from tests.support import chat, take


@pytest.fixture
def conversation(database):
    take(database, chat("a", "I 😀 am glad and sad", "Great!", "No", "Sorry", "Bye", "Bye now"))
    return conversations.find(database, "a")


@pytest.fixture
def session(database):
    return ReviewSession(database, "qa", flags_visible=True)


@pytest.fixture
def add(session, conversation):
    """Save a finding on some turns, by their numbers."""

    def add(name, *numbers, spans=()):
        turns = [conversation.turn(number) for number in numbers]
        finding = session.draft(conversation, session.codebook.named(name), turns, spans)
        session.save_finding(conversation, finding)
        return finding

    return add
