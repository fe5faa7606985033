"""What makes a conversation the same one again, and how a later copy of it is folded in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import dropwhile

from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Message, Role

History = list[Message]
"""The revisions of one message, oldest first."""

_PLEASANTRY_LENGTH = 20  # an opening message shorter than this could be anyone's


def _hash(parts: Iterable[object], size: int) -> bytes:
    return blake2b("\x1f".join(map(str, parts)).encode(), digest_size=size).digest()


def digest(*parts: object) -> int:
    return int.from_bytes(_hash(parts, 8), signed=True)


def name(*parts: object) -> str:
    return _hash(parts, 10).hex()


def _content(message: LoggedMessage | Message) -> str:
    # A log that has been through Windows has other line ends and the same words.
    return message.role + ":" + message.text.replace("\r\n", "\n")


def trails(messages: Sequence[LoggedMessage | Message]) -> list[int]:
    """A hash of each opening stretch. The starting minute tells apart strangers who open alike."""
    start = next((message.time for message in messages if message.time), None)
    trail = int(start.timestamp() // 60) if start else 0
    return [trail := digest(trail, _content(message)) for message in messages]


def identity_of(source: str, conversation: LoggedConversation) -> int:
    """From the source's id, or else from the opening exchange."""
    if conversation.source_id is not None:
        return digest(source, "id", conversation.source_id)
    opening = []
    for role in (Role.USER, Role.ASSISTANT):
        opening += [_content(m) for m in conversation.messages if m.role is role][:1]
    return digest(source, "opening", *opening)


def is_copy(stored: Sequence[History], logged: Sequence[LoggedMessage]) -> bool:
    """Whether messages under a known id are that conversation again, or a stranger's."""
    ours = [history[-1] for history in stored]
    stamped = {(_content(m), m.source_id, m.time) for m in ours if m.role is Role.USER and m.time}
    if any((_content(m), m.source_id, m.time) in stamped for m in logged):
        return True

    theirs = list(zip(logged, _as_last_revised(stored, logged), strict=True))
    old = [(m, _content(m)) for m in ours if m.role in SPEAKERS]
    new = [(m, content) for m, content in theirs if m.role in SPEAKERS]
    if all(a == b for (_, a), (_, b) in zip(old, new, strict=False)):
        return True

    telling = _past_pleasantries(old), _past_pleasantries(new)
    old_words, new_words = telling if all(telling) else ([c for _, c in old], [c for _, c in new])
    shared = Counter(old_words) & Counter(new_words)
    half = min(len(old_words), len(new_words)) / 2
    # Bots repeat themselves to strangers, so an exact half counts only with the user's words in it.
    same_user = any(content.startswith(Role.USER) for content in shared)
    return shared.total() > half or (shared.total() == half and same_user)


def _past_pleasantries(said: Sequence[tuple[LoggedMessage | Message, str]]) -> list[str]:
    rest = dropwhile(
        lambda pair: pair[0].role is not Role.USER or len(pair[0].text) < _PLEASANTRY_LENGTH, said
    )
    return [content for _, content in rest]


def _as_last_revised(stored: Sequence[History], logged: Sequence[LoggedMessage]) -> list[str]:
    """The logged contents, with any outdated wording read as the current one."""
    latest = {_content(old): _content(history[-1]) for history in stored for old in history[:-1]}
    for history in stored:
        latest.pop(_content(history[-1]), None)
    return [latest.get(content, content) for content in map(_content, logged)]


def merge(key: str, stored: Sequence[History], logged: Sequence[LoggedMessage]) -> list[History]:
    """The stored messages with all that the log adds or edits. Nothing is ever dropped."""
    taken = {message.id for history in stored for message in history}
    repeats: Counter[str] = Counter()

    def adopt(message: LoggedMessage, revision: int = 0) -> Message:
        content = _content(message)
        while (new_id := name(key, repeats[content], content)) in taken:
            repeats[content] += 1
        taken.add(new_id)
        role, text, time = message.role, message.text, message.time
        return Message(new_id, role, text, time, message.source_id, message.metadata, revision)

    if not stored:
        return [[adopt(message)] for message in logged]

    old = [_content(history[-1]) for history in stored]
    new = _as_last_revised(stored, logged)
    same = 0
    while same < min(len(old), len(new)) and old[same] == new[same]:
        same += 1

    merged, stored, logged = list(stored[:same]), stored[same:], logged[same:]
    matcher = SequenceMatcher(None, old[same:], new[same:], autojunk=False)
    known = set(old)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        block = list(stored[old_start:old_end])
        cursor = 0
        for index in range(new_start, new_end) if change != "equal" else ():
            message = logged[index]
            edited = next((i for i in range(cursor, len(block)) if _edits(block[i], message)), None)
            if edited is not None:
                history = block[edited]
                if all(_content(message) != _content(earlier) for earlier in history):
                    block[edited] = [*history, adopt(message, len(history))]
                cursor = edited + 1
            elif not (message.role is Role.SYSTEM and new[same + index] in known):
                block.append([adopt(message)])
                cursor = len(block)
        merged += block
    return merged


def _edits(history: History, message: LoggedMessage) -> bool:
    """Whether a message stands where another stood, and nothing says that they are two."""
    old = history[-1]
    if old.role is not message.role:
        return False
    if old.source_id and message.source_id:
        return old.source_id == message.source_id
    return not (old.time and message.time) or old.time == message.time
