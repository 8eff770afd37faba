"""What a workflow needs of a repository, and the pin that fixes those refs for a run.

A repository's refs are listed once, from the remote or from the user's folder. A `Need` selects those that
must be fetched, and once they are there it makes the pin. A pin has a commit id under each of these names:

    HEAD                  always, unless the repository is empty
    refs/heads/main       each branch, if the workflow reads branches
    refs/tags/v1          each tag that leads to a commit, if it reads tags
    tagged/SECONDS/v1     each annotated one of those again, with the tag's own date
    main~3                each revision that the workflow names, as it was typed
    listed/1a2b3c4        each id from a list of commits that the repository has, as it was listed
    archive/SHA256/v1     each archive that a commit was made from, with its tag, if it has one
    addressed/REVISION    HEAD again, where an address chose it in place of the default branch

Every job of a run resolves names against the pin alone, so workers that fetch at different moments agree.
"""

import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from msgspec import Struct

from repomine.git import process
from repomine.git.process import GitError, LimitError, text
from repomine.git.store import Store

Refs = dict[str, str]
"""Object ids by `HEAD`, full ref name or revision. An empty repository has none."""

TAGS = "refs/tags/"
BRANCHES = "refs/heads/"
TAG_DATES = "tagged/"
"""A pin has `tagged/SECONDS/NAME` for each annotated tag, with its commit.

It holds the date and not the tag's object, which a server forgets once the tag is moved or deleted.
"""
LISTED = "listed/"
ARCHIVES = "archive/"
PULLS = ("refs/pull/*/head", "refs/merge-requests/*/head")
"""Where GitHub and GitLab keep the commits of pull requests."""
ID_LENGTHS = (40, 64)
_ORIGIN = "refs/remotes/origin/"
_ID = re.compile(r"[0-9a-fA-F]{4,64}")
_PULL = re.compile(r"(?:refs/)?(?P<name>(?:pull|merge-requests)/[0-9]+/(?:head|merge))")


class Need(Struct, frozen=True):
    """The least that must be fetched. Without `blobs`, files come in batches as they are read."""

    history: bool = False
    blobs: bool = False
    tags: bool = False
    branches: bool = False
    revisions: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    """Ids of commits, perhaps abbreviated. Each comes with its parents, even without `history`."""

    def __or__(self, other: "Need") -> "Need":
        return Need(
            history=self.history or other.history,
            blobs=self.blobs or other.blobs,
            tags=self.tags or other.tags,
            branches=self.branches or other.branches,
            revisions=tuple(sorted({*self.revisions, *other.revisions})),
            listed=tuple(sorted({*self.listed, *other.listed})),
        )

    @property
    def refs_alone(self) -> "Need":
        """What it takes to make the same pin."""
        return Need(tags=self.tags, branches=self.branches, revisions=self.revisions, listed=self.listed)

    @property
    def pull_refs(self) -> list[str]:
        """Those that its revisions name, as `pull/12/head` does."""
        matches = (_PULL.fullmatch(name) for name, _ in map(_name_and_steps, self.revisions))
        return [f"refs/{match['name']}" for match in matches if match]

    def ids(self, refs: Refs) -> set[str]:
        """The commits that it names by id. They may lie where none of the `refs` leads."""
        names = (name for name, _ in map(_name_and_steps, self.revisions) if not _ref_of(refs, name))
        return {*self.listed, *(name.lower() for name in names if _ID.fullmatch(name))}

    @property
    def beyond_head(self) -> bool:
        """Whether any ref but HEAD is read."""
        return bool(self.tags or self.branches or self.revisions)

    def select(self, refs: Refs) -> Refs:
        """The refs that must be fetched."""
        named = {"HEAD", *self._hidden_branches(refs)}
        for revision in self.revisions:
            ref = _ref_of(refs, revision)
            if ref is None:  # A bare commit id can be on any branch.
                return dict(refs)
            named.add(ref)
        return self._with_whole_kinds(refs, named)

    def pin(self, store: Store, refs: Refs) -> Refs:
        """Fix the refs that the workflow reads, each peeled to a commit, and the tags' own dates."""
        wanted = self._with_whole_kinds(refs, self._hidden_branches(refs))
        pinned = _peeled(store, wanted)
        if self.tags:
            annotated = {name: wanted[name] for name, commit in pinned.items() if commit != wanted[name]}
            for name, seconds in _dates_of(store, annotated).items():
                pinned[f"{TAG_DATES}{seconds}/{name.removeprefix(TAGS)}"] = pinned[name]
        for revision in self.revisions:
            commit = resolve(store, refs, revision)
            if commit:
                pinned[revision] = commit
        for id, listed in zip(self.listed, store.commits_of(self.listed), strict=True):
            if listed:
                pinned[LISTED + id] = listed
        return {"HEAD": refs["HEAD"], **dict(sorted(pinned.items()))}

    @property
    def whole(self) -> tuple[str, ...]:
        """The prefixes under which every ref is pinned."""
        prefixes = []
        if self.branches:
            prefixes.append(BRANCHES)
        if self.tags:
            prefixes += [TAGS, TAG_DATES]
        return tuple(prefixes)

    def _with_whole_kinds(self, refs: Refs, names: Container[str]) -> Refs:
        """The refs of these names, and all those of the kinds that are pinned whole."""
        prefixes = self.whole
        return {name: id for name, id in refs.items() if name in names or name.startswith(prefixes)}

    def _hidden_branches(self, refs: Refs) -> set[str]:
        """A revision is pinned as git reads it, tag first. A branch of the same name is pinned beside it."""
        names = (name for name, _ in map(_name_and_steps, self.revisions))
        return {BRANCHES + name for name in names if TAGS + name in refs and BRANCHES + name in refs}


