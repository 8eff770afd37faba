"""Which declarations say that a project uses someone else's package, as conditions in SQL."""

IS_OF_THE_PROJECT = "package IS NOT NULL AND scope <> 'managed' AND role IN ('project', 'docs')"
"""A managed entry only fixes a version."""
IS_USED = f"{IS_OF_THE_PROJECT} AND NOT own"
