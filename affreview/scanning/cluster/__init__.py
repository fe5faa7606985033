"""Scanning on a Ray cluster. The models run on its nodes; only this process has the workspace."""
