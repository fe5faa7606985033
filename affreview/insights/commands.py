"""Commands for the random sample, its rates, comparisons, problems and the digest."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from affreview.errors import ReviewError
from affreview.terminal import EXIT_FOUND, PATH, emit, harmless, opened, say

if TYPE_CHECKING:
    from affreview.stats.metrics import Estimate
    from affreview.stats.rates import Rate

_SIZE = click.IntRange(1, 100_000)
_SEED = click.IntRange(0, 2**63 - 1)
_DAY = click.DateTime(["%Y-%m-%d"])
_POOLED = "Rows without a group, and the lines below, count these bots together."


class _Status(click.Choice[str]):
    """Takes "Won't fix" for wont-fix."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return "-".join(re.findall("[a-z]+", re.sub("['’]", "", str(choice).casefold())))


def _ends(found: Rate | Estimate | None, name: str = "value") -> dict[str, float | None]:
    ends = (found.value, found.low, found.high) if found else (None, None, None)
    prefix = "" if name == "value" else f"{name}_"
    names = name, f"{prefix}low", f"{prefix}high"
    return {key: end and round(end, 5) for key, end in zip(names, ends, strict=True)}


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--draw", type=_SIZE, metavar="N", help="Sample replies that no sample covers yet.")
@click.option("--seed", type=_SEED, default=1, show_default=True, help="For --draw.")
@click.option("--extend", type=_SIZE, metavar="N", help="Draw N more of those that are covered.")
@click.option("--share", type=click.IntRange(0, 90), metavar="PERCENT", help="Of each batch.")
def sample(
    workspace: Path, draw: int | None, seed: int, extend: int | None, share: int | None
) -> None:
    """Draw or extend the random sample that rates rest on.

    With no option, list the sampled turns and their inclusion probabilities.
    """
    from affreview.review import sampling
    from affreview.wording import counted

    with opened(workspace) as database:
        if draw:
            drawn = sampling.draw(database, draw, seed)
            say(f"Drew {drawn.size:,} of {counted(drawn.population, 'turn')}, with seed {seed}.")
        if extend:
            say(f"Drew {counted(sampling.extend(database, extend), 'more turn')}.")
        if share is not None:
            sampling.set_share(database, share / 100)
        if not (draw or extend or share is not None):
            if not (rows := sampling.turn_rows(database)):
                say("There is no sample yet. Draw one with --draw 400.")
                return
            for row in rows:
                emit(row)
        say(
            f"Waiting for review: {counted(len(sampling.waiting(database)), 'sampled turn')}, "
            f"served blind as {sampling.share(database):.0%} of each batch."
        )


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--by", metavar="FIELD", help="Also for each value of this metadata field.")
@click.option("--since", type=_DAY, help="From this day on, in UTC.")
@click.option("--until", type=_DAY, help="Up to and including this day.")
@click.option(
    "--margin", type=click.IntRange(1, 50), default=5, show_default=True, help="Wanted, in points."
)
def rates(
    workspace: Path, by: str | None, since: datetime | None, until: datetime | None, margin: int
) -> None:
    """Estimate how often the bot misreads people, and the rate of each tag."""
    from affreview.insights import rates as insights_rates
    from affreview.insights.charts import Charts
    from affreview.insights.comparison import Comparison, bots, field_named
    from affreview.insights.rates import Survey
    from affreview.masking.masker import UNMASKED
    from affreview.workspace.filters import Filter

    with opened(workspace) as database:
        scope = Filter(since=since.date() if since else None, until=until.date() if until else None)
        survey = Survey(database, scope)
        parts = []
        if by:
            field = field_named(database, by)
            comparison = Comparison.of(Charts(survey, as_rates=True), field, UNMASKED)
            parts = comparison.parts
            if comparison.left_out:
                say(comparison.left_out)
        for group, part in [(None, survey.whole), *((each.key, each.turns) for each in parts)]:
            basis = {"group": group, "labels": part.labels, "turns": part.covered.turns}
            needed = insights_rates.reviews_needed(part, margin / 100)
            ahead = {"reviews_needed": needed, **_ends(part.unread_misreads, "unread_misreads")}
            emit({"measure": "misread", "tag": None, **_ends(part.misread), **basis, **ahead})
            emit({"measure": "degradation", "tag": None, **_ends(part.degradation), **basis})
            for tag in survey.whole.tags_seen:
                emit({"measure": "tag", "tag": tag.name, **_ends(part.tagged(tag)), **basis})
        whole = survey.whole
        by_bot = [(bot.name, bot.turns) for bot in bots(survey, UNMASKED)] if whole.misread else []
        said = (
            insights_rates.headline(whole, by_bot),
            _POOLED * (len(by_bot) > 1),
            insights_rates.basis(whole),
            insights_rates.unread(whole),
        )
        say("\n".join(filter(None, [*said, insights_rates.outlook(whole, margin / 100)])))


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("before")
@click.argument("after")
@click.option("--by", metavar="FIELD", help="The metadata field, if not the bot's version.")
@click.option(
    "--fail-on-rise",
    is_flag=True,
    help="Exit with 4 on a significant rise, and 1 with too little reviewed to tell.",
)
@click.option("--tag", metavar="NAME", help="Watch this tag's rate, not the misread rate.")
def compare(
    workspace: Path, before: str, after: str, by: str | None, fail_on_rise: bool, tag: str | None
) -> None:
    """Set two bot versions, or two periods, side by side.

    A period is a day, a month such as 2026-11, or FROM..TO with either end left open.
    """
    from affreview.insights import comparison
    from affreview.insights import rates as insights_rates

    with opened(workspace) as database:
        found = comparison.check_regression(database, before, after, by=by, tag=tag)
    (before, old), (after, new) = found.before, found.after
    table = [("", before, after, "gap")]
    for each, contrast in found.contrasts.items():
        what = {"measure": "tag" if each else "misread", "tag": each and each.name}
        ends = _ends(contrast.before, "before") | _ends(contrast.after, "after")
        emit({**what, **ends, **_ends(contrast.gap, "gap"), "change": contrast.change})
        gap = insights_rates.points(contrast.gap) if contrast.gap else ""
        both = insights_rates.interval(contrast.before), insights_rates.interval(contrast.after)
        table.append((each.name if each else "misread", *both, gap))
    table.append(("labels", f"{old.labels:,}", f"{new.labels:,}", ""))
    table.append(("replies not covered", f"{old.uncovered:,}", f"{new.uncovered:,}", ""))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table))

    if fail_on_rise and not (found.could_tell or found.has_risen):
        raise ReviewError(found.conclusion())  # a check that could not run must not pass
    say(found.conclusion())
    if fail_on_rise and found.has_risen:
        raise click.exceptions.Exit(EXIT_FOUND)


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("reference", metavar="[ID]", required=False)
@click.option("--name", help="Needed for a new problem.")
@click.option("--description", metavar="TEXT", help="What goes wrong, and when.")
@click.option("--fix", metavar="TEXT", help="What should change, or what was changed.")
@click.option("--owner")
@click.option("--ticket", help="A link or a key.")
@click.option(
    "--status",
    type=_Status(["open", "in-progress", "fixed", "wont-fix"]),
    help="A fixed problem is “not checked” until people have read turns from after the fix.",
)
@click.option("--fixed-in", metavar="VERSION", help="As the logs write it.")
@click.option("--fixed-on", type=_DAY, help="When the fix went live, for logs without versions.")
@click.option("--add", metavar="FINDING_ID", multiple=True, help="A finding to put in it.")
@click.option(
    "--add-tag", metavar="NAME", help="Put in this tag's findings that are in no problem."
)
@click.option(
    "--rule-out", metavar="FINDING_ID", multiple=True, help="One that is not this problem."
)
def problem(
    workspace: Path,
    reference: str | None,
    add: tuple[str, ...],
    add_tag: str | None,
    rule_out: tuple[str, ...],
    **edits: Any,
) -> None:
    """Change a problem, or with no ID make a new one. `export problems` lists them."""
    from affreview.insights import problems, recurrences
    from affreview.insights.problems import Problem, Status
    from affreview.wording import counted

    edits["status"] = edits["status"] and Status[edits["status"].upper().replace("-", "_")]
    edits["fixed_on"] = edits["fixed_on"] and edits["fixed_on"].date()
    given = {name: value for name, value in edits.items() if value is not None}
    with opened(workspace) as database:
        added = problems.choose_findings(database, add, add_tag)
        ruled_out = problems.choose_findings(database, rule_out, None)
        before = problems.find(database, reference) if reference else Problem()
        if any(found.problem not in (None, before.number) for found in ruled_out):
            raise ReviewError("That finding is in another problem. Rule it out there.")
        saved = problems.save(database, replace(before, **given), added)
        if ruled_out:
            problems.group(database, ruled_out, None)
        recurrences.refresh(database)
        [progress] = [p for p in problems.progress(database) if p.problem.number == saved.number]
        about = {"id": saved.id, "name": saved.name, "status": progress.status}
        emit({**about, "findings_added": len(added)})
        say(f"Saved {saved.id}, with {counted(len(added), 'finding')} added.")
        say(f"{progress.status.capitalize()}. {progress.evidence()}".strip())
        if doubt := problems.doubt(database, saved):
            say(doubt)


