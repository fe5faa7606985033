"""The Stress lab view."""
