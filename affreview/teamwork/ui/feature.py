"""The menu's commands for review packs, and settling a turn from another view."""

from affreview.records import TurnRef
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.dialogs import present


class Teamwork(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        context.settling_wanted.connect(self._settle)

    def handlers(self) -> Handlers:
        if self.context.in_pack:
            return {"return-pack": self._send_back}
        return {"merge-packs": self._merge, "send-list": self._send_list}

    def _send_back(self) -> None:
        from affreview.teamwork.ui.pack_dialogs import ReturnDialog

        present(ReturnDialog(self.context))

    def _send_list(self) -> None:
        from affreview.teamwork.ui.pack_dialogs import SendListDialog

        present(SendListDialog(self.context))

    def _merge(self) -> None:
        from affreview.teamwork.ui.pack_dialogs import ask_for_returns

        ask_for_returns(self.context)

    def _settle(self, place: TurnRef) -> None:
        from affreview.teamwork.ui.case_panel import ask_to_settle

        ask_to_settle(self.context, place)
