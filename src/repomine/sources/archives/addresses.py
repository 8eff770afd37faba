"""An archive's address, as a source.

A query may say which archive is meant, as `?version=2` does, or be the key to it, as `?token=...` is. A part
counts as a secret if its name says so, or if its value is long and its name does not explain that. Secrets
are split off here with the credentials, and reach no `Source`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from repomine import masking
from repomine.errors import UsageError
from repomine.sources import address
from repomine.sources.source import Archive, Login, Source

_SECRET_NAME = re.compile(
    r"x-(amz|goog|oss)-.*|s[eprtv]|s[kpr][a-z]{1,3}|ses|rsc[a-z]|expires?|policy|code|k|t|pw|pwd|hash|hmac|jwt"
    r"|.*(sig|signature|key|keyid|key-pair-id|auth|credential|session|ticket|token|secret|pass).*",
    re.IGNORECASE,
)
"""With all parts of the signed addresses of S3, Google Cloud, Azure and CloudFront, which never stay."""
_PLAIN_NAME = re.compile(
    r"ref|sha|commit|at|h|id|tag|version|file(name|path)?|path|name|prefix", re.IGNORECASE
)
_LONG = 16


def lone(text: str, base: Path | None) -> tuple[Source, Login | None]:
    """The repository with the one commit of this archive."""
    location, whole_address = located(text, base)
    login = Login(user="", secret="", addresses={"": whole_address}) if whole_address else None
    return of_location(location), login


def of_location(location: str) -> Source:
    archive = Archive(location)
    size = None
    if archive.is_file:
        name = location
        with suppress(OSError):
            size = os.path.getsize(location)
    else:
        _, _, name = location.partition("://")
    return Source(key=name, name=name, location=location, size=size, archives=(archive,))


def located(text: str, base: Path | None) -> tuple[str, str | None]:
    """The real path or the URL without secrets; and the whole URL, if that has any."""
    text = text.removesuffix(address.ARCHIVE_MARK)
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text) or len(text) > address.MAX_ADDRESS:
        raise _refusal(text, "it is too long, or holds a control character or a byte that is not UTF-8")
    if re.search(address.UNREAD_ARCHIVE, text.partition("?")[0]):
        raise _refusal(text, "only zip and tar are read, and a tar may be packed with gzip, bzip2 or xz")
    scheme, separator, _ = text.lower().partition("://")
    if not separator:
        if address.lacks_scheme(text) and not address.find(text, base):
            return _on_server(f"https://{text}")
        path = os.path.expanduser(text)
        return address.local(address.find(path, base) or os.path.join(base or "", path)).key, None
    if scheme == "file":
        source, _ = address.remote(text)
        return source.key, None
    if scheme not in ("http", "https"):
        raise _refusal(text, "archives are downloaded only by https and http")
    return _on_server(text)


def _on_server(url: str) -> tuple[str, str | None]:
    server = address.url_parts(url)
    path, _, query = server.rest.partition("#")[0].partition("?")
    parts = [part for part in query.split("&") if part]
    plain_parts = [part for part in parts if not _is_secret(part)]
    # These services answer in the clear only to redirect, and a token must not travel that way.
    scheme = "https" if server.host in ("github.com", "gitlab.com") else server.scheme
    location = f"{scheme}://{server.host}{path}"
    if plain_parts:
        location += "?" + "&".join(plain_parts)
    if plain_parts == parts and not server.has_secret:
        return location, None
    credentials = f"{server.user}:{server.secret}@" if server.has_secret else ""
    return location, f"{scheme}://{credentials}{server.host}{path}?{query}".removesuffix("?")


def holds_signed_address(text: str) -> bool:
    """Whether it has the address of an archive with a secret in its query."""
    for url in re.findall(r"""https?://[^\s"',;|?]{1,4096}\?[^\s"',;|]+""", text):
        _, _, query = url.partition("#")[0].partition("?")
        if address.names_archive(url, base=None) and any(map(_is_secret, query.split("&"))):
            return True
    return False


def _is_secret(part: str) -> bool:
    name, _, value = unquote(part).partition("=")
    if _SECRET_NAME.fullmatch(name) or masking.masked(part) != part:
        return True
    if re.search("://.*[?@]", value):  # Another address, with secrets of its own.
        return True
    is_explained = _PLAIN_NAME.fullmatch(name) or re.search(address.ARCHIVE_ENDING, value)
    return len(value or name) >= _LONG and not is_explained


def _refusal(text: str, cause: str) -> UsageError:
    return UsageError(f"{address.shown(text)} cannot be read as an archive: {cause}")
