"""The menu's commands for review packs, and settling a turn from another view."""

from affreview.records import Place
from affreview.ui.commands import Handlers
from affreview.ui.context import WorkspaceContext
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature


class Teamwork(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        context.settling_wanted.connect(self._settle)

    def handlers(self) -> Handlers:
        if self.context.in_pack:
            return {"return-pack": self._send_back}
        return {"merge-packs": self._merge}

    def _send_back(self) -> None:
        from affreview.ui.teamwork.pack_dialogs import ReturnDialog

        present(ReturnDialog(self.context))

    def _merge(self) -> None:
        from affreview.ui.teamwork.opening import ask_for_returns

        ask_for_returns(self.context)

    def _settle(self, place: Place) -> None:
        from affreview.ui.teamwork.settle_dialog import ask_to_settle

        ask_to_settle(self.context, place)
