"""Takes the docs' pictures of the five views, from the demo after a real scan.

    xvfb-run -s "-screen 0 1366x768x24" python -m tests.app.screenshots docs

No person gave any label in them. This script gives the verdicts, and the lab's bots are scripts.
"""

import os
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import click
from PIL import Image
from PySide6.QtWidgets import QApplication

from affreview.app.window import MainWindow
from affreview.lab import plans
from affreview.lab.plans import Ladder
from affreview.records import Flag, Verdict
from affreview.review import sampling
from affreview.widgets.settings import Settings
from affreview.workspace.changes import Topic
from affreview.workspace.view_model import ConversationViewModel
from tests.driving import press, settled, write
from tests.lab import bots

REVIEWER = "script"


def review(window):
    press("B")
    pane = settled(window).conversation
    for _ in window.page.review.queue.model.places:
        if set(pane.view_model.assessments[pane.turn.number].flags) == {Flag.MISREAD, Flag.MIXED}:
            break
        press("J")
    press("W", "W", "1")


def audit(window):
    press("Alt+2")


def insights(window):
    """The script tags at random what the screener has flagged, so the rates mean nothing."""
    session, chance = window.page.context.session, random.Random(0)
    session.flags_visible = False
    sampling.draw(session.database, 200)
    for _, place in sampling.waiting(session.database):
        view_model = ConversationViewModel.load(session.database, place.conversation)
        conversation, turn = view_model.conversation, view_model.conversation.turn(place.turn)
        if Flag.MISREAD in view_model.assessments[turn.number].flags:
            tag = session.codebook.on_digit(chance.choice([1, 1, 1, 2, 2, 3, 4, 4, 6, 7, 8]))
            draft = session.draft(conversation, tag, [turn])
            session.save_finding(conversation, replace(draft, severity=chance.randint(1, 3)))
        else:
            session.give_verdict(conversation, turn, Verdict.FINE)
    window.page.context.announce(Topic.DISPLAY)
    press("Alt+3")


def explore(window):
    press("Alt+4")
    write("relieved, but I feel guilty about it")
    press("Return")


def lab(window):
    press("Alt+5")
    view, scenarios = window.page.front, plans.load_suite(most=12)
    for name, answer in (("scripted, steady", bots.steady), ("scripted, brittle", bots.degrading)):
        with bots.bot(answer) as address:
            view.start(Ladder(model=address, name=name, scenarios=scenarios, repeats=1))
            settled(window)
    bots.rate_blind(window.page.database, REVIEWER)
    window.page.context.announce(Topic.DISPLAY)


def save(window, path):
    """In 256 colours, which takes a third of the room."""
    window.grab().save(str(path))
    picture = Image.open(path).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(path, optimize=True)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dark", is_flag=True)
def main(folder, dark):
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_DATA_HOME=home, XDG_CONFIG_HOME=home)
        QApplication([])
        settings = Settings()
        settings.reviewer, settings.dark = REVIEWER, dark
        settings.judge_declined = True
        window = MainWindow()
        window.resize(1366, 768)
        window.show()
        window.open_demo()
        settled(window)
        for arrange in (review, audit, insights, explore, lab):
            arrange(window)
            settled(window)
            window.page.context.say("A script gave every label in this picture.")
            save(window, folder / f"{arrange.__name__}.png")
        window.close()


if __name__ == "__main__":
    main()
