"""How many names masking finds, and how much else it hides.

python -m tests.benchmarks.masking_quality ../shared/data [--split dev]

GoEmotions has `[NAME]` wherever a comment named someone. Each such place is given a name from the
model-written lists below, so the contexts are real and the mix of names is not. CounselChat's
questions had their names removed, so nearly all that is hidden there is hidden needlessly.
"""

import random
from pathlib import Path

import click

from affreview.masking.masker import Masker
from affreview.training import corpora

PLACE = "[NAME]"
NAMES = {
    "Common": "Sarah James Maria David Aisha Mohammed Priya Chen Emily Carlos Olivia Daniel",
    "Rare": "Elowen Thaddea Chukwuemeka Saoirse Anahera Kalindi Bryony Tevita Ffion Zhiwei Kendrix",
    "Also a word": "Mark Grace Rose Will Hope Jack Faith Bill Dawn Hunter Summer Chase",
}
MASKER = Masker(b"")


def recall(comments, names):
    rng, found = random.Random(0), 0
    for comment in comments:
        name, start = rng.choice(names), comment.index(PLACE)
        cuts = MASKER.mask(comment.replace(PLACE, name)).cuts
        found += any(cut.start <= start and start + len(name) <= cut.end for cut in cuts)
    return found / len(comments)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--split", type=click.Choice(["dev", "test"]), default="test")
def main(data, split):
    comments = [text for text, _ in corpora.goemotions(data, split) if PLACE in text]
    click.echo(f"Names found in {len(comments):,} comments, with a capital and without")
    for kind, names in NAMES.items():
        shares = (recall(comments, spelt.split()) for spelt in (names, names.lower()))
        click.echo(f"{kind:<14}" + "".join(f"{share:8.0%}" for share in shares))

    # Its questions have no test split of their own, so every other one is kept for that.
    rows = corpora.csv_rows(data / "counselchat" / "answers.csv")
    asked = {row["questionText"] for row in rows if int(row["questionID"]) % 2 == (split == "test")}
    hidden = [len(MASKER.mask(text).cuts) for text in asked]
    words = sum(len(text.split()) for text in asked)
    click.echo(
        f"Hidden needlessly: {sum(hidden):,} stretches in {words:,} words, "
        f"in {sum(map(bool, hidden)):,} of {len(asked):,} questions"
    )


if __name__ == "__main__":
    main()
