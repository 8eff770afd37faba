"""A history in layers, each of which has the commits that exactly the same tags reach.

A history has a few layers for each tag, however many commits it has. So what one tag has and another lacks is
found by a short walk over layers, even where branches forked off years before they were merged. A layer is
named by an integer with one bit for each tagged commit that reaches it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from repomine.git.history import CommitRef


class Strata:
    def __init__(self, history: Sequence[CommitRef], tagged: Iterable[str]) -> None:
        """`history` has parents first, and `tagged` are the ids of some of its commits."""
        self._bit_of = {id: bit for bit, id in enumerate(dict.fromkeys(tagged))}
        self._layer_of_tagged: dict[str, int] = {}
        self._commits: dict[int, list[str]] = defaultdict(list)
        self._below: dict[int, set[int]] = defaultdict(set)
        layers_of_children: dict[str, set[int]] = defaultdict(set)
        for commit in reversed(history):
            above = layers_of_children.pop(commit.id, ())
            layer = 0
            for childs_layer in above:
                layer |= childs_layer
            if commit.id in self._bit_of:
                layer |= 1 << self._bit_of[commit.id]
                self._layer_of_tagged[commit.id] = layer
            self._commits[layer].append(commit.id)
            for childs_layer in above:
                if childs_layer != layer:
                    self._below[childs_layer].add(layer)
            for parent in commit.parents:
                layers_of_children[parent].add(layer)

    def between(self, earlier: str | None, later: str) -> Iterator[str]:
        """The commits that one tagged commit reaches and another does not, in no particular order."""
        earliers_bit = 0 if earlier is None else 1 << self._bit_of[earlier]
        due = [self._layer_of_tagged[later]]
        seen = set(due)
        for layer in due:
            if not layer & earliers_bit:
                yield from self._commits[layer]
                due += self._below[layer] - seen
                seen |= self._below[layer]
