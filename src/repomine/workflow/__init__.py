"""Streams, steps and aggregates, and how they become jobs.

A study builds a tree of steps (`streams`), which `plan` flattens. A repository's first job chooses the
commits and snapshots to visit (`selection`) and splits them into ranges. Each job pushes its range
through the tree (`runner`, `flow`, `file_flow`) into tables and aggregates (`sinks`).
"""
