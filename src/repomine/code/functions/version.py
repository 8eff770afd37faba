"""Apart from the rest, so that a process which only declares a task need not load lizard."""

from importlib.metadata import version

from repomine.code.languages import languages_version

FUNCTIONS_VERSION = f"2, lizard {version('lizard')}, {languages_version()}"
"""What belongs in the `version` of a task whose rows depend on `Blob.functions`."""
