"""Slow calls: those of tasks that are `async`, kept or limited, or that take batches of other than files.

Their results are *answers*. Slots ask the run's one `desk` for them over a `line`, and `choosing` tests their
bases. So a limit holds for the whole run, and no two machines make the same call.
"""
