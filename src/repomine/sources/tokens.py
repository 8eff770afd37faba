"""Which token belongs to which origin."""

from collections.abc import Mapping

from msgspec import Struct

from repomine.errors import UsageError
from repomine.git.http import Origin, origin
from repomine.sources.model import Login, Source

_GITHUB: Origin = ("https", "github.com", 443)
_GITLAB: Origin = ("https", "gitlab.com", 443)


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


def github_service(environ: Mapping[str, str]) -> Forge:
    variable = next((name for name in ("GITHUB_API_URL", "GH_HOST") if environ.get(name)), None)
    url, (scheme, host, port) = _base(variable, environ) if variable else ("", _GITHUB)
    bare_host = variable == "GH_HOST"
    names = ["GH_TOKEN", "GITHUB_TOKEN"]
    if host in ("github.com", "api.github.com"):
        return _service("https://api.github.com", _GITHUB, "x-access-token", names, environ)
    if host.endswith(".ghe.com"):
        host = host.removeprefix("api.")
        return _service(f"https://api.{host}", ("https", host, 443), "x-access-token", names, environ)
    # To gh, GH_HOST leaves GITHUB_TOKEN with github.com. To Actions, it belongs to GITHUB_API_URL.
    names = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *([] if bare_host else names)]
    api = f"{url}/api/v3" if bare_host else url
    return _service(api, (scheme, host, port), "x-access-token", names, environ)


def gitlab_service(environ: Mapping[str, str]) -> Forge:
    variables = ("GITLAB_URL", "GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_URL")
    variable = next((name for name in variables if environ.get(name)), None)
    url, web = _base(variable, environ) if variable else ("https://gitlab.com", _GITLAB)
    names = ["GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN", "GITLAB_ACCESS_TOKEN"]
    return _service(url.removesuffix("/api/v4") + "/api/v4", web, "oauth2", names, environ)


def login_for(source: Source, environ: Mapping[str, str]) -> Login | None:
    """The environment's token for exactly this source's origin, for git's basic authentication."""
    where = origin(source.location)
    if where is None:
        return None
    services = [github_service(environ), gitlab_service(environ)]
    # As with gh, naming an enterprise server in GH_HOST leaves github.com its own token.
    if not environ.get("GITHUB_API_URL") and not services[0].web[1].endswith(".ghe.com"):
        services.append(github_service({**environ, "GH_HOST": ""}))
    return next((service.login for service in services if service.web == where and service.login), None)


def _base(variable: str, environ: Mapping[str, str]) -> tuple[str, Origin]:
    url = environ[variable].strip().rstrip("/")
    url = url if "://" in url else f"https://{url}"
    where = origin(url)
    if where is None or any(mark in url for mark in "@?# "):
        raise UsageError(f"{variable} must be a plain http(s) URL without credentials")
    return url, where


def _service(api: str, web: Origin, user: str, names: list[str], environ: Mapping[str, str]) -> Forge:
    for name in names:
        if token := environ.get(name, "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UsageError(f"{name} holds a character that no token has; copy the token again")
            return Forge(api, web, Login(user, token), name)
    return Forge(api, web, None, "GITHUB_TOKEN" if "GITHUB_TOKEN" in names else names[0])
