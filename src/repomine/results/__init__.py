"""A run's tables, its manifest and its trace: writing them, and reading them back."""
