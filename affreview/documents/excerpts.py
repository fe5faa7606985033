"""Shortens a message for quoting, by leaving out whole sentences."""

import re
from collections.abc import Sequence

_GAP = "[…]"
_LONGEST_SENTENCE = 900  # characters; text that runs on without a stop has to be cut somewhere
_PART = re.compile(
    r"""(?s:```.*?```)                        # a block of code
      | (?:\|.*\n[ \t]*)*\|.*                 # a table
      | (?=\S)(?:\d+\.[ ])?                   # a sentence, with its number in a list
        (?:\*\*[^*\n]+\*\* | .)+?
        (?: (?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\.\w)[.!?…]+["”’)]*(?=[ ]+[^a-z ])
            (?![^(\n]{0,200}\))               # it does not end inside brackets
          | [。！？] | $)""",
    re.VERBOSE | re.MULTILINE,
)


def excerpt(text: str, length: int, marked: Sequence[str] = ()) -> str:
    """Keep about `length` characters of whole sentences.

    Sentences with any of the `marked` words always stay, and so does the last, since people often
    come to the point there. The rest of the room goes to the opening.
    """
    if len(text) <= length or not (parts := [part.span() for part in _PART.finditer(text)]):
        return text
    quotes = [(at, at + len(words)) for words in marked if words and (at := text.find(words)) >= 0]
    kept = {part for part in parts if any(a < part[1] and part[0] < b for a, b in quotes)}
    kept.add(parts[-1])
    room = length - sum(end - start for start, end in kept)
    for start, end in (part for part in parts if part not in kept):
        room -= end - start
        if room < 0 and start > parts[0][0]:
            break
        kept.add((start, end))

    said, previous_end = "", 0
    for start, end in sorted(kept):
        space = text[previous_end:start]
        if space.strip():
            space = f"\n\n{_GAP}\n\n" if "\n" in space else f" {_GAP} "
        said += space + _cut_if_endless(text[start:end])
        previous_end = end
    return said


def _cut_if_endless(sentence: str) -> str:
    if len(sentence) <= _LONGEST_SENTENCE:
        return sentence
    head, tail = sentence[: _LONGEST_SENTENCE // 3], sentence[-_LONGEST_SENTENCE // 6 :]
    return f"{head.rpartition(' ')[0] or head} {_GAP} {tail.partition(' ')[2] or tail}"
