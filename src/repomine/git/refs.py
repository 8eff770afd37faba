"""What a workflow needs of a repository, and the pin that fixes those refs for a run."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from repomine.git import process
from repomine.git.process import GitError, LimitError, text
from repomine.git.store import Store

Refs = dict[str, str]
"""Object ids by `HEAD`, full ref name or revision. An empty repository has none."""

TAGS, BRANCHES = "refs/tags/", "refs/heads/"
TAG_DATES = "tagged/"
"""A pin has `tagged/SECONDS/NAME` for each annotated tag, with its commit.

It holds the date and not the tag's object, which a server forgets once the tag is moved or deleted.
"""


class Need(Struct, frozen=True):
    """The least that must be fetched. Without `blobs`, files come in batches as they are read."""

    history: bool = False
    blobs: bool = False
    tags: bool = False
    branches: bool = False
    revisions: tuple[str, ...] = ()

    def __or__(self, other: "Need") -> "Need":
        return Need(
            self.history or other.history,
            self.blobs or other.blobs,
            self.tags or other.tags,
            self.branches or other.branches,
            tuple(sorted({*self.revisions, *other.revisions})),
        )

    def select(self, refs: Refs) -> Refs:
        """The refs that must be fetched."""
        named = {_ref_of(refs, revision) for revision in self.revisions}
        anywhere = None in named  # A bare commit id can be on any branch.
        named |= self._hidden_branches(refs)
        return {
            name: id
            for name, id in refs.items()
            if name == "HEAD" or name in named or anywhere or self._all_of(name)
        }

    def pin(self, store: Store, refs: Refs) -> Refs:
        """Fix the refs that the workflow reads, each peeled to a commit, and the tags' own dates."""
        hidden = self._hidden_branches(refs)
        kept = {name: id for name, id in refs.items() if name in hidden or self._all_of(name)}
        peeled = store.look_up([f"{id}^{{commit}}" for id in kept.values()]) if kept else []
        pinned = {name: found[0] for name, found in zip(kept, peeled, strict=True) if found}
        for name in kept.keys() - pinned.keys():
            _check_is_readable(store, kept[name])
        annotated = [name for name in pinned if self.tags and pinned[name] != kept[name]]
        for name, tag in zip(annotated, list(store.read_many([kept[it] for it in annotated])), strict=True):
            if isinstance(tag, GitError):
                raise tag
            if date := re.search(rb"(?m)^tagger .*> +(\d{1,18}) ", tag.partition(b"\n\n")[0]):
                pinned[f"{TAG_DATES}{int(date[1])}/{name.removeprefix(TAGS)}"] = pinned[name]
        for revision in self.revisions:
            if id := resolve(store, refs, revision):
                pinned[revision] = id
        return {"HEAD": refs["HEAD"], **dict(sorted(pinned.items()))}

    @property
    def whole(self) -> tuple[str, ...]:
        """The prefixes under which every ref is pinned."""
        return (BRANCHES,) * self.branches + (TAGS, TAG_DATES) * self.tags

    def _all_of(self, name: str) -> bool:
        return name.startswith(self.whole)

    def _hidden_branches(self, refs: Refs) -> set[str]:
        """A revision is pinned as git reads it, tag first. A branch of the same name is pinned beside it."""
        names = (_split(revision)[0] for revision in self.revisions)
        return {BRANCHES + name for name in names if TAGS + name in refs and BRANCHES + name in refs}


def _check_is_readable(store: Store, id: str) -> None:
    """A ref that leads to no commit names a tree or a blob, or else the repository is damaged: raise then."""
    with suppress(LimitError):  # A huge blob.
        content = store.read(id)
        if target := re.match(rb"object (\w+)\ntype (commit|tag)\n", content):
            _check_is_readable(store, target[1].decode())


def tags(pin: Refs, globs: Sequence[str] = ()) -> dict[str, str]:
    """The commits of the tags that match, as in `git tag --list`. `!` excludes; the last match decides."""

    def matches(name: str) -> bool:
        verdicts = (not it.startswith("!") for it in globs[::-1] if fnmatchcase(name, it.removeprefix("!")))
        return next(verdicts, not globs or globs[0].startswith("!"))

    named = {name.removeprefix(TAGS): id for name, id in pin.items() if name.startswith(TAGS)}
    return {name: id for name, id in named.items() if matches(name)}


def tag_dates(pin: Refs) -> dict[str, int]:
    """Of the annotated tags. A date that was added to an older pin counts only if its tag has not moved."""
    found = ((re.fullmatch(rf"{TAG_DATES}(\d{{1,18}})/(.+)", name), id) for name, id in pin.items())
    return {it[2]: int(it[1]) for it, id in found if it and pin.get(TAGS + it[2]) == id}


