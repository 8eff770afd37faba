"""Finds the symbolic links in a work tree that lead out of it.

A link's text does not settle that. With `here -> .`, the harmless-looking `up -> here/..` leads outside.
So each link is followed name by name, through the other links, as the kernel would. The file system itself
is asked, since it may take two spellings for one name. A name that does not exist counts as a folder,
because a task may make one.
"""

import os
from collections.abc import Iterable

_MOST_NESTED = 40
"""No kernel follows a longer chain of links, but a program may."""

_Place = tuple[bytes, ...]
"""The names that lead from the top of the tree to a file or folder."""


def leaving(root: bytes, links: Iterable[bytes]) -> list[bytes]:
    """Those of these links that at any step lead above `root`, or into its `.git`."""
    follower = _Follower(root)
    return [link for link in sorted(links) if follower.end_of(tuple(link.split(b"/")), depth=0) is None]


class _Follower:
    def __init__(self, root: bytes) -> None:
        self._root = root
        self._ends: dict[_Place, _Place | None] = {}

    def end_of(self, place: _Place, depth: int) -> _Place | None:
        """Where one stands after stepping onto `place`. None is outside."""
        if place in self._ends:
            return self._ends[place]
        path = b"/".join((self._root, *place))
        if place[0].lower() == b".git":
            return None
        if not os.path.islink(path):
            return place
        if depth > _MOST_NESTED:
            return None
        self._ends[place] = place  # A link that leads back to itself goes no further.
        self._ends[place] = self._walk(place[:-1], os.readlink(path), depth + 1)
        return self._ends[place]

    def _walk(self, start: _Place, target: bytes, depth: int) -> _Place | None:
        if target.startswith(b"/"):
            return None
        place = start
        for name in target.split(b"/"):
            if name == b"..":
                if not place:
                    return None
                place = place[:-1]
            elif name not in (b"", b"."):
                end = self.end_of((*place, name), depth)
                if end is None:
                    return None
                place = end
        return place
