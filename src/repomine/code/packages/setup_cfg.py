"""`setup.cfg`, as setuptools and pbr read it."""

import configparser
import re

from repomine.code.packages import pypi
from repomine.code.packages.entries import DefinedPackage, Entries, Include, Malformed, decoded


def read(data: bytes, include: Include) -> Entries:
    """`include` is told each file that `file:` names."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(decoded(data).splitlines(), "setup.cfg")
    except configparser.Error as error:
        on_one_line = " ".join(str(error).split())
        raise Malformed(on_one_line[:200]) from None
    if parser.has_option("metadata", "name"):
        yield DefinedPackage(ecosystem="pypi", package=parser.get("metadata", "name"))
    for section in parser.sections():
        for key, value in parser.items(section):
            scope = _scope(section, key.replace("-", "_"))
            if scope is None:
                continue
            if value.strip().startswith("file:"):
                for name in value.strip().removeprefix("file:").split(","):
                    if name.strip():
                        include(name.strip(), scope)
            else:
                yield from pypi.listed(_one_to_a_line(section, value), scope, f"{section}.{key}")


def _scope(section: str, key: str) -> str | None:
    """None for a setting that holds no requirements."""
    if section in ("options.extras_require", "extras"):
        return "optional"
    if section == "options":
        return pypi.SETUP_KEYWORDS.get(key)
    if section == "metadata" and key == "requires_dist":
        return "runtime"
    return None


def _one_to_a_line(section: str, value: str) -> str:
    if "\n" not in value:
        # On one line a semicolon parts requirements, but people also write a marker there.
        value = re.sub(r";(?![^;]*['\"])", "\n", value)
    if section == "extras":  # pbr puts a colon before a marker.
        value = re.sub(r":(?=[ (]*[a-z_]+ *[<>=!])", ";", value)
    return value
