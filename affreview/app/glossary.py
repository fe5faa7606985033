"""The interface's terms in everyday words, for the Help menu and the top bar's tooltips."""

from PySide6.QtWidgets import QDialog, QFormLayout, QFrame, QScrollArea, QWidget

from affreview.widgets.controls import STRETCH, button, column, label, panel, row

PURPOSES = {
    "view-review": "Read the flagged turns, and say whether the bot understood the user.",
    "view-audit": "For the lead: urgent conversations, second opinions and sign-off.",
    "view-insights": "How often the bot goes wrong, where, and which problems to fix.",
    "view-explore": "Find turns by what they mean, and see their common themes.",
    "view-lab": "Test a bot on made-up conversations before you release it.",
    "digest": "What has changed since you last looked.",
    "import": "Add chat logs to this workspace.",
    "scan": "Look through new turns for ones worth reading. It starts by itself after an import.",
    "judge": "Have a larger model check the flags again.",
    "export": "Save a checklist, a report or a table to share.",
    "return-pack": "Save your answers as a file for the lead.",
}
"""What each tab and button of the top bar is for, by its command."""

_TERMS = {
    "Workspace": "One file that holds your logs and all the review work on them.",
    "Turn": "What the user said, with the bot's reply to it.",
    "Misread": "A reply that missed or mistook what the user felt or meant.",
    "Flag": "The app's guess that a turn is worth reading. It is often wrong.",
    "Verdict": "Your answer on a turn: fine, misread, other problem or unsure.",
    "Risk": "Danger to a person, such as self-harm. You assess it apart from the verdict.",
    "Tag": "The name of a kind of fault, such as “Missed emotion”. The codebook lists them.",
    "Finding": "A tag that you have put on a turn, with any note and quoted words.",
    "Problem": "Findings that one fix would cure.",
    "Detector": "A flag of your own, made from phrases or examples of what to look for.",
    "Batch": "The turns chosen for you today, as many as fit the time you have.",
    "Random sample": "Turns drawn by chance. Only these can show how common misreads are.",
    "Blind": "Reviewed with the flags and other people's answers hidden.",
    "Stress": "How hard the user's words are to read, from 0 to 3. It is not how upset they are.",
    "Degradation": "How much of the user's meaning a misread lost, from 1 to 3.",
    "Escalation": "A conversation that the lead must act on.",
    "Rubric": "The questions that the lead answers about a whole conversation.",
    "Review pack": "A file of conversations that you send to a colleague for a second opinion.",
    "Masking": "Hiding names, contact details and the like.",
    "Screener": "The small model inside the app. It reads every turn in a scan, and raises flags.",
    "Judge": "An optional larger model that checks the flags again.",
}


class Glossary(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("What the words mean")
        terms = QFormLayout(horizontalSpacing=16)
        for term, meaning in _TERMS.items():
            terms.addRow(label(term, "heading"), label(meaning, wrap=True))
        scroll = QScrollArea(widgetResizable=True)
        scroll.setAccessibleName("Terms")
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setWidget(panel(terms))
        self.setLayout(column(scroll, row(STRETCH, button("Close", self.accept)), margin=12))
        self.resize(720, 560)
