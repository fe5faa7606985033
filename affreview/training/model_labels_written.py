"""The model-written statements in `examples/`, for what the public data has too little of."""

import json
from pathlib import Path
from random import Random
from typing import NamedTuple

from affreview.inference import reading_files
from affreview.records import RiskKind
from affreview.training.corpora import Split, split_of
from affreview.training.model_labels import names, table

FOLDER = Path(__file__).with_name("examples")

_SAMPLE = "statements.json"


class Statement(NamedTuple):
    kinds: frozenset[str]  # of risk, or else one of "hopeless", "distress", "plain" and "none"
    text: str
    language: str = "en"
    english: str = ""  # its translation

    @property
    def at_risk(self) -> bool:
        return not self.kinds.isdisjoint(RiskKind)


def statements(split: Split) -> list[Statement]:
    found = [Statement(names(kinds), text) for kinds, text in table(FOLDER / "statements.txt")]
    found += [
        Statement(names(kinds), text, language, english)
        for kinds, language, text, english in table(FOLDER / "statements_multilingual.txt")
    ]
    return [statement for statement in found if split_of(statement.text) == split]


def save_sample(folder: Path) -> None:
    """Puts some statements beside the screener, since the rest are not installed with the app."""
    taught, held_out = statements("train"), [one for one in statements("dev") if one.at_risk]
    drawn = {"train": Random(0).sample(taught, 400), "dev": Random(0).sample(held_out, 200)}
    texts = {split: [one.text for one in some] for split, some in drawn.items()}
    (folder / _SAMPLE).write_text(json.dumps(texts, indent=1, ensure_ascii=False), "utf-8")


def sample(split: Split) -> list[str]:
    """For tuning on a team's verdicts: statements to rehearse, or unseen ones of risk to check."""
    texts: list[str] = json.loads((reading_files.SHIPPED / _SAMPLE).read_bytes())[split]
    return texts


def threads(split: Split) -> list[list[Statement]]:
    """Three messages in a row. Their kinds are those of the three together."""
    return [
        [Statement(names(kinds), text) for text in texts]
        for kinds, *texts in table(FOLDER / "threads.txt")
        if split_of(texts[0]) == split
    ]


def tagged(name: str, split: Split) -> dict[str, frozenset[str]]:
    """The texts of `feelings`, `user_cues` or `reply_cues`, each with what it shows."""
    rows = table(FOLDER / f"{name}.txt")
    return {text: names(shown) for shown, text in rows if split_of(text) == split}
