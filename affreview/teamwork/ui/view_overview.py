"""Who has sent back what, and how far the reviewers agree."""

from collections.abc import Sequence

from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from affreview.stats.agreement import FEWEST_CONVERSATIONS, Figure
from affreview.teamwork.agreement import About, Measure
from affreview.teamwork.packs.store import Progress
from affreview.widgets.controls import STRETCH, column, label, plain_table, row, tick_box
from affreview.wording import counted

_ABOUT = {
    About.VERDICT: ("Verdict", "turn"),
    About.TAG: ("Tag", "turn"),
    About.CONVERSATION_TAG: ("Conversation tag", "conversation"),
    About.RUBRIC: ("Rubric", "conversation"),
}
_NO_PACKS = (
    "No packs have been given out. Choose Assign to share a sample of conversations among "
    "colleagues. They need the app and the passphrase, and no model."
)
_NO_OVERLAP = (
    "Nothing has two reviewers' answers yet. Assign a sample with overlap, and merge the packs "
    "when they come back."
)
_HOW_TO_READ = (
    "Krippendorff's alpha is 1 for full agreement and 0 for chance, and has no value where every "
    "answer is the same. A rare tag has high agreement just by being left off, so read its alpha. "
    f"An interval needs {FEWEST_CONVERSATIONS} conversations. Settling changes none of this."
)


def _figure(figure: Figure, form: str) -> str:
    if figure.value is None:
        return "not defined"
    if figure.low is None or figure.high is None:
        return form.format(figure.value)
    return f"{form.format(figure.value)}  ({form.format(figure.low)} to {form.format(figure.high)})"


def _pack_line(pack: Progress) -> list[str]:
    state = "○ Not back yet"
    if pack.returned_at:
        mark = "✓ Back" if pack.answered >= pack.turns else "◐ Back in part"
        state = f"{mark}, {pack.returned_at.astimezone():%d %b %H:%M}"
    return [
        pack.reviewer,
        f"{pack.assigned_at.astimezone():%d %b %Y}",
        f"{pack.conversations:,}",
        "Masked" if pack.masked else "Not masked",
        f"{pack.answered:,} of {pack.turns:,}",
        state,
    ]


def _measure_line(measure: Measure) -> list[str]:
    (about, noun), found = _ABOUT[measure.about], measure.agreement
    compared = counted(found.items, noun)
    if noun == "turn":
        compared += f" in {counted(found.conversations, 'conversation')}"
    given = f"{measure.given_by_all:,} of {measure.given_by_any:,}" if measure.given_by_any else ""
    name = "" if measure.about is About.VERDICT else f": {measure.name}"
    figures = _figure(found.percent, "{:.0f}%"), _figure(found.alpha, "{:.2f}")
    return [about + name, compared, f"{found.answers:,}", *figures, given]


class Overview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.packs = plain_table(
            "Packs",
            {
                "Reviewer": 220,
                "Assigned": 140,
                "Conversations": 140,
                "Text": 140,
                "Turns answered": 160,
                "Status": 100,
            },
        )
        self.measures = plain_table(
            "Agreement",
            {
                "What": 330,
                "Compared": 240,
                "Answers": 90,
                "Agreement (95% interval)": 200,
                "Alpha (95% interval)": 190,
                "Unanimous, where given": 100,
            },
        )
        self.blind_only = tick_box("Only answers given &blind", ticked=False)
        self._no_packs = label(_NO_PACKS, "muted", wrap=True)
        self._reading = label(kind="muted", wrap=True)
        layout = column(
            label("Packs", "heading"),
            self._no_packs,
            self.packs,
            row(label("Agreement", "heading"), STRETCH, self.blind_only),
            self._reading,
            self.measures,
            margin=12,
        )
        layout.setStretchFactor(self.packs, 1)
        layout.setStretchFactor(self.measures, 3)
        self.setLayout(layout)
        self.setFocusProxy(self.measures)

    def show_packs(self, packs: Sequence[Progress]) -> None:
        _fill(self.packs, [_pack_line(pack) for pack in packs])
        self.packs.setVisible(bool(packs))
        self._no_packs.setVisible(not packs)

    def show_measures(self, measures: Sequence[Measure]) -> None:
        _fill(self.measures, [_measure_line(measure) for measure in measures])
        self._reading.setText(_HOW_TO_READ if measures else _NO_OVERLAP)


def _fill(table: QTreeWidget, lines: Sequence[Sequence[str]]) -> None:
    table.clear()
    table.addTopLevelItems([QTreeWidgetItem(line) for line in lines])
