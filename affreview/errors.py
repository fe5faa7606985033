"""Failures that are the user's to hear about. Each message is a plain, complete sentence."""


class AffreviewError(Exception):
    """Something asked for could not be done, and the message says why."""


class StoppedError(AffreviewError):
    """The user stopped a job in the middle of a step. Jobs that have work to keep catch it."""


class WorkspaceError(AffreviewError):
    """A workspace is missing, damaged, from a newer version or cannot be written."""


class WorkspaceInUseError(WorkspaceError):
    """Another program has the workspace open."""


class LogError(AffreviewError):
    """A log file could not be read."""


class ModelError(AffreviewError):
    """A model could not be loaded or run."""


class ExportError(AffreviewError):
    """An export could not be written."""


class ReviewError(AffreviewError):
    """A verdict, finding or codebook change was refused."""


class LabError(AffreviewError):
    """A run of the stress lab, or a file for one, was refused."""
