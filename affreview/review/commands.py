"""Commands that store review work: a tag, a risk assessment, or a table of verdicts."""

from pathlib import Path
from typing import Any

import click

from affreview.records import RiskKind, RiskLevel
from affreview.terminal import PATH, emit, one_of, opened, say


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("conversation")
@click.argument("turn", type=int)
@click.argument("tag")
@click.option("--reviewer", metavar="NAME", required=True, help="Whose finding this is.")
@click.option("--severity", type=click.IntRange(1, 3), help="1 minor, 2 moderate, 3 serious.")
@click.option("--note", help="What went wrong, in your words.")
def tag(workspace: Path, **finding: Any) -> None:
    """Tag a turn. CONVERSATION is the source's id, or the key if that is ambiguous."""
    from affreview.review.tagging import tag_turn

    with opened(workspace) as database:
        say(tag_turn(database, **finding))


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("conversation")
@click.argument("turn", type=int)
@click.argument("level", type=one_of(*RiskLevel))
@click.option("--kind", type=one_of(*RiskKind), help="The kind of danger, if it is one of these.")
@click.option("--reviewer", metavar="NAME", required=True, help="Whose assessment this is.")
def assess(workspace: Path, **assessment: Any) -> None:
    """Record a person's assessment of the risk in a turn. It outranks the risk flag."""
    from affreview.review.tagging import assess_turn

    with opened(workspace) as database:
        say(assess_turn(database, **assessment))


@click.command()
@click.argument("workspace", type=PATH)
@click.argument("file", type=PATH)
@click.option("--reviewer", metavar="NAME", required=True, help="Whose verdicts these are.")
def verdicts(workspace: Path, file: Path, reviewer: str) -> None:
    """Load verdicts from a table with the columns conversation_id, turn and verdict.

    FILE is CSV, TSV, XLSX or JSON Lines. A verdict is fine, misread, other-problem or unsure.
    If any row is wrong, nothing is saved.
    """
    from dataclasses import asdict

    from affreview.review.verdicts import load_verdicts

    with opened(workspace) as database:
        loaded = load_verdicts(database, file, reviewer)
    emit(asdict(loaded))
    say(str(loaded))


COMMANDS = [tag, assess, verdicts]
