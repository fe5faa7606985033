"""Chance that depends on names alone, so that a resumed run draws what a whole one would."""

import hashlib
import json
from collections.abc import Iterable


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def seed_of(*parts: object) -> int:
    """It fits in the signed 32 bits that some servers allow."""
    return int(fingerprint(*parts), 16) % 2**31


def shuffled(names: Iterable[str], seed: object) -> list[str]:
    """Adding a name leaves the others in the same order."""
    return sorted(names, key=lambda name: fingerprint(seed, name))