def _peeled(store: Store, refs: Refs) -> Refs:
    """The commit of each ref that leads to one."""
    peeled = {}
    for name, commit in zip(refs, store.commits_of(list(refs.values())), strict=True):
        if commit:
            peeled[name] = commit
        else:
            _check_is_readable(store, refs[name])
    return peeled


def _check_is_readable(store: Store, id: str) -> None:
    """A ref that leads to no commit names a tree or a blob, or else the repository is damaged: raise then."""
    with suppress(LimitError):  # A huge blob.
        content = store.read(id)
        target = re.match(rb"object (?P<id>\w+)\ntype (commit|tag)\n", content)
        if target:
            _check_is_readable(store, target["id"].decode())


def _dates_of(store: Store, annotated: Refs) -> dict[str, int]:
    """The date that each of these tag objects records. A very old tag has none."""
    dates = {}
    contents = list(store.read_many(list(annotated.values())))
    for name, content in zip(annotated, contents, strict=True):
        if isinstance(content, GitError):
            raise content
        header, _, _ = content.partition(b"\n\n")
        tagger = re.search(rb"(?m)^tagger .*> +(?P<seconds>\d{1,18}) ", header)
        if tagger:
            dates[name] = int(tagger["seconds"])
    return dates


def listed_commits(pin: Refs, ids: Sequence[str]) -> list[str]:
    """The commits that were found for these ids of a list, each once."""
    return sorted({pin[LISTED + id] for id in ids if LISTED + id in pin})


def tags(pin: Refs, globs: Sequence[str] = ()) -> dict[str, str]:
    """The commits of the tags that match, as in `git tag --list`. `!` excludes; the last match decides."""
    named = {name.removeprefix(TAGS): id for name, id in pin.items() if name.startswith(TAGS)}
    return {name: id for name, id in named.items() if _is_chosen(name, globs)}


def _is_chosen(tag: str, globs: Sequence[str]) -> bool:
    for glob in reversed(globs):
        if fnmatchcase(tag, glob.removeprefix("!")):
            return not glob.startswith("!")
    # A list that begins by excluding starts from all tags.
    return not globs or globs[0].startswith("!")


def tag_dates(pin: Refs) -> dict[str, int]:
    """Of the annotated tags. A date that was added to an older pin counts only if its tag has not moved."""
    dates = {}
    for name, commit in pin.items():
        dated = re.fullmatch(rf"{TAG_DATES}(?P<seconds>\d{{1,18}})/(?P<tag>.+)", name)
        if dated and pin.get(TAGS + dated["tag"]) == commit:
            dates[dated["tag"]] = int(dated["seconds"])
    return dates


def archive_digests(pin: Refs) -> dict[str, str]:
    """The SHA-256 of each archive, by its tag. A lone archive's tag is empty."""
    matches = (re.fullmatch(rf"{ARCHIVES}(?P<digest>[0-9a-f]{{64}})/(?P<tag>.*)", name) for name in pin)
    return {match["tag"]: match["digest"] for match in matches if match}


def _name_and_steps(revision: str) -> tuple[str, str]:
    """`main~2^2` gives `main` and `~2^2`."""
    steps = re.search(r"([~^]\d*)*\Z", revision)
    assert steps  # It matches at the end of any text.
    return revision[: steps.start()], steps[0]


def _ref_of(refs: Refs, revision: str) -> str | None:
    """The ref from which a revision starts, by git's order of preference."""
    name, _ = _name_and_steps(revision)
    spellings = (name, f"refs/{name}", TAGS + name, BRANCHES + name, BRANCHES + name.removeprefix("origin/"))
    return next((spelling for spelling in spellings if spelling in refs), None)


