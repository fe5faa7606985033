"""The progress of the lab's job, and a button to stop it."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from affreview.widgets.controls import Line, button, row
from affreview.widgets.jobs import JobManager

LAB = "lab"


class JobBar(QWidget):
    def __init__(self, jobs: JobManager) -> None:
        super().__init__()
        self._jobs = jobs
        self.status = Line("muted")
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self._bar.setMaximumWidth(110)
        self._bar.setAccessibleName("Progress of the run")
        self._stop = button("S&top", partial(jobs.stop, LAB))
        layout = row(self.status, self._bar, self._stop)
        layout.setStretchFactor(self.status, 1)
        self.setLayout(layout)
        jobs.changed.connect(self._show)
        self._show(LAB)

    def _show(self, lane: str) -> None:
        if lane != LAB:
            return
        job, status = self._jobs.current(LAB), self._jobs.status(LAB)
        self.status.setText("Stopping" if job and job.stop.is_set() else status.text)
        if not status.stalled:
            self._bar.setValue(round(1000 * (status.share or 0)))
        for part in (self._bar, self._stop):
            part.setVisible(job is not None)
