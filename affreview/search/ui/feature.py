"""Exploring from the Review view."""

from __future__ import annotations

from affreview.records import Role
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import EXPLORE, Feature


class Exploring(Feature):
    def handlers(self) -> Handlers:
        return {"more-like-this": self._more_like_this}

    def _more_like_this(self) -> None:
        if not (current := self.context.current):
            return
        if current.turn.text_of(Role.USER).strip():
            self.context.show_place(current.place, EXPLORE)
        else:
            self.context.refuse("The user says nothing in this turn, so there is nothing to go by.")
