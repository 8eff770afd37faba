"""Searches on GitHub and GitLab. They read the server and the token from the environment as they run."""

import os
import re
from collections.abc import Iterator

from msgspec import Struct

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.source import Search, SearchPage, Wait
from repomine.sources.tokens import github_service, gitlab_service

# GitHub takes `filename:` in place of a term.
_CODE_QUALIFIER = re.compile(
    r"-?(extension|fork|in|is|language|org|path|repo|size|user):|-filename:", re.IGNORECASE
)


class _GitHubSearch(Struct, frozen=True):
    query: str
    is_code: bool

    @property
    def spec(self) -> str:
        return f"{'github-code' if self.is_code else 'github'}:{self.query}"

    def pages(self, cursor: str | None = None) -> Iterator[SearchPage | Wait]:
        from repomine.sources.forges.github_search import crawl

        return crawl(github_service(os.environ), self.spec, self.query, self.is_code, cursor)


class _GitLabSearch(Struct, frozen=True):
    group: str

    @property
    def spec(self) -> str:
        return f"gitlab:{self.group}"

    def pages(self, cursor: str | None = None) -> Iterator[SearchPage | Wait]:
        from repomine.sources.forges.gitlab_search import crawl

        return crawl(gitlab_service(os.environ), self.spec, self.group, cursor)


def github(query: str) -> Search:
    """Every repository that GitHub's repository search finds, such as `language:go stars:>500`."""
    return _github(query, is_code=False)


def github_code(query: str) -> Search:
    """Every repository with a file that GitHub's code search finds, such as `grammar extension:xtext`."""
    return _github(query, is_code=True)


def gitlab(group: str) -> Search:
    """Every project of a GitLab group and its subgroups, or of a user."""
    path = group.strip().strip("/")
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", path, re.ASCII):
        raise UsageError(
            f"{shown(group)} is not a GitLab group; give its path, as in gitlab:gnome/world, "
            "and set GITLAB_URL for a server of your own"
        )
    return _GitLabSearch(path)


def from_spec(spec: str) -> Search:
    """A search as it is typed, such as `gitlab:gnome`."""
    prefix, _, argument = spec.partition(":")
    searches = {"github": github, "github-code": github_code, "gitlab": gitlab}
    return searches[prefix.lower()](argument)


def _github(query: str, is_code: bool) -> Search:
    from repomine.sources.forges.slices import CREATED, SIZE, split

    query = query.strip()
    if not query or not query.isprintable():
        raise UsageError(
            f"{shown(query)} is not a search: give one line, as in 'github:language:go stars:>500'"
        )
    axis = SIZE if is_code else CREATED
    # A range that cannot be read is refused before the run starts.
    axis.extract(query)
    if is_code and all(_CODE_QUALIFIER.match(word) for word in split(query)):
        raise UsageError(
            f"GitHub's code search needs a term, and {shown(query)} has only qualifiers: add a word that "
            "the files hold, as in 'grammar extension:xtext', or name them with filename:"
        )
    return _GitHubSearch(query, is_code)
