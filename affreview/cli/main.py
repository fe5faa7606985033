"""The `affreview` command. Each subcommand imports what it needs, so that the window opens fast."""

import sys
from pathlib import Path
from typing import Any

import click

from affreview.cli import importing, judging
from affreview.cli.filtering import as_filter, filter_options
from affreview.cli.mappings import mappings
from affreview.cli.models import models
from affreview.cli.terminal import EXIT_IN_USE, EXIT_INTERRUPTED, PATH, say, status_line
from affreview.errors import AffreviewError, WorkspaceInUseError


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        for typed in args:
            if typed != typed.encode(errors="replace").decode() and not Path(typed).exists():
                raise click.UsageError(f"{typed!a} is not in the terminal's encoding.")
        # `affreview WORKSPACE` opens the window; a mistyped command should not.
        if args[0] not in self.commands and (Path(args[0]).suffix or Path(args[0]).is_file()):
            args = ["open", *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AffreviewError as error:
            say(f"Error: {error}")
            ctx.exit(EXIT_IN_USE if isinstance(error, WorkspaceInUseError) else 1)
        except KeyboardInterrupt:
            say("\nStopped. What was done is saved, and the same command carries on from there.")
            ctx.exit(EXIT_INTERRUPTED)


@click.group(
    "affreview",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[WORKSPACE | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="affreview")
@click.pass_context
def main(context: click.Context) -> None:
    """Find the turns where a chatbot misread the person. With no command, opens the window."""
    if context.invoked_subcommand is None:
        context.invoke(open_window)


@main.command("open", hidden=True)
@click.argument("workspace", type=PATH, required=False)
def open_window(workspace: Path | None) -> None:
    """Open the window."""
    from affreview.ui.launch import launch

    launch(workspace)


@main.command()
def demo() -> None:
    """Scan the sample logs and open them for review."""
    from affreview.ui.launch import launch

    launch(demo=True)


@main.command("scan")
@click.argument("workspace", type=PATH)
@click.option("--judge", metavar="MODEL", help=f"A second reader. {judging.MODEL_HELP}")
@click.option("--judge-turns", type=click.IntRange(1), help="The most turns that it reads.")
@click.option("--judge-minutes", type=click.FloatRange(0, min_open=True), help="How long it reads.")
@judging.questions_option
def scan_(
    workspace: Path,
    judge: str | None,
    judge_turns: int | None,
    judge_minutes: float | None,
    questions: Path | None,
) -> None:
    """Flag the turns that are new. Ctrl+C pauses; run it again to resume.

    With no budget, a judge reads every turn, the most promising first.
    """
    from affreview.operations import judging as second
    from affreview.operations import scanning
    from affreview.workspace.database import Database

    if not judge and (judge_turns or judge_minutes or questions):
        raise click.UsageError("Name the judge too, with --judge MODEL.")
    choice = judging.chosen(judge, questions) if judge else None
    with Database(workspace) as database:
        with status_line() as show:
            scanned = scanning.scan(database, lambda progress: show(scanning.describe(progress)))
        say(scanning.outcome(scanned))
        if choice:
            budget = second.Budget(judge_turns, judge_minutes)
            with status_line() as show:
                judged = choice.read(database, budget, lambda at: show(second.describe(at)))
            say("\n".join(second.outcome(judged)))


@main.command()
@click.argument("workspace", type=PATH)
@click.argument("conversation")
@click.argument("turn", type=int)
@click.argument("tag")
@click.option("--reviewer", metavar="NAME", required=True, help="Whose finding this is.")
@click.option("--severity", type=click.IntRange(1, 3), help="1 minor, 2 moderate, 3 serious.")
@click.option("--note", help="What went wrong, in your words.")
def tag(workspace: Path, **finding: Any) -> None:
    """Tag a turn. CONVERSATION is the source's id, or the key if that is ambiguous."""
    from affreview.operations.tagging import tag_turn
    from affreview.workspace.database import Database

    with Database(workspace) as database:
        say(tag_turn(database, **finding))


@main.command()
@click.argument("workspace", type=PATH)
@click.argument("what", type=click.Choice(["messages", "turns", "tags", "checklist"]))
@click.option("-o", "--output", type=PATH, help="A file, whose extension sets the format.")
@filter_options
def export(workspace: Path, what: str, output: Path | None, **conditions: Any) -> None:
    """Export a table or the fix checklist.

    Tables go to .csv, .jsonl, .parquet or .xlsx, and the checklist to .md, .html or .pdf.
    Without -o they go to standard output, as JSON Lines and Markdown.
    """
    from affreview.operations import exporting
    from affreview.review import codebook
    from affreview.workspace.database import Database

    with Database(workspace) as database:
        book = codebook.load(database)
        scope = exporting.Scope.of(as_filter(book, **conditions), book)
        if output:
            say(exporting.to_file(database, what, output, scope))
        else:
            exporting.to_stream(database, what, sys.stdout.buffer, scope)


@main.command()
def doctor() -> None:
    """Check the installation: versions, the screener, its device and the desktop."""
    from affreview.cli.doctor import checks

    failed = False
    for name, finding, passed in checks():
        click.echo(f"{name:<20}{finding}")
        failed |= not passed
    sys.exit(failed)


main.add_command(importing.import_)
main.add_command(importing.imports)
main.add_command(importing.remove_import)
main.add_command(mappings)
main.add_command(judging.explain)
main.add_command(models)
models.add_command(judging.check)
models.add_command(judging.questions)
