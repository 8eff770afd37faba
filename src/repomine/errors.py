"""The error that stands for a wrong call."""


class UsageError(Exception):
    """The call cannot be carried out as made. The message names the cause and the remedy."""
