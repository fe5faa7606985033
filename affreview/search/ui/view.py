"""The Explore view: search by meaning, themes, and one tag for a whole group."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from affreview.detectors import whole_replies
from affreview.errors import AffreviewError
from affreview.jobs import Progress
from affreview.records import SEVERITIES, Side, TurnRef
from affreview.search import groups
from affreview.search.descriptions import side_meant
from affreview.search.hits import ShownHit, show_hits
from affreview.search.searching import LONG_REPLIES, Searcher, SearcherCache
from affreview.search.themes import REST, Grouping, Theme, themes
from affreview.search.ui.embedding import ModelBar
from affreview.search.ui.results import Results, ThemeList
from affreview.widgets.action_table import with_key
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, column, label, row
from affreview.widgets.dialogs import Form, notify, present
from affreview.wording import counted
from affreview.workspace import vectors
from affreview.workspace.codebook import Codebook, Tag, title
from affreview.workspace.vectors import Hit
from affreview.workspace.view_model import DisplayOptions

_TERMS = (
    "These findings are recorded as bulk: they go on the checklist, but count in no rate and teach "
    "the queue nothing. No verdict is overwritten, and unread risk and the random sample are left "
    "alone. One undo takes them all back."
)


class TagDialog(Form):
    def __init__(
        self, parent: QWidget, book: Codebook, size: int, then: Callable[[Tag, int, str], object]
    ) -> None:
        super().__init__(parent, "Tag a group", f"Tag {counted(size, 'turn')}")
        self._size, self._then = size, then
        self.tag = Choice("Tag", ((title(tag), tag) for tag in book.in_use))
        self.severity = Choice("Severity", ((f"{n} {name}", n) for n, name in SEVERITIES.items()))
        self.note = QLineEdit()
        self._test = label(wrap=True)
        form = QFormLayout()
        form.addRow("&Tag", self.tag)
        form.addRow("", self._test)
        form.addRow("&Severity", self.severity)
        form.addRow("&Note", self.note)
        self.lay_out(form, label(_TERMS, "muted", wrap=True), STRETCH)
        self.resize(500, 320)
        self.tag.currentIndexChanged.connect(self._describe)
        self._describe()

    def submit(self) -> None:
        given = self.tag.value, self.severity.value, self.note.text().strip()
        groups.check_bulk_tags(self._size, *given)
        self._then(*given)

    def _describe(self) -> None:
        if tag := self.tag.value:
            self._test.setText(tag.test)
            self.severity.value = tag.severity


_HEADINGS = {None: "Like", Side.USER: "Users' words like", Side.REPLY: "Replies like"}
_LIMITS = 50, 200, groups.MOST_TURNS


class _Group(NamedTuple):
    """The turns that are listed."""

    heading: str
    hits: Sequence[Hit]
    theme: str | None = None  # the id of its most typical turn


class ExploreView(View):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._keeper = SearcherCache(self.database)
        self._grouping = context.jobs.new_queue()
        self._group: _Group | None = None
        self._search_again: Callable[[], object] | None = None
        self._searching = False
        self._showing: DisplayOptions | None = None

        self.words = QLineEdit(
            placeholderText="Describe what a user or the bot said, in your own words"
        )
        self.words.setAccessibleName("Search by meaning")
        self.words.setClearButtonEnabled(True)
        sides = ("Either side", None), ("Users", Side.USER), ("Replies", Side.REPLY)
        self.side = Choice("Whose words", sides)
        self.side.setMinimumContentsLength(10)
        self.read_on = button(f"{LONG_REPLIES} Read the rest", self._read_long_replies, "link")
        self.read_on.hide()
        self.limit = Choice("How many", ((f"Nearest {count}", count) for count in _LIMITS))
        self.limit.setMinimumContentsLength(10)
        self.model_bar = ModelBar(self.database, context.jobs)
        self.themes, self.results = ThemeList(), Results()
        self.themes.setFixedWidth(22 * self.fontMetrics().height())
        top = row(self.words, self.side, self.limit, button("Search", self._search))
        top.setStretchFactor(self.words, 1)
        middle = row(self.themes, self.results, spacing=16)
        middle.setStretchFactor(self.results, 1)
        layout = column(
            top, row(self.read_on, STRETCH), middle, self.model_bar, margin=12, spacing=10
        )
        layout.setStretchFactor(middle, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.words)
        context.commands.bind(self, {"explore-search": self._go_to_words})

        self.words.returnPressed.connect(self._search)
        self.side.activated.connect(self._search)
        self.limit.activated.connect(lambda: self._search_again and self._search_again())
        self.themes.pick.activated.connect(self._pick_changed)
        self.themes.chosen.connect(self._show_theme)
        self.results.to_open.connect(lambda hit: context.show_place(hit.place))
        self.results.to_liken.connect(lambda hit: self.show_place(hit.place))
        self.results.to_review.connect(self._review)
        self.results.to_tag.connect(self._ask_for_tag)
        self.model_bar.changed.connect(self._model_changed)
        self.background.failed.connect(self._failed)
        context.jobs.closing.connect(self._keeper.interrupt)
        self._clear()

    def own_keys(self) -> Mapping[str, str]:
        return {
            "Space": "Tick or untick the turn",
            "Return": "Open the turn in Review",
            "Alt+A, Alt+D, Alt+O": "Tick all, down to here, or none",
            "Alt+M": "More like this",
            "Alt+S": "Review these turns",
            "Alt+T": "Tag the ticked turns",
        }

    def refresh(self) -> None:
        if self._showing != self.context.showing:  # what is on screen may now have to be hidden
            self._showing = self.context.showing
            self.themes.wait()
            self.results.show_notice("")
            if not self._group or self._group.theme is not None:
                self._clear()
        self.themes.offer(self.context.session.codebook)
        self.model_bar.refresh()
        self.background.run(self._keeper.searcher, key=self._keeper)  # so that the model is ready
        if self._group and not self._searching:
            self._list(self._group, {hit.turn_id for hit in self.results.ticked})
        self._regroup()

    def finish(self) -> None:
        self._keeper.close()

    def show_place(self, place: TurnRef) -> None:
        """List the turns that are like this one."""
        self._find("More like that turn", lambda at, limit: at.like(place, limit))

    def _search(self) -> None:
        if text := " ".join(self.words.text().split()):
            side = self.side.value
            heading = f"{_HEADINGS[side or side_meant(text)]} “{text}”"
            self._find(heading, lambda searcher, limit: searcher.find(text, limit, side), text)

    def _read_long_replies(self) -> None:
        def done(count: int) -> None:
            self.context.jobs.set_outcome(Progress(f"Long replies read to the end: {count:,}."))
            self._search()

        self.read_on.hide()
        read = partial(whole_replies.read, self.database, spare_cores=1)
        self.context.jobs.start("long replies", "Reading long replies", read, done, gives_way=True)

    def _find(
        self, heading: str, find: Callable[[Searcher, int], Sequence[Hit]], typed: str = ""
    ) -> None:
        limit, self._search_again = self.limit.value, partial(self._find, heading, find, typed)
        self._group, self._searching = _Group(heading, ()), True
        self.themes.list.setCurrentRow(-1)
        self.results.heading.setText(heading)
        self.results.show_notice("Searching…")

        def found(hits: Sequence[Hit]) -> None:
            self._searching = False
            self._list(_Group(heading, hits), (), focus=True)
            if typed:
                self.background.run(lambda: caveats(self._keeper.searcher()), self._warn)

        def caveats(searcher: Searcher) -> tuple[str, bool]:
            return searcher.doubt(typed), searcher.skipped_long_replies

        self.background.run(lambda: find(self._keeper.searcher(), limit), found, key=self.results)

    def _warn(self, caveats: tuple[str, bool]) -> None:
        doubt, skipped_long_replies = caveats
        self.read_on.setVisible(skipped_long_replies)
        if doubt:
            self.context.refuse(doubt)

    def _show_theme(self, theme: Theme) -> None:
        self._search_again, self._searching = None, False
        heading = theme.label if theme.label == REST else f"Theme · {theme.label}"
        if len(theme.members) > groups.MOST_TURNS:
            heading += f" (the {groups.MOST_TURNS} most typical)"
        group = _Group(heading, theme.members[: groups.MOST_TURNS], theme.members[0].turn_id)
        self._list(group, () if theme.label == REST else {hit.turn_id for hit in group.hits})

    def _list(self, group: _Group, ticked: Collection[str], *, focus: bool = False) -> None:
        self._group, showing = group, self.context.showing

        def arrived(lines: Sequence[ShownHit]) -> None:
            self.results.heading.setText(group.heading)
            self.results.notice.setText("No turn can be searched yet. Import logs, and scan them.")
            self.results.show_lines(lines, ticked)
            if focus and lines and self.isVisible():
                self.results.table.setFocus()

        self.background.run(
            partial(show_hits, self.database, showing, group.hits), arrived, key=self.results
        )

    def _clear(self) -> None:
        self._group, self._search_again, self._searching = None, None, False
        self.background.forget(self.results)
        self.results.heading.setText("")
        from_review = with_key("In Review, ask for more like the current turn", "more-like-this")
        self.results.show_notice(f"Search by meaning above, or choose a theme.\n{from_review}.")

    def _failed(self, _: AffreviewError) -> None:
        if self._searching:
            self._clear()
        self.background.run(self._keeper.close)  # the next search loads the model afresh

    def _pick_changed(self) -> None:
        self._clear()
        self.themes.wait()
        self._regroup()

    def _model_changed(self) -> None:
        self.refresh()
        if self._search_again:
            self._search_again()

    def _regroup(self) -> None:
        def arrived(grouping: Grouping) -> None:
            self.themes.show_grouping(grouping, self._group and self._group.theme)
            if grouping.themes and not self._group:
                self.themes.list.setCurrentRow(0)

        task = partial(themes, self.database, self.themes.pick.value, self.context.showing)
        self._grouping.run(task, arrived, key=self.themes)

    def _go_to_words(self) -> None:
        self.words.setFocus()
        self.words.selectAll()

    def _review(self, hits: Sequence[Hit]) -> None:
        self.context.show_turns(vectors.as_filter(hits), "From Explore")

    def _ask_for_tag(self, hits: Sequence[Hit]) -> None:
        session, turns = self.context.session, {hit.turn_id: hit.place.conversation for hit in hits}

        def tag(chosen: Tag, severity: int, note: str) -> None:
            self.context.say("Tagging…")
            task = partial(groups.tag_group, session, turns, chosen, severity, note)
            self.background.run(task, self._tagged)

        present(TagDialog(self, session.codebook, len(turns), tag))

    def _tagged(self, tagged: groups.Tagged) -> None:
        self.results.table.setFocus()  # in the search box, undo would be the box's own
        self.context.say(f"Saved · {tagged}" if tagged.change else str(tagged))
        if tagged.spared:
            notify(self, str(tagged))
