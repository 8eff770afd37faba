"""The packages that a repository's dependency files declare. Nothing in them is run."""

from packaging.utils import canonicalize_name

from repomine.code.packages.entries import DefinedPackage, Dependency, DependencyScope, Malformed, Unread

__all__ = ["Dependency", "DependencyScope", "Malformed", "Unread", "canonical_package", "identity"]


def canonical_package(package: str) -> str:
    """Give one spelling for a package's name, whatever its letter case and use of `-`, `_` and `.`."""
    return canonicalize_name(package)


def identity(ecosystem: str, package: str) -> DefinedPackage:
    """The same for all spellings that the ecosystem takes for one package."""
    if ecosystem in ("pypi", "cargo"):
        package = canonical_package(package)
    elif ecosystem in ("nuget", "composer"):
        package = package.lower()
    return DefinedPackage(ecosystem=ecosystem, package=package)
