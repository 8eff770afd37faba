"""The scenario format, how it is loaded, and the scenarios that are shipped."""
