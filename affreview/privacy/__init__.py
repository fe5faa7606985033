"""Erasure, backups, the team's masking terms, and checking the audit trail."""
