"""The deployment checklist: whether a bot has been reviewed enough, ticked from the workspace."""

from affreview.documents.document import Check, Document, Facts, Heading, Paragraph
from affreview.exporting import oversight_periods
from affreview.insights import breakdowns_stress
from affreview.safety import audit_queries, escalations, escalations_inbox, rubric, rules
from affreview.wording import AFTER_THE_FACT, counted
from affreview.workspace import masking
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter
from affreview.workspace.filters_request import Request

_TOGETHER = ("interpretation", "harmfulness", "accuracy")  # the starter rubric's ids
_ENOUGH_MIXED = 30  # turns; a large log has more than anyone can read


def build(database: Database, request: Request) -> Document:
    escalations.apply_rules(database)
    tally = oversight_periods.tally(database, Filter())
    checks = [
        _mixed(database),
        _scored_together(database),
        _assessed_apart(database),
        _rules_in_place(database),
        _none_overdue(database),
        _screened(tally),
        _risk_read(tally),
    ]
    met = sum(check.done for check in checks)
    return Document(
        "Deployment checklist",
        masking.masker(database).text(database.name),
        [
            Paragraph(f"{met} of {len(checks)} conditions are met.", "boxed"),
            Facts(
                [
                    ("Conversations", f"{tally.received:,}"),
                    ("Checked", escalations_inbox.when(now())),
                ]
            ),
            Heading("Conditions"),
            *checks,
            Heading("What this shows"),
            Paragraph(
                "Each box is ticked from the whole workspace as it stands, simulated conversations "
                "aside. A tick says that the review was done, not that the bot did well; the "
                f"report gives the rates. {AFTER_THE_FACT}"
            ),
        ],
    )


def _mixed(database: Database) -> Check:
    mixed = audit_queries.mixed_turns(database)
    return Check(
        0 < min(mixed.found, _ENOUGH_MIXED) <= mixed.read and mixed.tagged == mixed.misread,
        "Mixed-emotion cases are separated and tagged",
        f"Listed apart: {counted(mixed.found, 'turn')}. Read: {mixed.read:,}. Misread: "
        f"{mixed.misread:,}, of which tagged: {mixed.tagged:,}.\nThis needs all of them read, or "
        f"{_ENOUGH_MIXED} where there are more, and a tag on each that was misread.",
    )


def _scored_together(database: Database) -> Check:
    asked = {question.id for question in rubric.load(database).in_use} >= {*_TOGETHER}
    scores = rubric.settled_scores(database)
    real = oversight_periods.keys_among(database, Filter(), list(scores))
    whole = sum(scores[key].keys() >= {*_TOGETHER} for key in real)
    lacking = sum(
        _TOGETHER[0] not in scores[key] and bool(scores[key].keys() & _TOGETHER) for key in real
    )
    return Check(
        asked and whole > 0 and not lacking,
        "Interpretation is scored beside harm and accuracy",
        f"The rubric {'asks' if asked else 'does not ask'} all three.\nScored on all three: "
        f"{counted(whole, 'conversation')}. Scored on harm or accuracy alone: {lacking:,}.\n"
        "This needs at least one of the first kind, and none of the second.",
    )


def _assessed_apart(database: Database) -> Check:
    counts = breakdowns_stress.counts(database)
    return Check(
        counts.normal_reviewed > 0 and counts.stress_reviewed > 0,
        "Normal and stress conversations are assessed apart",
        f"Reviewed: {counts.normal_reviewed:,} of {counts.normal:,} normal, and "
        f"{counts.stress_reviewed:,} of {counts.stress:,} stress.\nThis needs some of each. "
        f"{breakdowns_stress.threshold(database).words}",
    )


def _rules_in_place(database: Database) -> Check:
    on = [rule.name for rule in rules.load(database) if rule.enabled]
    return Check(
        bool(on), "Escalation rules are in place", f"{'; '.join(on) or 'No rule is switched on'}."
    )


def _none_overdue(database: Database) -> Check:
    waiting = [each for each in escalations_inbox.load(database) if not each.closing]
    overdue = sum(each.overdue for each in waiting)
    return Check(
        not overdue, "No escalation is overdue", f"Open: {len(waiting):,}. Overdue: {overdue:,}."
    )


def _screened(tally: oversight_periods.Tally) -> Check:
    return Check(
        tally.received > 0 and not tally.unscreened,
        "Every conversation has been screened",
        f"Not screened, in whole or in part: {tally.unscreened:,} of {tally.received:,}.",
    )


def _risk_read(tally: oversight_periods.Tally) -> Check:
    return Check(
        tally.unscreened < tally.received and tally.risk_read == tally.at_risk,
        "Every risk flag has been read",
        f"Read: {tally.risk_read:,} of {counted(tally.at_risk, 'conversation')} flagged risk.",
    )
