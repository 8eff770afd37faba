"""What a result depends on, whether that still holds, and where results are kept.

`basis` has the record that every kept result carries, and the one test of it. `code` and `inputs` find out
what goes into such a record. `kept` and `store` hold the results of calls, and `agreement` keeps one run's
rows from resting on different things. docs/design/reuse.md explains the whole.
"""
