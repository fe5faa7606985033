"""A pack as a file: a plain header, the encrypted content and a checksum."""

import hashlib
import secrets
import struct
import unicodedata
import zlib
from enum import IntEnum
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from affreview.teamwork.packs import PackError, PassphraseError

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
