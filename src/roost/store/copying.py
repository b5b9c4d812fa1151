"""Copying a store that nobody writes to."""

from concurrent.futures import ThreadPoolExecutor

from roost.errors import Corrupt, InvalidConfig
from roost.store.buckets import Bucket, Missing
from roost.store.store import MARKER, PACKS, Store, key_of

_AT_ONCE = 4


def copy(source: Store, target: Bucket) -> None:
    """Give `target` the packs that it lacks. It must be empty, or come of an earlier attempt."""
    marker, present = source.bucket.get(MARKER), target.sizes(PACKS)
    try:
        is_free = target.get(MARKER) == marker
    except Missing:
        is_free = not present
    if not is_free:
        raise InvalidConfig(f"{target.url} holds another store", hint="give an empty prefix")
    target.put(MARKER, marker)

    def bring(key: str) -> None:
        try:
            target.put(key, source.bucket.get(key))
        except Missing:
            raise Corrupt(f"{key} is missing from the store at {source.url}") from None

    lacking = [key_of(pack.id) for pack in source.index.packs() if present.get(key_of(pack.id)) != pack.size]
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        list(pool.map(bring, lacking))
    finally:
        pool.shutdown(cancel_futures=True)
