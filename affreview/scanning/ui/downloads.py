"""Downloads of models. The window keeps them, so they outlast a dialog or a workspace."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from affreview.inference.catalogue import GB, Entry
from affreview.jobs import JobContext, Progress
from affreview.scanning import models
from affreview.widgets.jobs import Job, JobManager

DOWNLOAD, REMOVAL = "download", "removal"


class Downloads(JobManager):
    """A lane for each model. It is never closed, since a connection can stall for a long time."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._latest: dict[Entry, Job] = {}

    @classmethod
    def of(cls, widget: QWidget) -> "Downloads":
        return widget.window().findChild(cls) or cls(widget.window())

    def download(self, entry: Entry, then: Callable[[bool], object] = lambda _: None) -> None:
        work = partial(models.download, entry)
        job = self._latest[entry] = self.start(DOWNLOAD, "", work, then, lane=entry.name)
        job.progress = Progress("Connecting", entry.fetched / GB / entry.gigabytes)

    def remove(self, entry: Entry) -> None:
        def work(_: JobContext) -> None:
            models.remove(entry)

        self._latest[entry] = self.start(REMOVAL, "Removing", work, lane=entry.name)

    def running(self, entry: Entry) -> Job | None:
        return self.current(entry.name)

    def failure(self, entry: Entry) -> str:
        job = self._latest.get(entry)
        return str(job.error) if job and job.error and not self.running(entry) else ""
