"""The error that stands for a wrong call."""


class UsageError(Exception):
    """The call cannot be carried out as made. The message names the cause and the remedy."""


class RunError(Exception):
    """A run had to stop, as on a full disk. What it had done is kept, and the same call resumes it."""
