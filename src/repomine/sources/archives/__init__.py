"""Zip and tar archives as sources: their addresses, and the order of a project's versions."""
