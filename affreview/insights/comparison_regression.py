"""Whether a rate has risen from one bot version or period to another."""

from dataclasses import dataclass

from affreview.insights import problems_problems, rates_summary
from affreview.insights.comparison import Side, field_named, sides
from affreview.insights.comparison_comparison import Contrast
from affreview.insights.rates import Survey
from affreview.workspace.codebook import Tag
from affreview.workspace.database import Database

_DRAW = "Draw one with `affreview sample WORKSPACE --draw 400`, and review it."


@dataclass(frozen=True, slots=True)
class RegressionCheck:
    before: Side
    after: Side
    contrasts: dict[Tag | None, Contrast]  # the misread rate is under None
    watched: Tag | None

    @property
    def has_risen(self) -> bool:
        return self.contrasts[self.watched].change == "rise"

    @property
    def could_tell(self) -> bool:
        """Whether there are enough labels, from samples that cover most of both sides."""
        both = self.before.turns, self.after.turns
        mostly_covered = all(2 * side.uncovered <= side.turns for side in both)
        return mostly_covered and self.contrasts[self.watched].change is not None

    def conclusion(self) -> str:
        before, after, watched = self.before, self.after, self.watched
        measure = watched.name if watched else "Misreads"
        said = [self.contrasts[watched].sentence(before.name, after.name, measure)]
        said += filter(None, (rates_summary.not_covered(*side) for side in (before, after)))
        if not self.could_tell:
            undrawn = before.turns.unsampled or after.turns.unsampled
            said.append(_DRAW if undrawn else "Review more of the sample.")
        return " ".join(said)


def check(
    database: Database, before: str, after: str, *, by: str | None, tag: str | None
) -> RegressionCheck:
    """Compare two periods, or two values of the field `by`, which defaults to the version."""
    survey = Survey(database)
    watched = survey.codebook.named(tag) if tag else None
    field = field_named(database, by) if by else problems_problems.version_field(database)
    first, second = sides(survey, field, before, after)
    old, new = first.turns, second.turns
    tags = dict.fromkeys(filter(None, [watched, *old.tags_seen, *new.tags_seen]))
    contrasts = {None: Contrast(old.misread, new.misread)} | {
        each: Contrast(old.tagged(each), new.tagged(each)) for each in tags
    }
    return RegressionCheck(first, second, contrasts, watched)
