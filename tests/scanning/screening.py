"""Short ways to write a conversation, and to see what a scan would say about it."""

from affreview.records import Message, Role, Turn


def conversation(*turns):
    """Each turn is a list of (role, text[, metadata]), or the user's text and then the bot's."""
    built = []
    for number, turn in enumerate(turns, start=1):
        said = turn if isinstance(turn, list) else zip(("user", "assistant"), turn, strict=False)
        messages = [
            Message(f"{number}.{i}", Role(role), text, metadata=dict(*metadata))
            for i, (role, text, *metadata) in enumerate(said)
        ]
        built.append(Turn(str(number), number, messages))
    return built


def quotes(turns, spans):
    text_of = {message.id: message.text for turn in turns for message in turn.messages}
    return [text_of[span.message_id][span.start : span.end] for span in spans]


def reason(assessment, signal):
    [found] = [reason for reason in assessment.reasons if reason.signal == signal]
    return found


def signals(assessment):
    return [reason.signal for reason in assessment.reasons]