def _split(revision: str) -> tuple[str, str]:
    steps = re.search(r"([~^]\d*)*\Z", revision)
    return (revision[: steps.start()], steps[0]) if steps else (revision, "")


def _ref_of(refs: Refs, revision: str) -> str | None:
    name = _split(revision)[0]
    spellings = (name, f"refs/{name}", TAGS + name, BRANCHES + name, BRANCHES + name.removeprefix("origin/"))
    return next((spelling for spelling in spellings if spelling in refs), None)


def resolve(store: Store, refs: Refs, revision: str) -> str | None:
    """The commit that a branch, tag or id stands for, with any `~n` and `^n` after it."""
    if revision in refs and not revision.startswith(TAGS):
        return refs[revision]
    name, steps = _split(revision)
    ref = _ref_of(refs, revision)
    if ref is None and not re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
        return None
    (found,) = store.look_up([f"{refs[ref] if ref else name}{steps}^{{commit}}"])
    return found[0] if found else None


def resolve_branch(store: Store, refs: Refs, name: str) -> str | None:
    """As `git clone --branch` reads a name: the branch, and only without one a tag."""
    return resolve(store, refs, BRANCHES + name) or resolve(store, refs, name)


def parse(listing: bytes) -> Refs:
    """Read lines of an id and a name, as `ls-remote` and `for-each-ref` print them."""
    rows = re.findall(r"(?m)^([0-9a-f]{64}|[0-9a-f]{40})\t(.+)$", text(listing))
    return {name: id for id, name in rows if not name.endswith("^{}")}


def with_default(refs: Refs) -> Refs:
    """Give a repository whose HEAD names no branch its only branch as the default."""
    branches = [name for name in refs if name.startswith(BRANCHES)]
    if "HEAD" in refs or not refs:
        return refs
    if len(branches) != 1:
        raise GitError("its HEAD names no existing branch, so the default branch is unknown: set HEAD there")
    return {"HEAD": refs[branches[0]], **refs}


class Local(NamedTuple):
    git_dir: Path
    object_format: str
    refs: Refs
    branch: str | None
    """The branch that HEAD stands for. None when it is detached, or when there is no commit."""


def find(path: str, need: Need) -> Local:
    """Look at a user's repository, under git's ownership check, without writing or fetching."""
    if not os.path.isdir(path):
        raise GitError("there is no such folder")
    environment = process.user_environment() | {
        "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(path)),
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_NO_LAZY_FETCH": "1",
    }
    there = ["-C", path, "-c", "safe.bareRepository=all", "-c", "core.warnAmbiguousRefs=false"]
    head = ["--revs-only", "HEAD", "--symbolic-full-name", "HEAD"]
    asked = ["rev-parse", "--show-object-format", "--git-common-dir", *head]
    done = process.attempt([*there, *asked], environment)
    if done.returncode:
        here = Path(path).resolve()
        top = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)
        if top != here:
            raise GitError(f"not a git repository, but a folder in one: give {top}, and choose files by path")
        raise GitError(process.complaint(done.stderr, done.returncode))
    # A folder's name can hold a line break. Of a HEAD without a commit, git prints nothing.
    answer = re.fullmatch(rb"(?s)(\w+)\n(.*?)(?:\n([0-9a-f]{40,64})\n([^\n]+))?\n", done.stdout)
    assert answer
    object_format, git_dir, tip, checked_out = answer.groups()
    refs: Refs = {"HEAD": tip.decode()} if tip else {}
    if not refs or need.tags or need.branches or need.revisions:
        origin = "refs/remotes/origin/"
        asked = ["for-each-ref", "--format=%(objectname)%09%(refname)", BRANCHES, TAGS, origin]
        done = process.attempt([*there, *asked], environment)
        if done.returncode or b"broken ref" in done.stderr:
            raise GitError(f"the repository is corrupt: {process.complaint(done.stderr, done.returncode)}")
        # A working copy has most of its branches only as origin's. Its own come first, and win.
        for name, id in parse(done.stdout).items():
            if name != f"{origin}HEAD":
                refs.setdefault(name.replace(origin, BRANCHES, 1), id)
    names = [text(checked_out)] if tip else refs
    branch = next((name.removeprefix(BRANCHES) for name in names if name.startswith(BRANCHES)), None)
    return Local(Path(path, os.fsdecode(git_dir)), object_format.decode(), with_default(refs), branch)
