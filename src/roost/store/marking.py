"""Finding the blobs that some roots reach."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from roost.store import trees
from roost.store.store import Store
from roost.store.trees import EMPTY, Content, File, Folder, Id

_TREES_AT_ONCE = 500


@dataclass(frozen=True)
class Root:
    """Something that a record names."""

    what: str
    """For people: `snapshot X of workspace Y`."""
    tree: Id = EMPTY
    content: Content = ()


Roots = Callable[[], list[Root]]
"""All of them, as of one moment."""
Pause = Callable[[], None]
"""Called now and then in long work. It raises to cancel that."""


class Marker:
    """Marking more roots reads only the trees that it has not met."""

    def __init__(self, store: Store, pause: Pause) -> None:
        self._store = store
        self._pause = pause
        self._visited = {EMPTY}
        self.live: set[Id] = set()

    def mark(self, roots: Iterable[Root]) -> None:
        pending = []
        for root in roots:
            pending.append(root.tree)
            self.live.update(chunks(root.content))
        while pending:
            self._pause()
            batch = list(set(pending[-_TREES_AT_ONCE:]) - self._visited)
            del pending[-_TREES_AT_ONCE:]
            self._visited.update(batch)
            self.live.update(batch)
            for blob in self._store.read(batch):
                for entry in trees.decode(blob).values():
                    if isinstance(entry, File):
                        self.live.update(chunks(entry.content))
                    elif isinstance(entry, Folder):
                        pending.append(entry.tree)


def chunks(content: Content) -> Iterator[Id]:
    return (item for item in content if isinstance(item, bytes))
