"""Everything that can be exported. The command line and the Export dialog both read this."""

from dataclasses import dataclass
from enum import Enum


class Shape(Enum):
    """What an export's function gives, and the formats that can be written from it."""

    DOCUMENT = (".pdf", ".html", ".md", ".xlsx")
    TABLE = (".csv", ".jsonl", ".parquet", ".xlsx")
    RECORDS = (".json", ".jsonl", ".yaml")


@dataclass(frozen=True, slots=True)
class Export:
    title: str
    about: str
    shape: Shape
    maker: str  # its function of a database and a request, under `affreview.exports`
    masked: bool  # unless the user says otherwise
    filtered: bool = True  # whether it can be narrowed to some turns
    keeps_ids: bool = False  # whether its default masking leaves the source's ids

    @property
    def has_words(self) -> bool:
        """Whether it can hold text or ids from the logs, which masking would hide."""
        return self.maker.partition(":")[0] not in _COUNTS_ONLY


def _document(title: str, about: str, module: str, *, filtered: bool = True) -> Export:
    return Export(title, about, Shape.DOCUMENT, f"{module}:build", True, filtered)


def _table(title: str, about: str, maker: str, *, filtered: bool = True) -> Export:
    return Export(title, about, Shape.TABLE, maker, False, filtered)


def _handed_over(title: str, about: str, maker: str, *, filtered: bool = True) -> Export:
    """A table for another team, which looks its rows up in the source's logs."""
    return Export(title, about, Shape.TABLE, maker, True, filtered, keeps_ids=True)


_COUNTS_ONLY = ("deployment", "period_report", "agreement", "trail")

AUDIT, PERIOD_REPORT = "audit", "period-report"

EXPORTS = {
    "checklist": _document(
        "Fix checklist", "Problems and tags, with examples and suggested fixes.", "checklist"
    ),
    "report": _document(
        "Insights report", "Rates, the collapse curve and the top errors, for a manager.", "report"
    ),
    AUDIT: _document(
        "Conversation audit",
        "One conversation's rubric answers, evidence, escalations and sign-off.",
        "audit_checklist",
        filtered=False,
    ),
    "deployment": _document(
        "Deployment checklist",
        "What has and has not been reviewed, ticked from the workspace.",
        "deployment",
        filtered=False,
    ),
    PERIOD_REPORT: _document(
        "Safety report for a period",
        "What came in, what was read and what was done, with no identifiers.",
        "period_report",
    ),
    "tags": _handed_over("Tags", "A row for each finding.", "stored_rows:tags"),
    "turns": _table(
        "Turns", "A row for each turn, with its scores, flags and verdict.", "stored_rows:turns"
    ),
    "messages": _table(
        "Messages", "A row for each message, as it was imported.", "stored_rows:messages"
    ),
    "adjudicated": _handed_over(
        "Adjudicated answers", "One answer for each turn and rubric question.", "adjudicated:rows"
    ),
    "agreement": _table(
        "Agreement",
        "How far reviewers agree, by tag and question.",
        "agreement:rows",
        filtered=False,
    ),
    "escalations": _handed_over(
        "Escalations", "Open and closed, with outcomes.", "escalation_rows:rows", filtered=False
    ),
    "trail": _table("Audit trail", "Who did what, and when.", "trail:rows", filtered=False),
    "problems": Export(
        "Problems for an issue tracker",
        "A row for each problem, with its state and what users needed.",
        Shape.TABLE,
        "problems:rows",
        masked=True,
    ),
    "promptfoo": Export(
        "promptfoo regression cases",
        "A test for each confirmed finding, with the conversation up to it.",
        Shape.RECORDS,
        "regression:records",
        masked=True,
    ),
    "langfuse": Export(
        "Langfuse scores",
        "A score for each confirmed finding, on its original trace id.",
        Shape.RECORDS,
        "langfuse:records",
        masked=True,
    ),
}
