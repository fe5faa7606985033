from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.masking.masker import Masker
from affreview.records import Conversation, Message, Role

SAID = [
    "My name is Zéphrine Will. Order 48213 is late.",
    "my sister precious says that her password is sunshine",
    "Write to ann.okafor77@example.com or @moonbeam, or ring 020 7946 0958",
    "Nothing is personal here, and people are just tired.",
]
WORDS = [
    "zephrine",
    "Will,",
    "48213",
    "precious",
    "sunshine",
    "okafor",
    "moonbeam",
    "0958",
    "Brown",
    "u-7781",
    "the",
    "tired",
    "is",
]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join))
def test_skipping_messages_masks_typed_text_as_the_whole_conversation_would(typed):
    messages = [Message(str(n), Role.USER, text) for n, text in enumerate(SAID)]
    metadata = {"user_name": "Al Brown", "user_id": "u-7781"}
    conversation, masker = Conversation(1, "key", "logs", "a", metadata, messages, []), Masker(b"")
    slowly = masker.text(masker.within(conversation).text(typed))
    assert masker.typed_about([conversation], typed) == [slowly]
