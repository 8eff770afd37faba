"""Mine the history of many Git repositories."""

__version__ = "0.1.0"
