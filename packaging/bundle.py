"""Build the desktop bundle for this operating system, or check the Linux one."""

from pathlib import Path

import click
from bundling import building, llama
from bundling.places import BUNDLE


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option(
    "--gpu",
    type=click.Choice([*llama.GPUS, "none"]),
    default=llama.USUAL_GPU,
    show_default=True,
    help="The GPU backend. Building it takes its SDK.",
)
@click.option("--archive", is_flag=True, help="Also pack it into one file, with a checksum.")
def build(gpu: str, archive: bool) -> None:
    """Build it in dist/, from this checkout and the packages of this Python."""
    building.build(None if gpu == "none" else gpu)
    click.echo(building.archive(gpu) if archive else BUNDLE)


@main.command()
@click.option("--judge", type=click.Path(exists=True, path_type=Path), help="A GGUF file to try.")
def check(judge: Path | None) -> None:
    """Use it as an ordinary user with no network and no Python. Run this as root."""
    from bundling import checking

    checking.check(judge)


if __name__ == "__main__":
    main()
