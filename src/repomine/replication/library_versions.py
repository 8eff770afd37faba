"""The versions of the libraries that a run stood on."""

import re
from importlib import metadata

from repomine import __version__
from repomine.runtime.run.origin import RunOrigin

_NAME = re.compile(r"[\w.-]+")


def used(origin: RunOrigin, repomine_version: str) -> dict[str, str]:
    """repomine, what the study imports or starts, and all that those require, as they were at the run."""
    versions = {_normal(name): version for name, version in origin.installed.items()}
    versions["repomine"] = repomine_version
    by_module = metadata.packages_distributions()
    wanted = ["repomine", *origin.programs]
    for module in origin.modules:
        wanted += by_module.get(module, [module])
    found = {}
    while wanted:
        name = _normal(wanted.pop())
        if name in versions and name not in found:
            found[name] = versions[name]
            wanted += _required_by(name)
    return dict(sorted(found.items()))


def differences(recorded: dict[str, str]) -> list[str]:
    """Such as `duckdb 1.3.0 in place of 1.2.0`."""
    found = []
    for name, version in recorded.items():
        try:
            here = __version__ if name == "repomine" else metadata.version(name)
        except (metadata.PackageNotFoundError, ValueError):
            found.append(f"no {name}")
            continue
        if here != version:
            found.append(f"{name} {here} in place of {version}")
    return found


def _required_by(name: str) -> list[str]:
    try:
        requirements = metadata.requires(name) or []
    except metadata.PackageNotFoundError:
        return []
    names = (_NAME.match(requirement) for requirement in requirements if "extra ==" not in requirement)
    return [name[0] for name in names if name]


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
