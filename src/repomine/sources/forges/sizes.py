"""The sizes of repositories, asked of GitHub's and GitLab's GraphQL APIs for many at a time.

A size is only a hint for the scheduler, so nothing here waits, repeats a request or reports an error. A
service that fails once is not asked again. For the same reason these requests do not go through `Api`, where
one that hangs would hold up the searches and the trackers.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import httpx
import msgspec
import socksio

from repomine.errors import UsageError
from repomine.git.credentials import rewriting
from repomine.sources.address import parse
from repomine.sources.forges import connection
from repomine.sources.forges.trackers.locating import Project, locate
from repomine.sources.source import Source
from repomine.sources.tokens import Forge

MAX_ANSWER = 1 << 20
MAX_SECONDS = 20
MAX_SIZE = 1e12
"""No forge hosts a repository of more bytes."""

_FAILURES = (httpx.HTTPError, httpx.InvalidURL, socksio.SOCKSError, UsageError, ValueError, RecursionError)
_Count = Annotated[float, msgspec.Meta(ge=0)]


class _Dialect(NamedTuple):
    """How one service is asked about some paths, and how its answer gives the bytes by path."""

    most: int
    request: Callable[[list[str]], dict[str, Any]]
    read: Callable[[bytes, list[str]], dict[str, float]]


class _GitHubRepository(msgspec.Struct, rename="camel"):
    disk_usage: _Count | None = None
    """In kilobytes."""


class _GitHubAnswer(msgspec.Struct):
    data: dict[str, _GitHubRepository | None]


def _github_request(paths: list[str]) -> dict[str, Any]:
    """A field `r0`, `r1` and so on for each. The names travel as variables, so they stay text."""
    parameters = []
    fields = []
    variables: dict[str, str] = {}
    for number, path in enumerate(paths):
        owner, _, name = path.partition("/")
        parameters.append(f"$o{number}: String!, $n{number}: String!")
        fields.append(f"r{number}: repository(owner: $o{number}, name: $n{number}) {{ diskUsage }}")
        variables |= {f"o{number}": owner, f"n{number}": name}
    return {"query": f"query({', '.join(parameters)}) {{ {' '.join(fields)} }}", "variables": variables}


def _github_sizes(body: bytes, paths: list[str]) -> dict[str, float]:
    found = msgspec.json.decode(body, type=_GitHubAnswer).data
    sizes = {}
    for number, path in enumerate(paths):
        repository = found.get(f"r{number}")
        if repository and repository.disk_usage:
            sizes[path] = repository.disk_usage * 1024
    return sizes


class _GitLabStatistics(msgspec.Struct, rename="camel"):
    repository_size: _Count | None = None


class _GitLabProject(msgspec.Struct, rename="camel"):
    full_path: str
    statistics: _GitLabStatistics | None = None
    """None unless the token may read them."""


class _GitLabPage(msgspec.Struct):
    nodes: list[_GitLabProject | None]


class _GitLabAnswer(msgspec.Struct):
    data: dict[str, _GitLabPage]


def _gitlab_request(paths: list[str]) -> dict[str, Any]:
    query = """query($paths: [String!]) {
        projects(fullPaths: $paths, first: 50) { nodes { fullPath statistics { repositorySize } } }
    }"""
    return {"query": query, "variables": {"paths": paths}}


def _gitlab_sizes(body: bytes, paths: list[str]) -> dict[str, float]:
    pages = msgspec.json.decode(body, type=_GitLabAnswer).data.values()
    found = {
        project.full_path.lower(): project.statistics.repository_size
        for page in pages
        for project in page.nodes
        if project and project.statistics and project.statistics.repository_size
    }
    return {path: found[path.lower()] for path in paths if path.lower() in found}


def _dialect(project: Project) -> _Dialect:
    if project.is_github:
        return _Dialect(most=100, request=_github_request, read=_github_sizes)
    return _Dialect(most=50, request=_gitlab_request, read=_gitlab_sizes)


class ForgeSizes:
    """Asks only the services that the environment names and has a token for."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._rewritten = rewriting()
        self._given_up: set[str] = set()
        """By base URL."""

    def of(self, sources: Iterable[Source]) -> Iterator[dict[str, float]]:
        """The bytes by `Source.key`, one answer at a time."""
        batches: dict[str, dict[str, Project]] = defaultdict(dict)  # By base URL, and then by key.
        for source in sources:
            project = self._project(source)
            if project is None or project.service.api in self._given_up:
                continue
            batch = batches[project.service.api]
            batch[source.key] = project
            if len(batch) == _dialect(project).most:
                yield self._ask(batches.pop(project.service.api))
        for batch in batches.values():
            yield self._ask(batch)

    def _project(self, source: Source) -> Project | None:
        with suppress(UsageError):
            project = locate(source, self._environ)
            if project.service.login and not self._is_mirrored(source):
                return project
        return None

    def _is_mirrored(self, source: Source) -> bool:
        """Whether git fetches it from somewhere else, so that the forge is not to hear of it."""
        target = self._rewritten(source.location)
        if target == source.location:
            return False
        fetched, _ = parse(target)
        return fetched.key != source.key

    def _ask(self, batch: dict[str, Project]) -> dict[str, float]:
        first = next(iter(batch.values()))
        dialect = _dialect(first)
        keys = {project.path: key for key, project in batch.items()}
        paths = list(keys)
        sizes = {}
        with suppress(*_FAILURES):
            sizes = dialect.read(self._post(first.service, dialect.request(paths)), paths)
        if not sizes:
            self._given_up.add(first.service.api)
        return {keys[path]: size for path, size in sizes.items() if size <= MAX_SIZE}

    def _post(self, service: Forge, document: dict[str, Any]) -> bytes:
        """A redirect is a failure too, so the token stays with its origin."""
        assert service.login
        headers = {"User-Agent": "repomine", "Authorization": f"Bearer {service.login.secret}"}
        deadline = time.monotonic() + MAX_SECONDS
        with (
            connection.client(service.api, headers) as client,
            client.stream("POST", service.graphql, json=document, timeout=MAX_SECONDS) as response,
        ):
            response.raise_for_status()
            if _is_half_spent(response.headers):
                self._given_up.add(service.api)
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER or time.monotonic() > deadline:
                    raise ValueError("the answer has no end")
            return bytes(body)


def _is_half_spent(headers: httpx.Headers) -> bool:
    """The other half of the token's quota is left to the trackers, which cannot do without."""
    prefix = "x-ratelimit" if "x-ratelimit-limit" in headers else "ratelimit"
    return 2 * int(headers.get(f"{prefix}-remaining", 0)) < int(headers.get(f"{prefix}-limit", 0))
