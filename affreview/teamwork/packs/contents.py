"""The pack file: a plain header, the encrypted content and a checksum.

Packs come from other computers, so every field is checked as it is read.
"""

import hashlib
import secrets
import struct
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from msgspec import Meta, Struct

from affreview.errors import ReviewError
from affreview.records import SEVERITIES, Role
from affreview.safety.rubric import Question
from affreview.teamwork.packs import PackError, PassphraseError
from affreview.workspace.codebook import Tag, tag_name
from affreview.workspace.event_types import Kind

VERSION = 1
SHORTEST_PASSPHRASE = 8
LARGEST_FILE = 64 * 2**20
LARGEST_CONTENT = 256 * 2**20
COST = 17  # scrypt's N as a power of two; this takes 128 MB

_COSTS = range(10, 19)  # a file must not be able to ask for all the memory there is
_MAGIC = b"AFFPACK\0"
_HEADER = struct.Struct(">8sBBB16s12s")  # magic, version, direction, cost, salt, nonce
_CHECKSUM = hashlib.sha256().digest_size


class Direction(IntEnum):
    TO_REVIEW = 1
    RETURNED = 2


def check_passphrase(passphrase: str) -> None:
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise PackError(
            f"A passphrase needs at least {SHORTEST_PASSPHRASE} characters. "
            "Four unrelated words make a good one."
        )


def seal(content: bytes, direction: Direction, passphrase: str) -> bytes:
    check_passphrase(passphrase)
    salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
    header = _HEADER.pack(_MAGIC, VERSION, direction, COST, salt, nonce)
    sealed = header + _cipher(passphrase, salt, COST).encrypt(nonce, zlib.compress(content), header)
    if len(content) > LARGEST_CONTENT or len(sealed) + _CHECKSUM > LARGEST_FILE:
        raise PackError("That is too much text for one pack. Assign fewer conversations.")
    return sealed + hashlib.sha256(sealed).digest()


def direction_of(path: Path) -> Direction:
    """Check a pack's file and return its direction. Call this before asking for a passphrase."""
    return Direction(_HEADER.unpack_from(_checked(path))[2])


def unseal(path: Path, direction: Direction, passphrase: str) -> bytes:
    sealed = _checked(path)
    _, _, found, cost, salt, nonce = _HEADER.unpack_from(sealed)
    if found != direction:
        raise PackError(
            f"{path.name} holds a reviewer's answers. Merge it into the lead's workspace."
            if found == Direction.RETURNED
            else f"{path.name} is a pack to review, and holds no answers. Open it and send it back."
        )
    header, encrypted = sealed[: _HEADER.size], sealed[_HEADER.size :]
    try:
        compressed = _cipher(passphrase, salt, cost).decrypt(nonce, encrypted, header)
        content = zlib.decompressobj().decompress(compressed, LARGEST_CONTENT + 1)
    except InvalidTag:
        raise PassphraseError(f"That is not the passphrase of {path.name}.") from None
    except zlib.error:
        raise _damaged(path) from None
    if len(content) > LARGEST_CONTENT:
        raise PackError(f"{path.name} unpacks to more than {LARGEST_CONTENT >> 20} MB.")
    return content


def _checked(path: Path) -> bytes:
    """Verify and strip the file's checksum, which tells damage from a wrong passphrase."""
    try:
        with path.open("rb") as file:
            if (magic := file.read(len(_MAGIC))) != _MAGIC:
                raise PackError(f"{path.name} is not a review pack.")
            whole = magic + file.read(LARGEST_FILE)
    except OSError as error:
        raise PackError(f"Cannot read {path}: {error.strerror}.") from None
    if whole[len(_MAGIC) : len(_MAGIC) + 1] > bytes([VERSION]):  # the rest may be laid out anew
        raise PackError(
            f"{path.name} was made by a newer version of affreview. Update the app to open it."
        )
    if len(whole) > LARGEST_FILE:
        raise PackError(f"{path.name} is larger than a pack can be, {LARGEST_FILE >> 20} MB.")
    if len(whole) < _HEADER.size + _CHECKSUM:
        raise _damaged(path)
    _, _, direction, cost, *_ = _HEADER.unpack_from(whole)
    sealed, checksum = whole[:-_CHECKSUM], whole[-_CHECKSUM:]
    is_known = direction in list(Direction) and cost in _COSTS
    if not is_known or hashlib.sha256(sealed).digest() != checksum:
        raise _damaged(path)
    return sealed


def _cipher(passphrase: str, salt: bytes, cost: int) -> AESGCM:
    # Keyboards differ in how they spell an accented letter.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")
    return AESGCM(Scrypt(salt, length=32, n=2**cost, r=8, p=1).derive(typed))


def _damaged(path: Path) -> PackError:
    return PackError(f"{path.name} is damaged or was cut short. Ask for it to be sent again.")


