"""The menu's commands for review packs."""

from affreview.ui.commands import Handlers
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature


class Teamwork(Feature):
    def handlers(self) -> Handlers:
        if self.page.in_pack:
            return {"return-pack": self._send_back}
        return {"merge-packs": self._merge}

    def _send_back(self) -> None:
        from affreview.ui.teamwork.pack_dialogs import ReturnDialog

        present(ReturnDialog(self.page))

    def _merge(self) -> None:
        from affreview.ui.teamwork.opening import ask_for_returns

        ask_for_returns(self.page)
