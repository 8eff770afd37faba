"""Carries out a run: ledger, workers, slots, the clone cache and the drivers."""
