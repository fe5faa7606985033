"""Seeds derived from names, so that a resumed run makes the same draws as an unbroken one."""

import hashlib
import json
from collections.abc import Iterable


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def seed_of(*parts: object) -> int:
    """Derive a seed that fits in the signed 32 bits that some servers allow."""
    return int(fingerprint(*parts), 16) % 2**31


def shuffled(names: Iterable[str], seed: object) -> list[str]:
    """Shuffle names in a way that keeps their order when another name is added."""
    return sorted(names, key=lambda name: fingerprint(seed, name))
