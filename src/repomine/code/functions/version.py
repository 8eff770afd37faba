"""Apart from the rest, so that a process which only declares a task need not load a reader."""

from importlib.metadata import version

from repomine.code.functions.tables import GRAMMARS
from repomine.code.languages import languages_version

_PACKAGES = sorted({f"tree-sitter-{grammar.package}" for grammar in GRAMMARS.values()})
_READERS = [f"{package} {version(package)}" for package in ("lizard", "tree-sitter", *_PACKAGES)]

FUNCTIONS_VERSION = ", ".join([*_READERS, languages_version()])
"""What belongs in the `version` of a task whose rows depend on `Blob.functions`."""
