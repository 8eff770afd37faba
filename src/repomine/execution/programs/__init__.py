"""Runs the tasks that `rm.command` declares. Only a run that has one imports this package."""
