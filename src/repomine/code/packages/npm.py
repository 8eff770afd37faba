"""npm's `package.json`."""

import json
from typing import Any

from repomine.code.packages.entries import Dependency, Entries, Malformed, decoded, value_at

_SCOPE_BY_SECTION = {
    "dependencies": "runtime",
    "devDependencies": "development",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}


def read(data: bytes) -> Entries:
    document = value_at(dict, json.loads(decoded(data)))
    for section, scope in _SCOPE_BY_SECTION.items():
        for name, wanted in _versions_by_name(document, section).items():
            if name.startswith("//"):  # JSON's stand-in for a comment.
                continue
            if not isinstance(wanted, str):
                yield Malformed(f"{section}: the version of {name[:100]!r} is not text")
                continue
            if wanted.startswith("npm:"):  # The entry's name is only an alias.
                name, wanted = _name_and_version(wanted.removeprefix("npm:"))
            yield Dependency(
                ecosystem="npm",
                package=_storable(name) or None,
                requirement=_storable(wanted) or None,
                scope=scope,
            )


def _versions_by_name(document: dict[str, Any], section: str) -> dict[str, Any]:
    listed = document.get(section)
    if not isinstance(listed, list):
        return value_at(dict, document, section)
    # npm's first versions wrote a list of `name@version`.
    texts = [value_at(str, {section: entry}, section) for entry in listed]
    return dict(map(_name_and_version, texts))


def _name_and_version(text: str) -> tuple[str, str]:
    """Splits at the first `@` but for a leading one, as in `@scope/name@1.0`."""
    rest_of_name, _, version = text[1:].partition("@")
    return text[:1] + rest_of_name, version


def _storable(text: str) -> str:
    """JSON can escape half of a surrogate pair, which no table can hold."""
    return text.encode(errors="backslashreplace").decode()
