"""A part of a model that is trained only when a query first needs it."""

from __future__ import annotations

from collections.abc import Callable
from threading import RLock
from typing import Any, Generic, TypeVar

from torch import Tensor

from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf

T = TypeVar("T")


class Deferred(Generic[T]):
    """Holds a `value`, or the function that will `train` it. A copy or a pickle has the value, and no training data."""

    def __init__(self, value: T | None = None, train: Callable[[], T] | None = None) -> None:
        self.value, self._train, self._lock = value, train, RLock()

    def get(self) -> T:
        """Return the value, which is trained now if it has not been."""
        with self._lock:
            if self.value is None:
                assert self._train is not None
                self.value, self._train = self._train(), None
            return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.get(),)


class DeferredLeaf(Leaf):
    """Stands for the leaf that `make` returns, until an image needs it. `key` tells it from others in a checksum."""

    def __init__(self, make: Callable[[], Leaf], key: str) -> None:
        super().__init__()
        self._make, self.key = make, key

    def forward(self, images: Images) -> Tensor:
        return images.result(self._make())

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _itself, (self._make(),)


def _itself(leaf: Leaf) -> Leaf:
    return leaf
