"""The judge's prompts, which a team can edit."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.inference.judge.case_case import TagQuestion

QUESTIONS = RESOURCES / "judge" / "questions.toml"

_LONGEST = 2000  # characters; the conversation has to fit in the same prompt


@dataclass(frozen=True, slots=True)
class Questions:
    """The entries of a questions file. The shipped one says what each is for."""

    instructions: str
    lead_in: str
    mixed: str
    misread: str
    risk: str
    tag: str
    explain: str
    draft: str

    @classmethod
    def load(cls, path: Path) -> Self:
        subject = f"The judge's questions in {path}"
        try:
            entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ModelError(f"{subject} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise ModelError(f"{subject} are not valid TOML: {error}.") from error
        names = [field.name for field in fields(cls)]
        if unknown := sorted(entries.keys() - set(names)):
            raise ModelError(
                f"{subject} have an entry “{unknown[0]}”, which is not one of {', '.join(names)}."
            )
        for name in names:
            text = entries.get(name)
            if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
                raise ModelError(
                    f"{subject} need “{name}” to be a text of 1 to {_LONGEST:,} characters."
                )
        if "{test}" not in entries["tag"]:
            raise ModelError(f"{subject} need {{test}} in “tag”, where each tag's test goes.")
        return cls(**{name: entries[name].strip() for name in names})

    def about(self, tag: TagQuestion) -> str:
        return self.tag.replace("{name}", tag.name).replace("{test}", tag.test)
