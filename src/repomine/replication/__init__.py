"""Replication packages: `exporting` writes one from a run's folder, and `reproducing` mines it again."""
