"""Which declarations say that a project uses someone else's package, as conditions in SQL."""

# The rows that a vanished repository keeps from an earlier release have null for `role` and `own`.
IS_OF_THE_PROJECT = (
    "package IS NOT NULL AND scope <> 'managed' AND coalesce(role, 'project') IN ('project', 'docs')"
)
"""A managed entry only fixes a version."""
IS_USED = f"{IS_OF_THE_PROJECT} AND own IS NOT true"