def resolve(store: Store, refs: Refs, revision: str) -> str | None:
    """The commit that a branch, tag or id stands for, with any `~n` and `^n` after it."""
    if revision in refs and not revision.startswith(TAGS):  # A tag may not have been peeled yet.
        return refs[revision]
    name, steps = _name_and_steps(revision)
    ref = _ref_of(refs, revision)
    if ref is None and not _ID.fullmatch(name):
        return None
    start = refs[ref] if ref else name
    if store.lacks_history and (steps or len(start) not in ID_LENGTHS or store.absent([start])):
        store.require_history()
    (commit,) = store.commits_of([start + steps])
    return commit


def resolve_branch(store: Store, refs: Refs, name: str) -> str | None:
    """As `git clone --branch` reads a name: the branch, and only without one a tag."""
    return resolve(store, refs, BRANCHES + name) or resolve(store, refs, name)


def parse(listing: bytes) -> Refs:
    """Read lines of an id and a name, as `ls-remote` and `for-each-ref` print them."""
    rows = re.findall(r"(?m)^([0-9a-f]{64}|[0-9a-f]{40})\t(.+)$", text(listing))
    return {name: id for id, name in rows if not name.endswith("^{}")}


def with_default(refs: Refs) -> Refs:
    """Give a repository whose HEAD names no branch its only branch as the default."""
    if "HEAD" in refs or not refs:
        return refs
    branches = [name for name in refs if name.startswith(BRANCHES)]
    if len(branches) != 1:
        raise GitError("its HEAD names no existing branch, so the default branch is unknown: set HEAD there")
    return {"HEAD": refs[branches[0]], **refs}


class LocalRepository(NamedTuple):
    git_dir: Path
    object_format: str
    refs: Refs
    branch: str | None
    """The branch that HEAD stands for. None when it is detached, or when there is no commit."""


def find(path: str, need: Need) -> LocalRepository:
    """Look at a user's repository, under git's ownership check, without writing or fetching."""
    if not os.path.isdir(path):
        raise GitError("there is no such folder")
    about_head = ["--revs-only", "HEAD", "--symbolic-full-name", "HEAD"]
    done = _run_in(path, "rev-parse", "--show-object-format", "--git-common-dir", *about_head)
    if done.returncode:
        _refuse_subfolder(path)
        raise GitError(process.complaint(done.stderr, done.returncode))
    # A folder's name can hold a line break. Of a HEAD without a commit, git prints nothing.
    answer = re.fullmatch(rb"(?s)(\w+)\n(.*?)(?:\n([0-9a-f]{40,64})\n([^\n]+))?\n", done.stdout)
    assert answer
    object_format, git_dir, tip, checked_out = answer.groups()

    refs: Refs = {"HEAD": tip.decode()} if tip else {}
    if not tip or need.beyond_head:
        refs |= _branches_and_tags(path, need.pull_refs)
    # Without a commit at HEAD, the only branch becomes the default.
    candidates = [text(checked_out)] if tip else list(refs)
    branches = [name.removeprefix(BRANCHES) for name in candidates if name.startswith(BRANCHES)]
    return LocalRepository(
        git_dir=Path(path, os.fsdecode(git_dir)),
        object_format=object_format.decode(),
        refs=with_default(refs),
        branch=branches[0] if branches else None,
    )


def _branches_and_tags(path: str, further: Sequence[str]) -> Refs:
    patterns = (BRANCHES, TAGS, _ORIGIN, *further)
    done = _run_in(path, "for-each-ref", "--format=%(objectname)%09%(refname)", *patterns)
    if done.returncode or b"broken ref" in done.stderr:
        raise GitError(f"the repository is corrupt: {process.complaint(done.stderr, done.returncode)}")
    refs: Refs = {}
    # A working copy has most of its branches only as origin's. Its own come first, and win.
    for name, id in parse(done.stdout).items():
        if name != f"{_ORIGIN}HEAD":
            refs.setdefault(name.replace(_ORIGIN, BRANCHES, 1), id)
    return refs


def _refuse_subfolder(path: str) -> None:
    here = Path(path).resolve()
    top = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)
    if top != here:
        raise GitError(f"not a git repository, but a folder in one: give {top}, and choose files by path")


def _run_in(path: str, *arguments: str) -> CompletedProcess[bytes]:
    """Run git in this very folder, so that it neither looks for a repository above it nor fetches."""
    environment = process.user_environment() | {
        "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(path)),
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_NO_LAZY_FETCH": "1",
    }
    settings = ["-c", "safe.bareRepository=all", "-c", "core.warnAmbiguousRefs=false"]
    return process.attempt(["-C", path, *settings, *arguments], environment)
