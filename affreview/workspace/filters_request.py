"""What an export is asked to cover."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from affreview.workspace.filters import Filter

if TYPE_CHECKING:
    from affreview.masking.masker import Masker


@dataclass(frozen=True, slots=True)
class Request:
    filter: Filter
    words: str  # the filter, as a reader is told of it
    masker: Masker  # all words and ids of the logs and the reviewers' notes go through it
    conversation: str | None = None  # its id or key, for an export that is about one
    signed_by: str | None = None
