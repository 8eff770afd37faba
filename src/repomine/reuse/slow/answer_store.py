"""Answers in a shelf's store.

A key is the item's digest, a zero byte, and the id of the answer's basis. So an answer that rests on other
code or inputs never replaces an earlier one. A value is the time, in eight big-endian bytes, and the rows.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from repomine.reuse.result_store import ResultStore, StoredResult, basis_id
from repomine.reuse.slow.requests_and_replies import Answer

ITEM_BYTES = 16
_TIME_BYTES = 8
_AT_ONCE = 5000


def find(store: ResultStore, items: Iterable[bytes]) -> Iterator[Answer]:
    return _decoded(store, (result for item in items for result in store.starting_with(item + b"\0")))


def everything(store: ResultStore) -> Iterator[Answer]:
    return _decoded(store, store.everything())


def put(store: ResultStore, answers: Iterable[Answer]) -> None:
    """Raises `OSError` if they cannot be stored."""
    remaining = iter(answers)
    while True:
        some = list(islice(remaining, _AT_ONCE))
        if not some:
            return
        results = list(map(_encoded, some))
        bases = {answer.basis for answer in some}
        # The first try may have met damage, and replaced the file.
        if not (store.put(results, bases) or store.put(results, bases)):
            raise OSError(f"answers cannot be stored in {store.folder}, whose disk may be full")


def _encoded(answer: Answer) -> StoredResult:
    id = basis_id(answer.basis)
    value = answer.time.to_bytes(_TIME_BYTES) + answer.value
    return StoredResult(key=answer.item + b"\0" + id, basis=id, value=value)


def _decoded(store: ResultStore, results: Iterable[StoredResult]) -> Iterator[Answer]:
    basis_of = cache(store.basis)
    for result in results:
        basis = basis_of(result.basis)
        if basis is not None:
            yield Answer(
                item=result.key[:ITEM_BYTES],
                basis=basis,
                value=result.value[_TIME_BYTES:],
                time=int.from_bytes(result.value[:_TIME_BYTES]),
            )
