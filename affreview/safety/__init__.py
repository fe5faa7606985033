"""Escalations, their rules, and the audit of whole conversations."""
