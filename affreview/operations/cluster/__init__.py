"""Scanning on a Ray cluster. The models run on its nodes; only this process has the workspace."""

from affreview.operations.cluster.connection import connected, warning

__all__ = ["connected", "warning"]