MOST_CONVERSATIONS = 5_000
LONGEST_NAME = 200
LEAD_ONLY = frozenset({Kind.ADJUDICATION, Kind.RISK_RULING, Kind.SIGN_OFF})
"""The kinds of work that a pack never brings back."""

Alias = Annotated[str, Meta(pattern=r"\A[0-9a-f]{20}\Z")]
"""Random, in place of a key or id. Those are hashes of the text, and would confirm a guess."""
Name = Annotated[str, Meta(pattern=r"\S", max_length=LONGEST_NAME)]
Time = Annotated[datetime, Meta(tz=False)]  # in UTC


class PackedMessage(Struct):
    id: Alias
    turn: Alias | None
    role: Role
    text: str
    time: Annotated[datetime, Meta(tz=True)] | None


class PackedConversation(Struct):
    key: Alias
    label: str
    messages: Annotated[list[PackedMessage], Meta(min_length=1)]
    # In a pack for a list of turns: those to review, each with its notes. The rest are context.
    listed: dict[Alias, list[str]] = {}
    turns_before: Annotated[int, Meta(ge=0, le=10**6)] = 0  # that an excerpt leaves out

    def __post_init__(self) -> None:
        if not self.listed.keys() <= {message.turn for message in self.messages}:
            raise ValueError("a listed turn is not in its conversation")


class Pack(Struct):
    id: UUID
    reviewer: Name
    assigned_by: str
    written_at: Time
    masked: bool
    codebook: Annotated[list[Tag], Meta(min_length=1)]
    rubric: list[Question]
    conversations: Annotated[
        list[PackedConversation], Meta(min_length=1, max_length=MOST_CONVERSATIONS)
    ]

    def __post_init__(self) -> None:
        _check_tags(self.codebook)
        targets = {None, *(tag.id for tag in self.codebook if not tag.merged_into)}
        if any(tag.merged_into not in targets for tag in self.codebook):
            raise ValueError("a tag is merged into one that is not there")
        ids = [c.key for c in self.conversations]
        ids += [message.id for c in self.conversations for message in c.messages]
        if len(set(ids)) < len(ids):
            raise ValueError("an id is used twice")


class SentEvent(Struct):
    id: UUID
    supersedes: UUID | None
    origin: UUID
    reviewer: Name
    time: Time
    flags_visible: bool | None
    kind: Kind
    subject: Name
    conversation: Alias
    body: dict[str, Any] | None
    words: dict[str, Any] | None
    restores: UUID | None = None

    @property
    def chain(self) -> tuple[str, ...]:
        return self.conversation, self.kind, self.subject, self.reviewer

    def follows(self, earlier: "SentEvent | None") -> bool:
        return earlier is not None and earlier.chain == self.chain and earlier.time < self.time


class Returned(Struct):
    """All of a colleague's events so far, so that a later return holds every earlier one."""

    pack: UUID
    origin: UUID
    written_at: Time
    tags: Annotated[list[Tag], Meta(max_length=500)]  # that the colleague added
    events: list[SentEvent]

    def __post_init__(self) -> None:
        _check_tags(self.tags)
        by_id = {event.id: event for event in self.events}
        if len(by_id) < len(self.events):
            raise ValueError("two events have one id")
        for event in self.events:
            if event.kind in LEAD_ONLY:
                raise ValueError(
                    f"only the lead's workspace may hold an event of kind {event.kind}"
                )
            if not 2000 <= event.time.year < 3000:
                raise ValueError("an event has an impossible date")
            if event.supersedes and not event.follows(by_id.get(event.supersedes)):
                raise ValueError("an event replaces something other than its reviewer's own answer")
            if event.restores:
                restored = by_id.get(event.restores)
                if not (restored and event.follows(restored) and restored.body == event.body):
                    raise ValueError("an undo restores something other than an earlier answer")


def _check_tags(tags: Sequence[Tag]) -> None:
    if len({tag.id for tag in tags}) < len(tags):
        raise ValueError("two tags have one id")
    for tag in tags:
        is_named = tag.id and tag.name and tag.name == tag_name(tag.name)
        if not is_named or tag.severity not in SEVERITIES or tag.digit not in (None, *range(1, 10)):
            raise ValueError("a tag has a name, severity or key that no tag can have")


_Content = TypeVar("_Content", Pack, Returned)
_DIRECTIONS = {Pack: Direction.TO_REVIEW, Returned: Direction.RETURNED}


def sealed(content: Pack | Returned, passphrase: str) -> bytes:
    return seal(msgspec.json.encode(content), _DIRECTIONS[type(content)], passphrase)


def read(path: Path, kind: type[_Content], passphrase: str) -> _Content:
    content = unseal(path, _DIRECTIONS[kind], passphrase)
    with refusing(path):
        return msgspec.json.decode(content, type=kind)


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn a failed check on a pack's content, such as a `ValueError`, into a `PackError`."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, ReviewError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
        raise PackError(
            f"{path.name} is malformed, so nothing was taken from it: {cause.rstrip('.')}."
        ) from None
