"""An HTTP client for one server, with the environment's proxy and the system's certificates."""

import ipaddress
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from repomine.errors import UsageError


def client(url: str, headers: dict[str, str]) -> httpx.Client:
    try:
        return httpx.Client(
            headers=headers,
            timeout=httpx.Timeout(60, connect=15),
            verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            proxy=proxy_for(url),
            trust_env=False,  # httpx cannot read a range of addresses in NO_PROXY, as git can.
        )
    except (ValueError, httpx.InvalidURL):
        # The library's message may quote a part of the proxy's password.
        raise UsageError(
            f"cannot use the proxy for {url}: {urlsplit(url).scheme.upper()}_PROXY or ALL_PROXY must be "
            "an http, https, socks5 or socks5h URL, with any / ? # in its password percent-encoded"
        ) from None


def proxy_for(url: str) -> str | None:
    proxies = getproxies()
    parts = urlsplit(url)
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    exemptions = proxies.get("no", "").replace(",", " ").split()
    if any(_covers(exemption, parts.hostname or "") for exemption in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(exemption: str, host: str) -> bool:
    """For the entries of NO_PROXY that `proxy_bypass` misses: a range of addresses, or `*` among others."""
    try:
        return exemption == "*" or ipaddress.ip_address(host) in ipaddress.ip_network(exemption, strict=False)
    except ValueError:
        return False
