"""Computes the rows of `turns` for a whole batch of messages at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from affreview.records import SPEAKERS

_PREVIEW_LENGTH = 140
_SPACING = r"[\x00-\x1f\x{85}\x{2028}\x{2029}]\s*| \s+"  # all but the single space
_NEVER = np.iinfo(np.int64).max


def turn_columns(messages: pa.Table, turn_ids: Mapping[tuple[int, int], str]) -> list[Any]:
    """Return the columns of `turns`. A turn's id is in `turn_ids`, or is its first message's."""
    is_spoken = pc.is_in(messages["role"], pa.array(SPEAKERS))
    spoken = messages.filter(pc.and_not(is_spoken, messages["superseded"]))
    if not len(spoken):
        return []
    rows, numbers = (spoken[name].to_numpy() for name in ("conversation", "turn"))
    starts = _starts(rows, numbers)
    rows, numbers, ids = rows[starts], numbers[starts], spoken["id"].take(starts)
    if turn_ids:
        places = zip(rows.tolist(), numbers.tolist(), strict=True)
        ids = list(map(turn_ids.get, places, ids.to_pylist()))
    times = _times(messages, spoken, starts, rows)
    return [rows, numbers, ids, _digests(spoken, starts), times, _previews(spoken, starts)]


def _starts(*columns: np.ndarray) -> np.ndarray:
    """Return the index at which each run of equal values begins."""
    return np.flatnonzero(np.any([np.diff(column, prepend=-1) for column in columns], axis=0))


def _digests(spoken: pa.Table, starts: np.ndarray) -> np.ndarray:
    """Compute each turn's digest by XOR of its message ids, which are hashes already."""
    ids = bytes.fromhex("".join(spoken["id"].to_pylist()))
    hashes = np.ndarray(len(spoken), "<i8", ids, strides=len(ids) // len(spoken))
    return np.bitwise_xor.reduceat(hashes, starts)


def _times(messages: pa.Table, spoken: pa.Table, starts: np.ndarray, rows: np.ndarray) -> pa.Array:
    """Return each turn's earliest time, else the previous turn's, else the conversation's."""

    def earliest(table: pa.Table, runs: np.ndarray) -> np.ndarray:
        times = table["time"].cast(pa.int64()).fill_null(_NEVER).to_numpy()
        return np.minimum.reduceat(times, runs)

    times, first_turns = earliest(spoken, starts), _starts(rows)
    all_rows = messages["conversation"].to_numpy()
    openings = _starts(all_rows)
    began = earliest(messages, openings)[np.isin(all_rows[openings], rows)]
    times[first_turns] = np.where(times[first_turns] == _NEVER, began, times[first_turns])
    is_settled = times != _NEVER
    is_settled[first_turns] = True
    times = times[np.flatnonzero(is_settled)[is_settled.cumsum() - 1]]
    return pa.array(times, pa.timestamp("us"), mask=times == _NEVER)


def _previews(spoken: pa.Table, starts: np.ndarray) -> pa.Array:
    """Return a one-line preview of what each turn's first speaker says in it."""
    roles = spoken["role"].combine_chunks().dictionary_encode().indices.to_numpy()
    is_opener = roles == np.repeat(roles[starts], np.diff(starts, append=len(roles)))
    texts = pc.utf8_slice_codeunits(spoken["text"].filter(is_opener), 0, _PREVIEW_LENGTH)
    offsets = np.append(is_opener.cumsum()[starts] - 1, len(texts))
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, texts.combine_chunks()), " ")
    line = pc.utf8_trim_whitespace(pc.replace_substring_regex(joined, _SPACING, " "))
    return pc.utf8_slice_codeunits(line, 0, _PREVIEW_LENGTH)
