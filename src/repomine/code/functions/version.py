"""Apart from the rest, so that a process which only declares a task need not load a reader."""

from importlib.metadata import version

from repomine.code.functions.language_tables import GRAMMARS
from repomine.code.languages import languages_version

_GRAMMAR_MODULES = sorted({f"tree_sitter_{grammar.package}" for grammar in GRAMMARS.values()})
READERS = ("lizard", "tree_sitter", *_GRAMMAR_MODULES)
"""The libraries that functions are read with. Each is loaded only when a file needs it."""

FUNCTIONS_VERSION = ", ".join([*(f"{reader} {version(reader)}" for reader in READERS), languages_version()])
"""What belongs in the `version` of a task whose rows depend on `Blob.functions`."""
