"""Composer's `composer.json`."""

import json
import re

from repomine.code.packages.entries import (
    Dependency,
    Entries,
    Malformed,
    decoded,
    defined,
    storable,
    value_at,
)

_SCOPE_BY_SECTION = {"require": "runtime", "require-dev": "development"}
_PLATFORM = re.compile(r"php(-[^/]+)?|hhvm|(ext|lib)-[^/]+|composer(-(plugin|runtime)-api)?")
"""PHP itself, its extensions and Composer are required like packages, but nothing installs them."""


def read(data: bytes) -> Entries:
    document = value_at(dict, json.loads(decoded(data)))
    yield from defined("composer", document, "name")
    for section, scope in _SCOPE_BY_SECTION.items():
        for name, wanted in value_at(dict, document, section).items():
            package = storable(name).lower()
            if not isinstance(wanted, str):
                yield Malformed(f"{section}: the version of {name[:100]!r} is not text")
            elif not _PLATFORM.fullmatch(package):
                yield Dependency(
                    ecosystem="composer",
                    package=package or None,
                    requirement=storable(wanted) or None,
                    scope=scope,
                )
