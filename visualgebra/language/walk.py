"""The one post-order walk behind every pass. It uses no recursion, and visits a shared node once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

N = TypeVar("N")
T = TypeVar("T")


def walk(
    root: N,
    visit: Callable[[N, list[T]], T],
    *,
    children: Callable[[N], Sequence[N]] = attrgetter("operands"),
    key: Callable[[Any], Hashable] = id,
) -> T:
    """Call `visit(node, the results of its children)` from the leaves up, left to right.

    >>> from visualgebra import parse
    >>> walk(parse("a AND (b OR NOT c)"), lambda node, leaves: sum(leaves) or 1)
    3
    """
    return walk_all([root], visit, children=children, key=key)[0]


def walk_all(
    roots: Sequence[N],
    visit: Callable[[N, list[T]], T],
    *,
    children: Callable[[N], Sequence[N]] = attrgetter("operands"),
    key: Callable[[Any], Hashable] = id,
) -> list[T]:
    """Walk each root in turn, and return their results. What they share is still visited once."""
    done: dict[Hashable, T] = {}
    above: list[tuple[N, Hashable, Iterator[N], list[T]]] = []  # each open node, and where its parent stands
    waiting, results = iter(roots), list[T]()
    while True:
        for node in waiting:
            if (name := key(node)) not in done:
                if below := children(node):
                    above.append((node, name, waiting, results))
                    waiting, results = iter(below), []
                    break
                done[name] = visit(node, [])
            results.append(done[name])
        else:
            if not above:
                return results
            node, name, waiting, siblings = above.pop()
            done[name] = visit(node, results)
            siblings.append(done[name])
            results = siblings


def itself(node: T) -> T:
    """Return the node. This is the `key` for nodes that are plain values."""
    return node
