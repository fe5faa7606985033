"""Recognising a conversation in a log as one that is stored, or as another part of one."""
