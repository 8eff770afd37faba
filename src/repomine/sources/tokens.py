"""Which token belongs to which origin.

The environment names at most one GitHub and one GitLab server, by the variables of the services' own tools.
A token goes only to the scheme, host and port of its server.
"""

import ipaddress
from collections.abc import Mapping

from msgspec import Struct

from repomine.errors import UsageError
from repomine.git.http import Origin, origin
from repomine.sources.source import Login, Source

_GITHUB: Origin = ("https", "github.com", 443)
_GITLAB: Origin = ("https", "gitlab.com", 443)
_GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GITLAB_TOKENS = ("GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN", "GITLAB_ACCESS_TOKEN")
_GITLAB_SERVERS = ("GITLAB_URL", "GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_URL")


class Forge(Struct, frozen=True):
    """A GitHub or GitLab server, as the environment describes it."""

    api: str
    """The base URL of its REST API, without a final slash."""
    web: Origin
    """Where its repositories are cloned from."""
    login: Login | None
    variable: str
    """The variable that holds its token, or should."""

    @property
    def host(self) -> str:
        _, host, _ = self.web
        return host

    @property
    def graphql(self) -> str:
        """The URL of its GraphQL API."""
        return f"{self.api.removesuffix('/v3').removesuffix('/v4')}/graphql"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def secrets(self) -> list[str]:
        """What no message may show."""
        return [self.login.secret] if self.login else []


def github_service(environ: Mapping[str, str]) -> Forge:
    variable = _first_set(("GITHUB_API_URL", "GH_HOST"), environ)
    url, web = _server(variable, environ) if variable else ("", _GITHUB)
    _, host, _ = web
    tokens: tuple[str, ...] = _GITHUB_TOKENS
    if host in ("github.com", "api.github.com"):
        api = "https://api.github.com"
        web = _GITHUB
    elif host.endswith(".ghe.com"):
        tenant = host.removeprefix("api.")
        api = f"https://api.{tenant}"
        web = ("https", tenant, 443)
    elif variable == "GH_HOST":  # To gh, this leaves GITHUB_TOKEN with github.com.
        api = f"{url}/api/v3"
        tokens = _ENTERPRISE_TOKENS
    else:  # To Actions, GITHUB_TOKEN belongs to GITHUB_API_URL.
        api = url
        tokens = _ENTERPRISE_TOKENS + _GITHUB_TOKENS
    return _service(api, web, "x-access-token", tokens, environ)


def gitlab_service(environ: Mapping[str, str]) -> Forge:
    variable = _first_set(_GITLAB_SERVERS, environ)
    url, web = _server(variable, environ) if variable else ("https://gitlab.com", _GITLAB)
    api = url.removesuffix("/api/v4") + "/api/v4"
    return _service(api, web, "oauth2", _GITLAB_TOKENS, environ)


def login_for(source: Source, environ: Mapping[str, str]) -> Login | None:
    """The environment's token for exactly this source's origin, for git's basic authentication."""
    web = origin(source.location)
    if web is None:
        return None
    github = github_service(environ)
    services = [github, gitlab_service(environ)]
    # As with gh, naming an enterprise server in GH_HOST leaves github.com its own token.
    if not environ.get("GITHUB_API_URL") and not github.host.endswith(".ghe.com"):
        services.append(github_service({**environ, "GH_HOST": ""}))
    return next((service.login for service in services if service.web == web and service.login), None)


def has_token(environ: Mapping[str, str]) -> bool:
    """For any service."""
    return _first_set(_GITHUB_TOKENS + _ENTERPRISE_TOKENS + _GITLAB_TOKENS, environ) is not None


def _first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str | None:
    return next((variable for variable in variables if environ.get(variable)), None)


def _server(variable: str, environ: Mapping[str, str]) -> tuple[str, Origin]:
    """The URL in a variable, and its origin."""
    url = environ[variable].strip().rstrip("/")
    if "://" not in url:
        url = f"https://{url}"
    web = origin(url)
    if web is None or any(mark in url for mark in "@?# "):
        raise UsageError(f"{variable} must be a plain http(s) URL without credentials")
    return url, web


def _service(api: str, web: Origin, user: str, tokens: tuple[str, ...], environ: Mapping[str, str]) -> Forge:
    """`tokens` are the variables that may hold its token. `user` is the name that git sends with it."""
    for variable in tokens:
        token = environ.get(variable, "").strip()
        if not token:
            continue
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{variable} holds a character that no token has; copy the token again")
        return Forge(api, web, Login(user, token), variable)
    best_known = "GITHUB_TOKEN" if "GITHUB_TOKEN" in tokens else tokens[0]
    return Forge(api, web, login=None, variable=best_known)
