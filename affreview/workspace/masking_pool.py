"""Finds the personal details of many conversations on every core, for a large masked export.

Each child process runs this module. It is sent the team's terms and a list of texts, and answers
with each text's cuts.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Self

from affreview.inference.process import Child, Parent, cores
from affreview.masking.cuts import Cut
from affreview.masking.masker import Masker, Terms
from affreview.records import Conversation

_LEAST_SHARE = 700_000  # characters, which take about as long as a child takes to start
_MOST_CHILDREN = 7
_SECONDS_TO_ANSWER = 600
_GREETING = "ready"


class MaskingPool:
    """Use it in a `with` block. Children start when there is first enough text to share."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._children: list[Child] = []
        self._threads = ThreadPoolExecutor(_MOST_CHILDREN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.stop()
        self._threads.shutdown()

    def prepared(self, conversations: Sequence[Conversation]) -> Masker:
        """Return a masker that gives the same results, and is quick within these conversations."""
        texts = list({message.text for each in conversations for message in each.messages})
        count = min(sum(map(len, texts)) // _LEAST_SHARE, cores(), _MOST_CHILDREN + 1)
        if count < 2 or not self._masker.active:
            return self._masker
        self._children += [Child([__name__]) for _ in range(count - 1 - len(self._children))]
        own, *shares = (texts[first::count] for first in range(count))
        answers = self._threads.map(self._ask, self._children, shares)
        found = {text: self._masker.find(text) for text in own}
        for share, cuts in zip(shares, answers, strict=True):
            found.update(zip(share, cuts, strict=False))
        return self._masker.knowing(found)

    def _ask(self, child: Child, texts: list[str]) -> list[list[Cut]]:
        """What a child fails to answer is left for the masker to find."""
        answer = child.answer(_SECONDS_TO_ANSWER, (self._masker.terms, texts))
        if answer == _GREETING:
            answer = child.answer(_SECONDS_TO_ANSWER)
        return answer or []


@cache
def _masker(terms: Terms) -> Masker:
    return Masker(b"", terms)  # the secret is only for pseudonyms


def _answer(request: tuple[Terms, list[str]]) -> list[list[Cut]]:
    terms, texts = request
    return list(map(_masker(terms).find, texts))


if __name__ == "__main__":
    Parent(niceness=0).serve(_GREETING, _answer)
