"""Which judges' ratings count."""

from collections import Counter
from typing import Any

from affreview.lab import store_lab_answers
from affreview.lab.results.measures import Outcome
from affreview.wording import counted
from affreview.workspace.database import Database


def trusted_answers(database: Database, run: int, outcome: Outcome) -> dict[str, dict[str, Any]]:
    """Return the answers of the judges that passed their check, by judge's name and item.

    Each other judge gets a note in `outcome`.
    """
    answers = store_lab_answers.answers(database, run)
    raters = store_lab_answers.raters(database)
    namesakes = Counter(rater.name for rater in raters.values())
    trusted = {}
    for identity, rater in raters.items():
        own = {answer.item: answer.value for answer in answers if answer.judge == identity}
        name = rater.name if namesakes[rater.name] == 1 else f"{rater.name} {identity[:4]}"
        if own and rater.passed_check:
            trusted[f"Judge {name}"] = own
        elif own:
            outcome.notes.append(
                f"Unchecked: {name} failed the quick check. Its ratings of "
                f"{counted(len(own), 'conversation')} are stored, and count in no figure."
            )
    return trusted
