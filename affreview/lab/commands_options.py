"""The options that the lab's commands share."""

from collections.abc import Callable
from typing import Any

import click

from affreview.scanning.commands_judging import MODEL_HELP
from affreview.terminal import PATH

_Decorator = Callable[[Any], Any]


def _together(*decorators: _Decorator) -> _Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def number(names: str, default: int, least: int, most: int, about: str) -> _Decorator:
    """`names` is the option, and after it any other name for its value."""
    kind = click.IntRange(least, most)
    return click.option(*names.split(), type=kind, default=default, show_default=True, help=about)


def model(flag: str) -> _Decorator:
    return click.option(flag, "model", metavar="MODEL", required=True, help=MODEL_HELP)


workspace = click.argument("workspace", type=PATH)
mask = click.option(
    "--mask/--no-mask", "masked", default=True, show_default=True, help="Hide personal details."
)
scan = click.option("--no-scan", "scan", flag_value=False, default=True, help="Scan later.")
of_a_run = _together(
    click.option("--name", default="", help="For this model or version, in the results."),
    number("--seed", 0, 0, 2**31 - 1, "Another seed is another run."),
)
of_a_bot = _together(
    model("--bot"),
    click.option("--system", default="", metavar="TEXT", help="The bot's system prompt."),
    click.option("--system-file", type=PATH, help="A file that holds the system prompt."),
    of_a_run,
    click.option("--temperature", type=click.FloatRange(0, 2), default=0.7, show_default=True),
    number("--max-tokens most_tokens", 256, 1, 32_000, "Of a reply."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3_600, min_open=True),
        default=120,
        show_default=True,
        help="Seconds to wait for a server.",
    ),
    scan,
)


def with_prompt(settings: dict[str, Any]) -> dict[str, Any]:
    """The values of `of_a_bot`, with any file read into the system prompt."""
    from affreview.lab.plans import read_text

    file = settings.pop("system_file")
    if file and settings["system"]:
        raise click.UsageError("Give --system or --system-file, not both.")
    return settings | {"system": (read_text(file) if file else settings["system"]).strip()}
