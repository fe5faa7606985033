"""Exports: tables for other programs, and reports and checklists for people."""
