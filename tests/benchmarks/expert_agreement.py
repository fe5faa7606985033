"""Agreement among the three experts of Lend an Ear, beside the `krippendorff` library's figures.

python -m tests.benchmarks.expert_agreement ../shared/data

Each expert's published ratings are entered in a review pack of their own and merged, so the figures
are those that a lead would be shown.
"""

import os
import tempfile
from pathlib import Path

import click
import krippendorff

from affreview.masking.masker import UNMASKED
from affreview.safety import rubric
from affreview.teamwork.exports import agreement_rows
from affreview.training.corpora import csv_rows
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest, Filter
from tests.support import chat, take
from tests.team import Team

SCALE = 5


def measured(sheets, questions, folder):
    with Database(folder / "lead.affreview", create=True) as database:
        take(database, *(chat(id_, f"Conversation {id_}", "Reply") for id_ in sheets["expert1"]))
        anchors = [str(score) for score in range(1, SCALE + 1)]
        rubric.save(database, [rubric.Question(q, "", q, "", anchors) for q in questions])
        team = Team(database, folder).assign(*sheets, conversations=100, masked=False)
        for name, sheet in sheets.items():
            with team.reviewing(name) as expert:
                asked = rubric.load(expert.database).questions
                for each in expert.conversations:
                    for question in asked:
                        score = int(sheet[each.label][question.id])
                        rubric.rate(expert.session, each, question, score)
        team.merge()
        return agreement_rows(database, ExportRequest(Filter(), "", UNMASKED)).to_pylist()


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data):
    sheets = {
        path.stem.partition("_")[0]: {row.pop("conversation_id"): row for row in csv_rows(path)}
        for path in sorted((data / "lend_an_ear").glob("expert*_ratings.csv"))
    }
    ids = list(sheets["expert1"])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        rows = measured(sheets, list(sheets["expert1"][ids[0]]), Path(folder))
    for row in rows:
        given = [[int(sheet[id_][row["name"]]) for id_ in ids] for sheet in sheets.values()]
        theirs = krippendorff.alpha(given, level_of_measurement="ordinal")
        click.echo(
            "{name:<28} {items} items, {answers} answers  "
            "{percent:.0f}% ({percent_low:.0f} to {percent_high:.0f})  "
            "alpha {alpha:.3f} ({alpha_low:.2f} to {alpha_high:.2f})".format(**row)
            + f"  library {theirs:.3f}, off by {abs(theirs - row['alpha']):.0e}"
        )


if __name__ == "__main__":
    main()
