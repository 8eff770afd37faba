"""The packages that a repository's dependency files declare. Nothing in them is run."""

from packaging.utils import canonicalize_name

from repomine.code.packages.entries import Dependency, DependencyScope, Malformed, Unread

__all__ = ["Dependency", "DependencyScope", "Malformed", "Unread", "canonical_package"]


def canonical_package(package: str) -> str:
    """Give one spelling for a package's name, whatever its letter case and use of `-`, `_` and `.`."""
    return canonicalize_name(package)
