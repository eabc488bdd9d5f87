"""The one post-order walk behind every pass. It uses no recursion, and visits a shared node once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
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
    stack: list[tuple[N, Sequence[N] | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        node, below = stack.pop()
        if below is None:
            if key(node) in done:
                continue
            below = children(node)
            if below:
                stack.append((node, below))
                stack += [(child, None) for child in reversed(below)]
                continue
        done[key(node)] = visit(node, [done[key(child)] for child in below])
    return [done[key(root)] for root in roots]


def itself(node: T) -> T:
    """Return the node. This is the `key` for nodes that are plain values."""
    return node
