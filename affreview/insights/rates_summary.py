"""The rates in sentences, the same in the window, the report and the terminal."""

import math

from affreview.insights.rates import Slice, Survey, is_definite
from affreview.records import Verdict
from affreview.stats import rates
from affreview.stats.metrics_metrics import Estimate
from affreview.stats.rates import FEWEST_CONVERSATIONS, FEWEST_LABELS, Rate
from affreview.wording import counted
from affreview.workspace.filters import Filter

DEFAULT_MARGIN = 0.05
TOO_FEW = "too few labels"
NO_REPLIES = "There are no replies by the bot yet. Import logs first."

_PLANNING_RATE = 0.2  # taken for the rate until there is one
_PLANNED_SPREAD = 4 * _PLANNING_RATE * (1 - _PLANNING_RATE)  # labels times the margin squared


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 < share < 1 else f"{share:.0%}"


def interval(found: Rate | None) -> str:
    if found is None:
        return TOO_FEW
    return f"{percent(found.value)} ({percent(found.low)} to {percent(found.high)})"


def score_interval(found: Rate | None) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else TOO_FEW


def points(gap: Estimate) -> str:
    value, low, high = (f"{100 * end:+z.1f}".replace("-", "−") for end in gap)
    return f"{value} points ({low} to {high})"


def replies(count: int) -> str:
    return "1 reply" if count == 1 else f"{count:,} replies"


def headline(whole: Slice) -> str:
    if found := whole.misread:
        return (
            f"The bot misreads {percent(found.value)} of turns "
            f"(95% interval {percent(found.low)} to {percent(found.high)})."
        )
    if not whole.turns:
        narrowed = whole.survey.scope != Filter()
        return NO_REPLIES if not narrowed else "There is no misread rate: no reply is in scope."
    if not whole.survey.samples:
        return "There is no misread rate yet, since no random sample has been drawn."
    labelled = {turn.place.conversation for turn in whole.reached if is_definite(turn)}
    unsure = sum(turn.verdict is Verdict.UNSURE for turn in whole.reached)
    return (
        f"There are too few labels for a misread rate: it takes {FEWEST_LABELS} from "
        f"{FEWEST_CONVERSATIONS} conversations, and has {whole.labels} from {len(labelled)} so far."
    ) + f" Verdicts of unsure are no labels, and there are {unsure:,}." * (unsure > 1)


def ahead(survey: Survey) -> str:
    if not survey.ahead:
        return ""
    return (
        f"{survey.ahead:,} of them will count once the turns before them in the sample's random "
        "order have been read."
    )


def counts(whole: Slice) -> str:
    if not whole.turns:
        return ""
    unknown = whole.turns - whole.screened
    return (
        f"People have reviewed {whole.reviewed:,} of {replies(whole.turns)} and confirmed "
        f"{counted(whole.confirmed, 'misread')}. The machine flags {whole.flagged:,} as likely "
        f"misreads{f', and has not screened {unknown:,}' if unknown else ''}. "
        "These are counts, not rates."
    )


def unread(whole: Slice) -> str:
    if not (estimate := whole.unread_misreads):
        return ""
    value, low, high = map(round, estimate)
    where = f" in the {replies(whole.covered.turns)} that this covers" * bool(whole.uncovered)
    if not high:
        return f"No misread is likely to remain unread{where}."
    if not value:
        return f"Up to {counted(high, 'misread')} may remain unread{where}."
    return f"Misreads that remain unread{where}: about {value:,} ({low:,} to {high:,})."


def not_covered(name: str, side: Slice) -> str:
    if not side.uncovered:
        return ""
    return (
        f"No reviewed sample covers {side.uncovered:,} of the {replies(side.turns)} in {name} yet."
    )


def basis(whole: Slice) -> str:
    """Describe the sample behind the rate, and anything that weakens it."""
    if not whole.misread:
        return ""
    reached = whole.reached
    unsure = sum(turn.verdict is Verdict.UNSURE for turn in reached)
    skipped = sum(not turn.verdict for turn in reached)
    seen = sum(bool(turn.verdict) and not turn.blind for turn in reached)
    said = [
        f"The rate rests on {counted(whole.labels, 'turn')} drawn at random from "
        f"{replies(whole.covered.turns)}.",
        f"{seen:,} of their verdicts may have been given with flags in sight."
        if seen
        else "All were reviewed blind to flags.",
    ]
    if doubts := [f"{n:,} {why}" for n, why in ((unsure, "unsure"), (skipped, "skipped")) if n]:
        said.append(f"The interval allows for unsettled turns: {' and '.join(doubts)}.")
    if outside := whole.uncovered:
        said.append(f"It leaves out {replies(outside)} that no reviewed sample covers yet.")
    return " ".join(said)


def reviews_needed(whole: Slice, margin: float) -> int | None:
    """Return how many more reviews give this margin, or None if reviews alone cannot."""
    if found := whole.misread:
        needed = rates.labels_needed(found, margin)
        left = whole.covered.turns - len(whole.reached)
    else:
        needed = round(_PLANNED_SPREAD / margin**2) - whole.labels
        needed, left = max(needed, FEWEST_LABELS), whole.turns - whole.labels
    return needed if needed is not None and needed <= left else None


def _best(whole: Slice) -> str:
    if found := whole.misread:
        turns = found.labels + whole.covered.turns - len(whole.reached)
        margin = rates.margin_with(found, turns)
    else:
        margin = math.sqrt(_PLANNED_SPREAD / whole.turns)
    return f"about ±{math.ceil(100 * margin)}"


def outlook(whole: Slice, margin: float) -> str:
    """Describe what it would take to reach the wanted margin."""
    if not whole.turns:
        return ""
    if whole.turns < FEWEST_LABELS:
        return f"A rate takes {FEWEST_LABELS} replies or more, and these logs hold {whole.turns}."
    wanted, needed = f"±{100 * margin:g} points", reviews_needed(whole, margin)
    if needed == 0:
        return f"The margin of {wanted} is met."
    if needed is None:
        if whole.misread and rates.labels_needed(whole.misread, margin) is None:
            return f"For {wanted}, the unsure and skipped turns have to be settled first."
        if len(whole.reached) == whole.turns:
            return f"Every reply has been read, so {wanted} will take more logs."
        return f"These logs are too few for {wanted}. Reading them all would give {_best(whole)}."
    guess = "" if whole.misread else f", if about {_PLANNING_RATE:.0%} are misread"
    return f"For {wanted}, about {needed:,} more sampled turns need a review{guess}."
