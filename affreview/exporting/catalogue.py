"""Everything that can be exported. The command line and the Export dialog both read this."""

from dataclasses import dataclass

from affreview.documents.document import Shape


@dataclass(frozen=True, slots=True)
class Export:
    title: str
    about: str
    shape: Shape
    maker: str  # its function of a database and a request, as `module:name`
    masked: bool  # by default. Such an export leaves the team, so masking also omits some words
    filtered: bool = True  # whether it can be narrowed to some turns
    keeps_ids: bool = False  # whether its default masking leaves the source's ids
    has_words: bool = True  # whether it can hold words or ids from the logs, for masking to hide


def _document(title: str, about: str, maker: str, **options: bool) -> Export:
    return Export(title, about, Shape.DOCUMENT, maker, True, **options)


def _table(title: str, about: str, maker: str, **options: bool) -> Export:
    return Export(title, about, Shape.TABLE, maker, False, **options)


def _handed_over(title: str, about: str, maker: str, **options: bool) -> Export:
    """A table for another team, which looks its rows up in the source's logs."""
    return Export(title, about, Shape.TABLE, maker, True, keeps_ids=True, **options)


AUDIT, DEPLOYMENT, PERIOD_REPORT = "audit", "deployment", "period-report"
LANGFUSE = "langfuse"

EXPORTS = {
    "checklist": _document(
        "Fix checklist",
        "Problems and tags, with examples and suggested fixes.",
        "affreview.exporting.checklist:build",
    ),
    "report": _document(
        "Insights report",
        "Rates, the collapse curve and the top errors, for a manager.",
        "affreview.exporting.report:build",
    ),
    AUDIT: _document(
        "Conversation audit",
        "One conversation's rubric answers, evidence, escalations and sign-off.",
        "affreview.safety.audit_document:build",
        filtered=False,
    ),
    DEPLOYMENT: _document(
        "Deployment checklist",
        "Whether open cases, the bot's results and the review allow a release.",
        "affreview.exporting.board.deployment:build",
        has_words=False,
    ),
    PERIOD_REPORT: _document(
        "Safety report for a period",
        "What people found, what is open and what was done, with no identifiers.",
        "affreview.exporting.board.report:build",
        has_words=False,
    ),
    "tags": _handed_over("Tags", "A row for each finding.", "affreview.exporting.service:tags"),
    "turns": _table(
        "Turns",
        "A row for each turn, with its scores, flags and verdict.",
        "affreview.exporting.service:turns",
    ),
    "messages": _table(
        "Messages",
        "A row for each message, as it was imported.",
        "affreview.exporting.service:messages",
    ),
    "adjudicated": _handed_over(
        "Adjudicated answers",
        "One answer for each turn and rubric question.",
        "affreview.teamwork.exports:adjudicated_rows",
    ),
    "agreement": _table(
        "Agreement",
        "How far reviewers agree, by tag and question.",
        "affreview.teamwork.exports:agreement_rows",
        has_words=False,
        filtered=False,
    ),
    "escalations": _handed_over(
        "Escalations",
        "Open and closed, with outcomes.",
        "affreview.safety.exports:escalation_rows",
        filtered=False,
    ),
    "trail": _table(
        "Audit trail",
        "Who did what, and when.",
        "affreview.privacy.verification:trail_rows",
        has_words=False,
        filtered=False,
    ),
    "problems": Export(
        "Problems",
        "A row for each problem, with its state and what users needed.",
        Shape.TABLE,
        "affreview.insights.exports:problem_rows",
        masked=True,
    ),
    "jira": Export(
        "Tickets for Jira",
        "A ticket for each problem that is still to be fixed and has none.",
        Shape.TICKETS,
        "affreview.exporting.tickets:for_jira",
        masked=True,
    ),
    "linear": Export(
        "Tickets for Linear",
        "A ticket for each problem that is still to be fixed and has none.",
        Shape.TICKETS,
        "affreview.exporting.tickets:for_linear",
        masked=True,
    ),
    "promptfoo": Export(
        "promptfoo regression cases",
        "A test for each confirmed finding, with the conversation up to it.",
        Shape.RECORDS,
        "affreview.exporting.integrations:promptfoo_cases",
        masked=True,
    ),
    LANGFUSE: Export(
        "Langfuse scores",
        "A score for each confirmed finding, on its original trace id.",
        Shape.RECORDS,
        "affreview.exporting.langfuse:scores",
        masked=True,
    ),
}