@click.command()
@click.argument("workspace", type=PATH)
@click.option("--reviewer", metavar="NAME", help="Whose last time counts. Yours by default.")
@click.option("--peek", is_flag=True, help="Leave it unread, so the next digest has it too.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--mask/--no-mask", default=True, help="Hide personal details in problems' names.")
@click.option("--fail-on-recurrence", is_flag=True, help="Exit with 4 if a problem has come back.")
def digest(
    workspace: Path,
    reviewer: str | None,
    peek: bool,
    as_json: bool,
    mask: bool,
    fail_on_recurrence: bool,
) -> None:
    """Say what is new since the last digest: risk, problems, logs, flags and findings."""
    from affreview.insights.digest import BY_COMMAND, build, mark_read
    from affreview.masking.masker import UNMASKED
    from affreview.workspace import masking

    with opened(workspace) as database:
        whose = database, reviewer or database.actor, BY_COMMAND
        made = build(*whose, masking.for_outsiders(database, ()) if mask else UNMASKED)
        if as_json:
            for item in made.items:
                emit({"kind": item.kind, "name": item.name, "count": item.count, "text": item.text})
        else:
            click.echo(harmless("\n".join([made.heading, *(f"- {i.text}" for i in made.items)])))
        if not peek:
            mark_read(*whose, made)
    if fail_on_recurrence and any(item.kind == "recurred" for item in made.items):
        raise click.exceptions.Exit(EXIT_FOUND)


COMMANDS = [sample, rates, compare, problem, digest]
