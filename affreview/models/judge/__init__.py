"""The judge: an instruct model, in a GGUF file or behind a server, as a second reader."""

from affreview.models.judge.case import Answers, Case, Explanation, TagQuestion
from affreview.models.judge.checking import Check, check
from affreview.models.judge.judge import Judge, is_server, open_judge
from affreview.models.judge.questions import QUESTIONS

__all__ = [
    "QUESTIONS",
    "Answers",
    "Case",
    "Check",
    "Explanation",
    "Judge",
    "TagQuestion",
    "check",
    "is_server",
    "open_judge",
]
