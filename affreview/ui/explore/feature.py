"""Exploring from the Review view."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from affreview.records import Role
from affreview.ui.commands import Handlers
from affreview.ui.feature import Feature

if TYPE_CHECKING:
    from affreview.ui.explore.view import ExploreView


class Exploring(Feature):
    def handlers(self) -> Handlers:
        return {"more-like-this": self._more_like_this}

    def _more_like_this(self) -> None:
        if not self.page.review.has_turn:
            return
        pane = self.page.review.conversation
        if pane.turn.text_of(Role.USER).strip():
            cast("ExploreView", self.page.show_view("explore")).find_like(pane.place)
        else:
            self.page.refuse("The user says nothing in this turn, so there is nothing to go by.")
