"""The window's filters, as options."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from affreview.emotions import EMOTIONS
from affreview.records import Flag, Verdict

if TYPE_CHECKING:
    from affreview.workspace.codebook import Codebook
    from affreview.workspace.filters import Filter

_UNREAD = "unread"


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    def one_of(*values: str) -> click.Choice[str]:
        return click.Choice([*map(str, values)], case_sensitive=False)

    day = click.DateTime(["%Y-%m-%d"])
    options = [
        click.option("--flag", type=one_of(*Flag), help="Only turns with this flag."),
        click.option(
            "--emotion", type=one_of(*EMOTIONS), metavar="NAME", help="With this emotion."
        ),
        click.option("--tag", metavar="NAME", help="With this tag."),
        click.option("--verdict", type=one_of(*Verdict, _UNREAD), help="With this verdict."),
        click.option("--since", type=day, help="From this day on, in UTC."),
        click.option("--until", type=day, help="Up to and including this day."),
        click.option("--metadata", metavar="FIELD=VALUE", multiple=True, help="With this value."),
        click.option("--text", default="", help="Containing these words."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def as_filter(
    codebook: Codebook,
    *,
    flag: str | None,
    emotion: str | None,
    tag: str | None,
    verdict: str | None,
    since: datetime | None,
    until: datetime | None,
    metadata: tuple[str, ...],
    text: str,
) -> Filter:
    from affreview.workspace.filters import Filter

    pairs = [pair.partition("=") for pair in metadata]
    if not all(sign for _, sign, _ in pairs):
        raise click.BadParameter("write it as FIELD=VALUE.", param_hint="--metadata")
    return Filter(
        flag=Flag(flag) if flag else None,
        emotion=emotion,
        tag=codebook.named(tag).id if tag else None,
        verdict=Verdict(verdict) if verdict and verdict != _UNREAD else None,
        unread=verdict == _UNREAD,
        since=since.date() if since else None,
        until=until.date() if until else None,
        metadata=tuple((field, value) for field, _, value in pairs),
        text=text,
    )
