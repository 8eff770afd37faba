"""Which service has a repository's tracker, by the servers that the environment names."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from repomine.errors import UsageError
from repomine.git import process
from repomine.git.http import origin
from repomine.sources.address import parse
from repomine.sources.forges.api import Api
from repomine.sources.forges.trackers.github_tracker import GitHubTracker
from repomine.sources.forges.trackers.gitlab_tracker import GitLabTracker
from repomine.sources.forges.trackers.interface import Tracker, TrackerSubject
from repomine.sources.source import Source
from repomine.sources.tokens import Forge, github_service, gitlab_service


class Project(NamedTuple):
    """A repository, as its service knows it."""

    service: Forge
    path: str
    is_github: bool
    ghost: str = "ghost"
    """The login to which GitLab hands a deleted user's work."""

    @property
    def address(self) -> str:
        return f"{self.service.api} {self.path}"

    def tracker(self, api: Api, subject: TrackerSubject, parts: frozenset[str]) -> Tracker:
        if not self.is_github:
            return GitLabTracker(api, self.path, subject, parts, self.ghost)
        if not self.service.login:
            raise api.error(f"GitHub gives it only for a token; set {self.service.variable}")
        return GitHubTracker(api, self.path, subject.kind, parts)


def origin_of(source: Source) -> Source:
    """What a local repository was cloned from."""
    command = ["-C", source.key, "-c", "safe.bareRepository=all", "config", "--local", "remote.origin.url"]
    url = process.text(process.attempt(command, process.user_environment()).stdout).strip()
    if url:
        cloned_from, _ = parse(url)
        if not cloned_from.key.startswith("/"):
            return cloned_from
    raise UsageError("it has no tracker, since it has no remote `origin` on GitHub or GitLab")


def locate(source: Source, environ: Mapping[str, str]) -> Project:
    """Only a server that the environment names gets a token, and only its own."""
    if source.archives:
        raise UsageError("it has no tracker, since it is made from archives")
    host, _, path = source.name.partition("/")
    github = github_service(environ)
    gitlab = gitlab_service(environ)
    if host == "github.com":
        if not _serves_public(github, host):
            if environ.get("GITHUB_API_URL") or github.host.endswith(".ghe.com"):
                raise UsageError(f"its tracker is on github.com, but the token belongs to {github.api}")
            github = github_service({**environ, "GH_HOST": ""})
        return Project(github, path, is_github=True)
    if host == "gitlab.com":
        if not _serves_public(gitlab, host):
            gitlab = gitlab_service({})
        return Project(gitlab, path, is_github=False, ghost="ghost1")
    web = origin(source.location)
    # Only GitLab has groups within groups.
    candidates = (github, gitlab) if path.count("/") == 1 else (gitlab,)
    for service in candidates:
        if web == service.web:
            root = urlsplit(service.api).path.removesuffix("/api/v4").strip("/")
            return Project(service, path.removeprefix(f"{root}/"), is_github=service is github)
        # Over SSH, the port is not that of the web.
        if web is None and urlsplit(f"//{host}").hostname == service.host:
            return Project(service, path, is_github=service is github)
    raise UsageError(
        f"{host} is not known as a GitHub or GitLab server; if it is one, name it in GH_HOST or GITLAB_URL"
    )


def _serves_public(service: Forge, public_host: str) -> bool:
    """A server on loopback stands in for the public one: a proxy, or a tunnel."""
    return service.host == public_host or service.is_loopback
