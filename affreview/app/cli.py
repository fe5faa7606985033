"""The `affreview` command. Each subcommand imports what it needs, so that the window opens fast."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from affreview.detectors import commands as detectors
from affreview.errors import AffreviewError, WorkspaceInUseError
from affreview.exporting import commands as exporting
from affreview.importing import commands as importing
from affreview.insights import commands as insights
from affreview.lab import commands as lab
from affreview.learning import commands as learning
from affreview.privacy import commands as privacy
from affreview.review import commands as review
from affreview.safety import commands as safety
from affreview.scanning import commands as scanning
from affreview.search import commands as search
from affreview.teamwork import commands as teamwork
from affreview.terminal import EXIT_IN_USE, EXIT_INTERRUPTED, PATH, say, stopping_on_termination
from affreview.training import commands as training

_UNTUNED = "open", "demo", "train"  # the window has settings of its own, and training needs threads
_MAY_USE_PANDAS = "scan", "models", "doctor"  # Ray and the training libraries need it


class _WithoutPandas:
    """Hides pandas. PyArrow imports it just to check for its types, which doubles a short run."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This command runs without pandas.", name=name)


@contextmanager
def tuned_for_a_command(name: str) -> Iterator[None]:
    # NumPy's idle threads would spin on the cores that DuckDB and the models need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)  # or a fifth of the time goes in searching for cycles
        undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.001)  # or a thread that feeds a worker would wait long to run
        if name not in _MAY_USE_PANDAS:
            sys.meta_path.insert(0, finder := _WithoutPandas())
            undo.callback(sys.meta_path.remove, finder)
        yield


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        for typed in args:
            if typed != typed.encode(errors="replace").decode() and not Path(typed).exists():
                raise click.UsageError(f"{typed!a} is not in the terminal's encoding.")
        # `affreview WORKSPACE` opens the window; a mistyped command should not.
        if args[0] not in self.commands and (Path(args[0]).suffix or Path(args[0]).is_file()):
            args = ["open", *args]
        return super().resolve_command(ctx, args)

    @stopping_on_termination()
    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            click.echo(nl=False)  # flushes, so that a failure to write is reported like any other
            return result
        except AffreviewError as error:
            say(f"Error: {error}")
            ctx.exit(EXIT_IN_USE if isinstance(error, WorkspaceInUseError) else 1)
        except KeyboardInterrupt:
            say("\nStopped. What was done is saved, and the same command carries on from there.")
            ctx.exit(EXIT_INTERRUPTED)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            say(f"Error: {_explained(error)}")
            ctx.exit(1)


def _explained(error: Exception) -> str:
    from affreview.app import diagnostics

    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        with suppress(OSError):
            sys.stdout.close()  # or what it still holds would fail again at exit
        return "The disk is full. Make room, and run the command again."
    return diagnostics.describe(error)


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
    atexit.register(gc.freeze)  # or Python takes every library apart before it exits
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows a pipe is otherwise in a code page
    if context.invoked_subcommand is None:
        context.invoke(open_window)
    elif context.invoked_subcommand not in _UNTUNED:
        context.with_resource(tuned_for_a_command(context.invoked_subcommand))


@main.command("open", hidden=True)
@click.argument("workspace", type=PATH, required=False)
def open_window(workspace: Path | None) -> None:
    """Open the window."""
    from affreview.app.launch import launch

    launch(workspace)


@main.command()
def demo() -> None:
    """Scan the sample logs and open them for review."""
    from affreview.app.launch import launch

    launch(demo=True)


@main.command()
def doctor() -> None:
    """Check the installation: versions, the screener, its device and the desktop."""
    from affreview.app.doctor import checks

    failed = False
    for name, finding, passed in checks():
        click.echo(f"{name:<20}{finding}")
        failed |= not passed
    sys.exit(failed)


for feature in (
    *(importing, safety, scanning, detectors, review, learning, search),
    *(teamwork, insights, lab, training, exporting, privacy),
):
    for command in feature.COMMANDS:
        main.add_command(command)
