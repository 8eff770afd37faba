"""Mine the history of many Git repositories."""
