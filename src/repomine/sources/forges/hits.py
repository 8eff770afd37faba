"""What the searches of both services share: hits as sources, and cursors."""

from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from repomine.errors import UsageError
from repomine.git.http import origin
from repomine.git.redaction import redact
from repomine.sources.address import PORTS, remote, shown
from repomine.sources.source import Gap, SearchPage, Source
from repomine.sources.tokens import Forge

T = TypeVar("T")


def listed(service: Forge, spec: str, url: str, size: int | None) -> Source | Gap:
    """A repository in an answer.

    A server elsewhere may name only repositories of its own or of the public services, never the user's
    files or network. Behind a proxy, it often has its own address wrong, so ours replaces it.
    """
    if not service.is_loopback:
        if origin(url) is None:
            reason = f"the server gave {shown(url)}, which is not an HTTP URL"
            return Gap(spec, redact(reason, service.secrets))
        if urlsplit(url).hostname not in ("github.com", "gitlab.com"):
            url = _web_address(service) + urlsplit(url).path
    try:
        source, _ = remote(url)
    except UsageError as error:
        return Gap(spec, redact(str(error), service.secrets))
    is_plausible = size is not None and 0 < size < 1 << 60
    return msgspec.structs.replace(source, size=size if is_plausible else None)


def _web_address(service: Forge) -> str:
    scheme, host, port = service.web
    authority = f"[{host}]" if ":" in host else host
    if port != PORTS[scheme]:
        authority += f":{port}"
    return f"{scheme}://{authority}"


def read_cursor(spec: str, cursor: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(cursor, type=shape)
    except msgspec.DecodeError:
        raise UsageError(f"{spec}: another version of repomine began this search; use --fresh") from None


def search_page(found: list[Source | Gap], cursor: str | None) -> SearchPage:
    return SearchPage(
        sources=[entry for entry in found if isinstance(entry, Source)],
        gaps=[entry for entry in found if isinstance(entry, Gap)],
        cursor=cursor,
    )
